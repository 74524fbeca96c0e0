// The front page: the figures that matter at a glance, and the panels.

import { agentsPanel } from "./agents.js";
import { attentionPanel } from "./attention.js";
import { h } from "./dom.js";
import { compact, count, duration, plural } from "./format.js";
import { healthPanel, hostsPanel } from "./health.js";
import { meter, toneOf } from "./parts.js";
import { pollSoon, store, update } from "./store.js";
import { tasksPanel } from "./tasks.js";
import { timelinePanel } from "./timeline.js";
import { tokensPanel } from "./tokens.js";
import { waitingPanel } from "./waiting.js";

const NEEDS = { question: "question", approval: "approval", cap: "limit", task: "task" };

export function overview(status) {
  const work = [attentionPanel(status), searchBox(), agentsPanel(status), tasksPanel(status), waitingPanel(status)];
  const context = [tokensPanel(status), timelinePanel(status), hostsPanel(status), healthPanel(status)];
  return [
    h("h1.unseen", "The fleet"),
    figures(status),
    h("div.split", h("div.stack.wide", work), h("div.stack", context)),
  ];
}

function figure(name, value, note, tone) {
  return h("div.figure", { key: name, "data-tone": tone }, h("dt", name), h("dd.value", value), h("dd.note", note));
}

function figures({ attention, counts, limits, today }) {
  const { max_tokens_today: cap, max_concurrent_agents: slots } = limits; // null while the daemon starts
  const failures = Object.entries(today.outcomes).filter(([outcome]) => toneOf({ outcome }) === "bad");
  const failed = failures.reduce((sum, [, runs]) => sum + runs, 0);
  const kinds = Map.groupBy(attention, (row) => NEEDS[row.kind] ?? "problem");
  const needs = [...kinds].map(([kind, rows]) => plural(rows.length, kind)).join(", ");
  const waits = ["queued", "retrying", "blocked"].filter((name) => counts[name]);
  const waiting = waits.reduce((sum, name) => sum + counts[name], 0);
  const spent = cap
    ? [`of ${compact(cap)}`, meter("The day's token cap", today.total_tokens, cap)]
    : cap === 0 && "no cap";
  return h(
    "dl.glance",
    figure("Needs you", count(attention.length), needs || "all clear", attention.length > 0 && "warn"),
    figure("Running", count(counts.running), slots && `of ${plural(slots, "slot")}`),
    figure(
      "Waiting",
      count(waiting),
      waits.map((name) => `${count(counts[name])} ${name}`).join(", ") || "none queued",
    ),
    figure(
      "Runs today",
      count(today.runs),
      failed ? `${count(failed)} failed` : `${duration(today.seconds_running * 1000)} of work`,
    ),
    figure("Tokens today", compact(today.total_tokens), spent),
  );
}

function searchBox() {
  const oninput = (event) => {
    update({ search: event.target.value });
    pollSoon();
  };
  const label = "Search issues";
  const field = h("input", { type: "search", value: store.search, placeholder: label, "aria-label": label, oninput });
  return h("div.search", field, h("kbd", { "aria-hidden": "true" }, "/"));
}
