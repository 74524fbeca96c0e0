// The front page: the figures that matter at a glance, and the panels.

import { h } from "../core/dom.js";
import { compact, count, duration, plural } from "../core/format.js";
import { store } from "../core/store.js";
import { cached, dollars, joined, price, tokensOf } from "../parts/cost.js";
import { changeAddress, meter, toneOf } from "../parts/parts.js";
import { agentsPanel } from "./agents.js";
import { attentionPanel } from "./attention.js";
import { mergesPanel, tokensPanel } from "./charts.js";
import { healthPanel, hostsPanel } from "./health.js";
import { nextToReview, reviewPanel } from "./review.js";
import { readResults, resultsPanel, searchBox } from "./search.js";
import { tasksPanel } from "./tasks.js";
import { readRuns, timelinePanel } from "./timeline.js";
import { readQueue, waitingCounts, waitingPanel } from "./waiting.js";

const NEEDS = { question: "question", approval: "approval", cap: "limit", task: "task" };

export function overviewPage() {
  const needs = attentionPanel();
  const known = {}; // beyond the status
  const read = async () => {
    [known.results, known.queue, known.runs] = await Promise.all([readResults(), readQueue(), readRuns(known.runs)]);
  };
  const view = (status) => {
    const lists = store.search.trim()
      ? [resultsPanel(known.results), tasksPanel(status)]
      : [reviewPanel(status), agentsPanel(status), tasksPanel(status), waitingPanel(status, known.queue)];
    const charts = [status.merges.length > 0 && mergesPanel(status), tokensPanel(status)];
    const context = [charts, timelinePanel(status, known.runs), hostsPanel(status), healthPanel(status)];
    const work = h("div.stack.wide", needs(status), searchBox(), lists);
    return [h("h1.unseen", "The fleet"), figures(status), h("div.split", work, h("div.stack", context))];
  };
  const review = () => {
    const first = nextToReview(store.status);
    if (first) location.assign(changeAddress(first));
  };
  return { read, view, keys: { n: review } };
}

function figure(name, value, note, tone) {
  return h("div.figure", { key: name, "data-tone": tone }, h("dt", name), h("dd.value", value), h("dd.note", note));
}

function figures(status) {
  const { attention, counts, limits, today, stages } = status;
  const slots = limits.max_concurrent_agents; // null while the daemon starts
  const failures = Object.entries(today.outcomes).filter(([outcome]) => toneOf({ outcome }) === "bad");
  const failed = failures.reduce((sum, [, runs]) => sum + runs, 0);
  const kinds = Map.groupBy(attention, (row) => NEEDS[row.kind] ?? "problem");
  const needs = [...kinds].map(([kind, rows]) => plural(rows.length, kind)).join(", ");
  const waits = waitingCounts(status);
  const work = failed ? `${count(failed)} failed` : `${duration(today.seconds_running * 1000)} of work`;
  const coming = stages.checks ? `${count(stages.checks)} more in checks` : stages.review ? "ready for you" : "nothing";
  return h(
    "dl.glance",
    figure(
      "Needs you",
      count(attention.length),
      needs || (stages.review ? "only reviews" : "all clear"),
      attention.length > 0 && "warn",
    ),
    figure("To review", count(stages.review), coming, stages.review > 0 && "live"),
    figure("Running", count(counts.running), slots && `of ${plural(slots, "slot")}`),
    figure("Waiting", count(counts.retrying + counts.blocked + counts.queued), waits || "none queued"),
    figure("Runs today (UTC)", count(today.runs), work),
    figure("Tokens today (UTC)", tokensOf(today), allowances(today, limits)),
  );
}

function allowances(today, { max_tokens_today: tokens, max_usd_today: money }) {
  const share = (text, label, used, cap) => h("span.share", text, used != null && meter(label, used, cap));
  const paid = money ? `${price(today) ?? "unknown"} of ${dollars(money)}` : price(today);
  return [
    tokens > 0 && share(`of ${compact(tokens)}`, "The day's token cap", today.total_tokens, tokens),
    money > 0 && share(paid, "The day's cap in dollars", today.cost_usd, money),
    h("span", joined(!money && paid, cached(today), tokens === 0 && !money && "no cap")),
  ];
}
