// The agents at work, with their latest activity.

import { h } from "./dom.js";
import { MINUTE, capitalized, compact, count, duration } from "./format.js";
import { empty, issueLink, limited, matching, panel } from "./parts.js";
import { store } from "./store.js";

const FIRST_ROWS = 50;
const QUIET_MS = 5 * MINUTE;
const CODE_EVENTS = ["command", "edit", "tool"];

export function agentsPanel(status) {
  const found = matching(status.running);
  const [rows, more] = limited("agents", found, FIRST_ROWS);
  const waiting = new Set(status.attention.map((row) => row.key));
  const list = h(
    "ul.rows",
    rows.map((row) => agent(row, waiting.has(row.key))),
  );
  const none = status.running.length ? "No agent matches the search." : "No agent is running.";
  return panel("Agents", { total: found.length }, rows.length ? list : empty(none), more);
}

function agent(row, isWaiting) {
  const silence = store.now - Date.parse(row.last_event_at ?? row.started_at);
  const tone = row.stopping ? "quiet" : isWaiting ? "warn" : "live";
  const tokens = row.tokens.total_tokens;
  return h(
    "li.entry",
    { key: row.key },
    h("span.dot", { "data-tone": tone }),
    issueLink(row),
    h(
      "div.figures",
      row.host && h("span.host", row.host),
      h("span.turn", row.turn_count > 0 && `turn ${row.turn_count}`),
      h("span.time", { title: "Running time" }, duration(row.seconds_running * 1000)),
      h("span.tokens", { title: `${count(tokens)} tokens` }, `${compact(tokens)} tok`),
    ),
    h("p.detail.activity", activity(row)),
    silence >= QUIET_MS && h("span.aside", { "data-tone": "warn" }, `quiet for ${duration(silence)}`),
  );
}

export function activity(row) {
  if (row.stopping) return capitalized(row.reason);
  if (row.activity || !row.last_message) return capitalized(row.activity ?? "starting");
  const firstLine = row.last_message.trim().split("\n")[0];
  return [h("span.kind", row.last_event), " ", h(CODE_EVENTS.includes(row.last_event) ? "samp" : "span", firstLine)];
}
