// The page of one issue: why it runs or waits, its transcript, its runs, and its controls.

import { activity } from "./agents.js";
import { approval } from "./attention.js";
import { commandButton, messageBox } from "./controls.js";
import { h } from "./dom.js";
import { compact, count, duration, moment, plural } from "./format.js";
import { badge, empty, facts, limited, panel, sentence, toneOf, trackerLink } from "./parts.js";
import { store } from "./store.js";
import { remedy } from "./tasks.js";
import { transcript } from "./transcript.js";
import { standingOf, toneOfWait } from "./waiting.js";

const FIRST_RUNS = 8;

export function issueView(page, status) {
  const { body, error } = page;
  const elsewhere = status.attention.filter((row) => row.issue_id !== body?.issue_id).length;
  const others = elsewhere > 0 && badge(`${count(elsewhere)} more ${elsewhere === 1 ? "needs" : "need"} you`, "warn");
  const back = h("a.back", { href: "#/" }, "← All issues", others);
  if (error) return [back, h("h1", page.identifier), h("p.why", sentence(error.message))];
  if (!body) return back;
  const work = [needs(body, status), panel("Transcript", {}, transcript(page), steering(body))];
  const context = [runsPanel(body), detailsPanel(body)];
  return [back, heading(body), h("div.split", h("div.stack.wide", work), h("div.stack", context))];
}

function heading(body) {
  const standing = badge(standingOf(body), body.running ? "live" : toneOfWait(body.retry ?? body));
  const title = h("h1", h("span.identifier", body.issue_identifier), " ", body.title);
  const why = h("p.why", standing, " ", sentence(body.reason));
  return h("div.heading", h("div", title, why), h("div.tools", trackerLink(body), buttons(body)));
}

function buttons(body) {
  const fields = { issue: body.issue_identifier };
  const hasEnded = body.status === "ended" || body.kind === "ended";
  const canResume = body.status === "blocked" && !["question", "damaged", "task"].includes(body.kind);
  return [
    body.retry && commandButton("Run now", "retry", fields),
    canResume && commandButton("Resume", "resume", fields, { look: "primary" }),
    !hasEnded && !["paused", "damaged"].includes(body.kind) && commandButton("Pause", "pause", fields),
    body.trash.length > 0 && !body.workspace.path && commandButton("Restore the workspace", "restore", fields),
  ];
}

function needs({ approvals, issue_identifier: issue, issue_id: issueId }, { tasks }) {
  const steps = tasks.find((task) => task.issue_id === issueId)?.needs ?? [];
  const rows = [
    ...approvals.map(({ id, text }) => h("li.need", { key: id }, approval(issue, id, text))),
    ...steps.map((need) => h("li.need", { key: need.restriction }, remedy(need))),
  ];
  return rows.length > 0 && panel("Needs you", { total: rows.length, tone: "warn" }, h("ul.rows", rows));
}

function steering(body) {
  if (body.status === "ended") return null;
  const prompts = body.running
    ? ["Steer the agent", "Send"]
    : body.kind === "question"
      ? ["Answer the question", "Answer"]
      : ["Leave a message for the next turn", "Send"];
  const unread = body.pending_messages.length;
  return h(
    "div.steering",
    body.running?.activity && h("p.muted", { key: "activity" }, activity(body.running)),
    unread > 0 && h("p.muted", { key: "unread" }, `The agent has yet to get ${plural(unread, "message")}.`),
    messageBox(body.issue_identifier, ...prompts),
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
      `${compact(run.tokens.total_tokens)} tokens`,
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
    ["Tokens", count(body.total_tokens)],
    ["Host", body.workspace.host],
    ["Workspace", code(body.workspace.path)],
    ["In the trash", code(body.trash.at(-1)?.path)],
    ["Thread", code(body.thread_id)],
  );
  return panel("Details", {}, list);
}
