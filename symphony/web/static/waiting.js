// Every issue that does not run, with why.

import { hasToken } from "./api.js";
import { commandButton } from "./controls.js";
import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { empty, issueLink, limited, matching, panel, sentence } from "./parts.js";
import { store } from "./store.js";

const FIRST_ROWS = 12;
const PLACE = /^it is number \d+ in the queue, and /;

export function waitingPanel(status) {
  const { found, total } = waitingRows(status);
  const [rows, more] = limited("waiting", found, FIRST_ROWS, hasToken() ? total : found.length);
  const none = store.search.trim()
    ? "No waiting issue matches the search."
    : "Nothing waits. Issues in an active state appear here.";
  return panel("Waiting", { total }, rows.length ? h("ul.rows", rows.map(entry)) : empty(none), more);
}

/** The status has every issue that is blocked or retrying, but only the head of the queue. */
function waitingRows(status) {
  const { queue, search } = store;
  if (search.trim() && queue?.search === search) return { found: queue.rows, total: queue.total };
  const isQueued = (row) => row.status === "queued" || row.status === "waiting";
  const queued = queue && !queue.search.trim() ? queue.rows.filter(isQueued) : status.queued;
  const found = matching([...status.retrying, ...status.blocked, ...queued]);
  const { counts } = status;
  return { found, total: search.trim() ? found.length : counts.retrying + counts.blocked + counts.queued };
}

export const standingOf = (row) => (row.kind === "paused" ? "paused" : row.status);

export function toneOfWait(row) {
  if (row.kind === "damaged" || (row.status === "retrying" && row.error)) return "bad";
  return row.status === "blocked" && row.kind !== "paused" ? "warn" : "quiet";
}

const reasonOf = (row) => row.reason.replace(PLACE, "").split("\n")[0];

function entry(row, index, rows) {
  const issue = row.issue_identifier;
  const dueIn = Date.parse(row.due_at) - store.now;
  const isRepeated = index > 0 && reasonOf(rows[index - 1]) === reasonOf(row);
  return h(
    "li.entry",
    { key: row.key },
    h("span.dot.hollow", { "data-tone": toneOfWait(row) }),
    issueLink(row),
    h(
      "div.figures",
      h("span", row.place ? `№ ${count(row.place)}` : dueIn > 0 ? `in ${duration(dueIn)}` : standingOf(row)),
      row.kind === "paused" && commandButton("Resume", "resume", { issue }, { look: "small" }),
      dueIn > 0 && commandButton("Run now", "retry", { issue }, { look: "small" }),
    ),
    h("p.detail.reason", { "data-repeated": isRepeated }, sentence(reasonOf(row))),
  );
}
