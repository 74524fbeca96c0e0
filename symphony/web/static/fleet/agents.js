// The agents at work, with their latest activity.

import { h } from "../core/dom.js";
import { MINUTE, capitalized, duration } from "../core/format.js";
import { costFigure } from "../parts/cost.js";
import { empty, issueLink, limited, panel } from "../parts/parts.js";
import { store } from "../core/store.js";

const FIRST_ROWS = 50;
const QUIET_MS = 5 * MINUTE;
const CODE_EVENTS = ["command", "edit", "tool"];

export function agentsPanel(status) {
  const [rows, more] = limited("agents", status.running, FIRST_ROWS);
  const waiting = new Set(status.attention.map((row) => row.key));
  const list = h(
    "ul.rows",
    rows.map((row) => agent(row, waiting.has(row.key))),
  );
  return panel("Agents", { total: status.running.length }, rows.length ? list : empty("No agent is running."), more);
}

function agent(row, isWaiting) {
  const silence = store.now - Date.parse(row.last_event_at ?? row.started_at);
  const tone = row.stopping ? "quiet" : isWaiting ? "warn" : "live";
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
      costFigure(row.tokens),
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
