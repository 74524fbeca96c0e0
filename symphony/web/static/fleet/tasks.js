// The tasks of the GitLab task workflow: their budgets, what holds them, and who must act.

import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { badge, empty, issueLink, limited, matching, meter, panel, sentence } from "../parts/parts.js";

const FIRST_ROWS = 12;

export function tasksPanel(status) {
  if (!status.tasks.length) return null;
  const found = matching(status.tasks).toSorted(
    (one, other) => Boolean(other.needs.length) - Boolean(one.needs.length),
  );
  const [rows, more] = limited("tasks", found, FIRST_ROWS);
  return panel(
    "Tasks",
    { total: found.length },
    rows.length ? h("ul.rows", rows.map(task)) : empty("No task matches the search."),
    more,
  );
}

function task(row) {
  const state = badge(row.state, row.needs.length ? "warn" : row.state === "running" ? "live" : "quiet");
  const restrictions = row.restrictions.map((held) => {
    const need = row.needs.find(({ restriction }) => restriction === held.id);
    return h("li", { key: held.id }, h("p.muted", sentence(held.reason)), need && remedy(need));
  });
  const head = h("div.line", issueLink(row), state, budget(row.budget));
  return h("li.task", { key: row.issue_id }, head, restrictions.length > 0 && h("ul.restrictions", restrictions));
}

export const remedy = ({ who, what }) => h("p", sentence(`${who}: ${what}`));

function budget({ used_ms: used, limit_ms: limit }) {
  return h(
    "div.budget",
    limit ? [`${duration(used)} of ${duration(limit)}`, meter("Time budget", used, limit)] : duration(used),
  );
}
