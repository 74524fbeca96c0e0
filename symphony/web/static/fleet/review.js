// What agents have handed in.

import { h } from "../core/dom.js";
import { count, duration, plural } from "../core/format.js";
import { store } from "../core/store.js";
import { costFigure } from "../parts/cost.js";
import { badge, changeAddress, issueLink, limited, lineCounts, panel, sentence } from "../parts/parts.js";

const FIRST_ROWS = 12;

export const isReady = (row) => row.stage === "review";

/** The neighbour of `present` among the changes that wait for a person, by when they were handed in. It wraps around. */
export function nextToReview(status, present, step = 1) {
  const ready = (status?.review ?? []).filter(isReady);
  const others = ready.filter((row) => row.issue_id !== present?.issue_id);
  const place = ready.findIndex((row) => row.issue_id === present?.issue_id);
  const earlier = place >= 0 ? place : others.filter((row) => row.since < present?.since).length;
  return others.at((step > 0 ? earlier : earlier - 1) % others.length);
}

export function reviewPanel(status) {
  const ordered = status.review.toSorted((one, other) => isReady(other) - isReady(one));
  const [rows, more] = limited("review", ordered, FIRST_ROWS);
  const first = nextToReview(status);
  const tools = first && h("a.action", { href: changeAddress(first) }, "Start reviewing", h("kbd", "n"));
  const options = { total: ordered.filter(isReady).length, tools, tone: first ? "live" : "quiet" };
  return rows.length > 0 && panel("Ready for review", options, h("ul.rows", rows.map(entry)), more);
}

function entry(row) {
  return h(
    "li.entry.handed",
    { key: row.key },
    h(isReady(row) ? "span.dot" : "span.dot.hollow", { "data-tone": hasFailed(row) ? "bad" : "live" }),
    issueLink(row, changeAddress(row)),
    h("div.figures", h("span.time", { title: "Since it was handed in" }, age(row.since)), costFigure(row)),
    row.summary && h("p.detail.summary", row.summary),
    h("div.detail.marks", marks(row), !isReady(row) && h("span", sentence(row.reason, row.reason_time))),
  );
}

export const age = (at) => duration(store.now - Date.parse(at));
export const hasFailed = (row) => row.verify === "failed" || row.checks?.some((check) => check.state === "failed");

export const size = (change) => h("span.size", `${plural(change.files, "file")} `, lineCounts(change));

/** A change's size and proof, in a few words each. */
export function marks(row) {
  const checks = Map.groupBy(row.checks ?? [], (check) => check.state);
  const state = ["failed", "pending", "passed"].find((name) => checks.has(name));
  const some = state && checks.get(state).length;
  const share = some === row.checks?.length ? plural(some, "check") : `${count(some)} of ${row.checks?.length} checks`;
  return [
    row.head && size(row),
    row.verify && badge(`verify ${row.verify}`, TONES[row.verify]),
    state && badge(`${share} ${state}`, TONES[state]),
    row.approved && badge("approved", "live"),
  ];
}

export const TONES = { passed: "good", failed: "bad", pending: "warn" };
