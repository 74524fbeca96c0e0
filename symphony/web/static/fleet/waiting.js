// Every issue that waits to run, with why.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { store } from "../core/store.js";
import { commandButton } from "../parts/controls.js";
import { empty, issueLink, limited, panel, sentence } from "../parts/parts.js";

const FIRST_ROWS = 12;
const QUEUE_IN_STATUS = 100;
const PLACE = /^it is number \d+ in the queue, and /;
const STANDINGS = { paused: "paused", snooze: "snoozed", blockers: "blocked", ended: "ended" };

/** The whole queue is costly for the daemon to read, so it is asked for only while it is looked at. */
export async function readQueue() {
  const limit = store.shown.waiting ?? 0;
  return limit > QUEUE_IN_STATUS ? read("-/queue", { limit }) : null;
}

/** The status has every issue that is blocked or retrying, but only the head of the queue. */
export function waitingPanel({ counts, retrying, blocked, queued }, queue) {
  const listed = new Set(queued.map((row) => row.key));
  const isLeftOut = (row) => !listed.has(row.key) && (row.status === "queued" || row.status === "waiting");
  const found = [...retrying, ...blocked, ...queued, ...(queue?.rows.filter(isLeftOut) ?? [])];
  const total = counts.retrying + counts.blocked + counts.queued;
  const [rows, more] = limited("waiting", found, FIRST_ROWS, total);
  const none = empty("Nothing waits to run. Issues in an active state appear here.");
  return panel("Waiting", { total }, rows.length ? h("ul.rows", rows.map(standingEntry)) : none, more);
}

/** The API counts a snooze as retrying and a blocker as queued, as the reference does. */
export function waitingCounts({ counts, waiting_kinds: { snoozed, blockers } }) {
  const numbers = {
    queued: counts.queued - blockers,
    retrying: counts.retrying - snoozed,
    snoozed,
    blocked: counts.blocked + blockers,
  };
  return Object.entries(numbers)
    .flatMap(([name, number]) => (number > 0 ? `${count(number)} ${name}` : []))
    .join(", ");
}

export const standingOf = (row) => STANDINGS[row.kind] ?? row.status;

export function toneOfWait(row) {
  if (row.status === "running") return "live";
  if (row.kind === "damaged" || (row.status === "retrying" && row.error)) return "bad";
  return row.status === "blocked" && row.kind !== "paused" ? "warn" : "quiet";
}

const reasonOf = (row) => row.reason.replace(PLACE, "").split("\n")[0];
export const shortReason = (row) => sentence(reasonOf(row), row.reason_time);

export function standingEntry(row, index, rows) {
  const issue = row.issue_identifier;
  const dueIn = Date.parse(row.due_at) - store.now;
  const isRepeated = index > 0 && reasonOf(rows[index - 1]) === reasonOf(row);
  const standing = dueIn > 0 ? `${standingOf(row)}, due in ${duration(dueIn)}` : standingOf(row);
  return h(
    "li.entry",
    { key: row.key },
    h(row.status === "running" ? "span.dot" : "span.dot.hollow", { "data-tone": toneOfWait(row) }),
    issueLink(row),
    h(
      "div.figures",
      h("span", row.place ? `№ ${count(row.place)}` : standing),
      row.kind === "paused" && commandButton("Resume", "resume", { issue }, { look: "small" }),
      dueIn > 0 && commandButton("Run now", "retry", { issue }, { look: "small" }),
    ),
    h("p.detail.reason", { "data-repeated": isRepeated }, shortReason(row)),
  );
}
