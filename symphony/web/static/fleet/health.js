// The services that the fleet depends on: the tracker, the agent's allowance, and the hosts.

import { h } from "../core/dom.js";
import { MINUTE, count, duration } from "../core/format.js";
import { badge, limited, meter, panel, sentence } from "../parts/parts.js";
import { store } from "../core/store.js";

const FIRST_PROBLEMS = 3;
const TRACKER_TONES = { ok: "good", starting: "quiet", rate_limited: "warn" };
const TRACKER_NAMES = {
  github: "GitHub",
  gitlab: "GitLab",
  linear: "Linear",
  gitea: "Gitea",
  jira: "Jira",
  asana: "Asana",
  local: "Local board",
};

function service(key, name, state, ...details) {
  return h("li.service", { key }, h("div.line", h("span.name", name), state), details);
}

export function healthPanel({ tracker, rate_limits: limits, daemon }) {
  const age = daemon.started_at && h("span.muted", `up ${duration(store.now - Date.parse(daemon.started_at))}`);
  const rows = [
    tracker && trackerRow(tracker),
    ["primary", "secondary"].map((name) => limits?.[name] && allowance(name, limits[name])),
    service("daemon", `Symphony ${daemon.version ?? ""}`, age),
  ];
  return panel("Health", {}, h("ul.rows", rows));
}

function trackerRow({ kind, status, error, last_success_at: at, problems }) {
  const [flaws, more] = limited("problems", Object.entries(problems), FIRST_PROBLEMS);
  return service(
    "tracker",
    TRACKER_NAMES[kind] ?? kind,
    badge(status === "ok" ? "healthy" : status, TRACKER_TONES[status] ?? "bad"),
    error && h("p", sentence(error)),
    h("p.muted", at ? `Last read ${duration(store.now - Date.parse(at))} ago` : "Not read yet"),
    flaws.map(([name, text]) => h("p.flaw", { key: name }, h("strong", name), " ", text)),
    more,
  );
}

function allowance(key, { usedPercent, windowDurationMins, resetsAt }) {
  const name = windowDurationMins ? `Agent, ${duration(windowDurationMins * MINUTE)} limit` : "Agent limit";
  const left = resetsAt * 1000 - store.now;
  // An agent reports only during a turn, so the last figure may be of a window that has since closed.
  if (resetsAt && left <= 0) return service(key, name, h("span.muted", "has reset"));
  const used = h("span", `${Math.round(usedPercent)}% used`);
  return service(
    key,
    name,
    used,
    meter(name, usedPercent, 100),
    left > 0 && h("p.muted", `Resets in ${duration(left)}`),
  );
}

export function hostsPanel({ hosts }) {
  const rows = hosts.map(({ name, running, limit, status, reason }) => {
    const load = h("span.muted", limit ? `${count(running)} of ${count(limit)}` : `${count(running)} running`);
    return service(
      name,
      name,
      [load, badge(status, status === "up" ? "good" : "bad")],
      reason && h("p.muted", sentence(reason)),
    );
  });
  return rows.length > 0 && panel("Hosts", { total: rows.length }, h("ul.rows", rows));
}
