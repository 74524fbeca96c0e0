// The page of one issue: why it runs or waits, its transcript, its runs, and its controls.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, moment, plural } from "../core/format.js";
import { store } from "../core/store.js";
import { activity } from "../fleet/agents.js";
import { remedy } from "../fleet/tasks.js";
import { standingOf, toneOfWait } from "../fleet/waiting.js";
import { diffLines } from "../parts/code.js";
import { commandButton, messageBox } from "../parts/controls.js";
import { costFacts, spent } from "../parts/cost.js";
import {
  backLink,
  badge,
  changeAddress,
  empty,
  externalLink,
  facts,
  issueTitle,
  limited,
  panel,
  sentence,
  toneOf,
} from "../parts/parts.js";
import { approval, steadyList } from "../parts/requests.js";
import { Transcript } from "./transcript.js";

const FIRST_RUNS = 8;

export function issuePage(identifier) {
  const transcript = new Transcript(identifier);
  const list = steadyList();
  let body = null;
  const page = {
    identifier,
    async read() {
      [body] = await Promise.all([read("-/show", { issue: identifier }), transcript.read()]);
    },
    view(status) {
      const back = backLink(status, body);
      if (page.refusal) return [back, h("h1", identifier), h("p.why", sentence(page.refusal.message))];
      if (!body) return back;
      const work = [needs(body, status, list), panel("Transcript", {}, transcript.view(), steering(body))];
      const context = [lapsedPanel(body), runsPanel(body), detailsPanel(body)];
      return [back, heading(body), h("div.split", h("div.stack.wide", work), h("div.stack", context))];
    },
  };
  return page;
}

function heading(body) {
  const standing = badge(standingOf(body), toneOfWait(body.retry ?? body));
  const why = h("p.why", standing, " ", sentence(body.reason, body.reason_time));
  const links = [
    externalLink(body.issue_url, "Open on the tracker"),
    body.review && h("a.action", { href: changeAddress(body) }, "Review the change"),
  ];
  return h("div.heading", h("div", issueTitle(body), why), h("div.tools", links, buttons(body)));
}

function buttons(body) {
  const fields = { issue: body.issue_identifier };
  const hasEnded = body.status === "ended" || body.kind === "ended";
  const isPaused = body.kind === "paused"; // also in review
  const canResume = isPaused || (body.status === "blocked" && !["question", "damaged", "task"].includes(body.kind));
  const slot = isPaused ? "pause" : null;
  return [
    body.retry && commandButton("Run now", "retry", fields),
    canResume && commandButton("Resume", "resume", fields, { look: "primary", slot }),
    !hasEnded &&
      !["paused", "damaged"].includes(body.kind) &&
      commandButton("Pause", "pause", fields, { slot: "pause" }),
    body.trash.length > 0 && !body.workspace.path && commandButton("Restore the workspace", "restore", fields),
  ];
}

function needs({ approvals, issue_identifier: issue, issue_id: issueId }, { tasks }, list) {
  const steps = tasks.find((task) => task.issue_id === issueId)?.needs ?? [];
  const requests = list(approvals, ({ id, text, expires_at: expiresAt }, ending) => [
    h("div.line", ending ?? badge("approval", "warn")),
    h("div.wish", { inert: Boolean(ending) }, approval(issue, id, text, expiresAt)),
  ]);
  const rows = [...requests, ...steps.map((need) => h("li.need", { key: need.restriction }, remedy(need)))];
  const total = approvals.length + steps.length;
  return rows.length > 0 && panel("Needs you", { total, tone: total ? "warn" : "quiet" }, h("ul.rows", rows));
}

function lapsedPanel({ lapsed_approvals: lapsed }) {
  const rows = lapsed.map(({ id, text }) => {
    const request = h("pre.wanted.asked", diffLines(text));
    return h("li.service", { key: id }, h("p", "Declined, since nobody answered in time."), request);
  });
  return rows.length > 0 && panel("Lapsed approvals", { total: rows.length, tone: "bad" }, h("ul.rows", rows));
}

function steering(body) {
  if (body.status === "ended") return null;
  const atRest = body.review?.branch ? "Send the change back with a message" : "Leave a message for the next turn";
  const label = body.running ? "Steer the agent" : atRest;
  const prompts = body.question ? ["Answer the question", "Answer"] : [label, "Send"];
  const unread = body.pending_messages.length;
  return h(
    "div.steering",
    body.running?.activity && h("p.muted", { key: "activity" }, activity(body.running)),
    unread > 0 && h("p.muted", { key: "unread" }, `The agent has yet to get ${plural(unread, "message")}.`),
    messageBox(body.issue_identifier, body.question, ...prompts),
  );
}

function runsPanel(body) {
  const [runs, more] = limited("runs", body.runs.toReversed(), FIRST_RUNS);
  const rows = runs.map((run) => {
    const start = Date.parse(run.started_at);
    const time = duration((run.ended_at ? Date.parse(run.ended_at) : store.now) - start);
    const figures = [
      moment(start, store.now),
      time,
      plural(run.turn_count, "turn"),
      spent(run.tokens),
      run.model,
      run.host,
    ];
    const head = h("div.line", h("span.name", `Run ${run.run}`), badge(run.outcome ?? "running", toneOf(run)));
    return h(
      "li.service",
      { key: run.run },
      head,
      h("p.muted", figures.filter(Boolean).join(" · ")),
      run.error && h("p", sentence(run.error)),
    );
  });
  return panel(
    "Runs",
    { total: body.runs.length },
    rows.length ? h("ul.rows", rows) : empty("It has not run yet."),
    more,
  );
}

function detailsPanel(body) {
  const code = (text) => text && h("samp", text);
  const list = facts(
    ["State", body.state],
    ["Routed by", body.routes.length > 0 && body.routes.map((route) => h("p", route))],
    ...costFacts(body),
    ["Host", body.workspace.host],
    ["Workspace", code(body.workspace.path)],
    ["In the trash", code(body.trash.at(-1)?.path)],
    ["Saved work", body.saved_work.length > 0 && body.saved_work.map((saved) => h("p", code(saved.command)))],
    ["Thread", code(body.thread_id)],
  );
  return panel("Details", {}, list);
}
