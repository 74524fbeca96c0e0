// What the agent says of its change, what verify and the checks say, and what it cost.

import { h } from "../core/dom.js";
import { count, duration, moment } from "../core/format.js";
import { store } from "../core/store.js";
import { TONES, hasFailed } from "../fleet/review.js";
import { costFacts } from "../parts/cost.js";
import { badge, empty, externalLink, facts, panel } from "../parts/parts.js";

export function summaryPanel({ title: issueTitle, change_title: title, summary }) {
  const text = summary
    ? h("div.prose", title && title !== issueTitle && h("h3", title), h("p", summary))
    : empty("The agent left no words.");
  return panel("Summary", {}, text);
}

export function proofPanel({ head, verify, verify_output: output, checks }) {
  if (!head) return null;
  const order = ["failed", "pending", "passed"];
  const sorted = (checks ?? []).toSorted((one, other) => order.indexOf(one.state) - order.indexOf(other.state));
  const mounted = (log) => (log.scrollTop = log.scrollHeight); // it ends with how it went
  const ontoggle = (event) => mounted(event.target.lastChild);
  const log = h(
    "details",
    { open: verify === "failed", ontoggle },
    h("summary", "Output"),
    h("pre.wanted.asked", output),
  );
  const rows = [
    result("verify", verify, output && log),
    sorted.map(({ name, state, description, url }) => {
      return result(name, state, (description || url) && h("p.muted", description, " ", externalLink(url, "Details")));
    }),
  ];
  return panel("Proof", { tone: hasFailed({ verify, checks }) && "bad" }, h("ul.rows", rows));
}

function result(name, state, details) {
  return h("li.service", h("div.line", h("span.name", name), badge(state ?? "not run", TONES[state])), details);
}

export function costPanel(change) {
  const list = facts(
    ...costFacts(change),
    ["Runs", `${count(change.runs)}, in ${duration(change.seconds_running * 1000)}`],
    ["Handed in", moment(Date.parse(change.since), store.now)],
    ["Branch", change.branch && h("samp", change.branch)],
  );
  return panel("Cost", {}, list);
}
