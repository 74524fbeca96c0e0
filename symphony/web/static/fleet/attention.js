// What needs a person, each with the control that settles it.

import { h } from "../core/dom.js";
import { approval, steadyList } from "../parts/requests.js";
import { commandButton, messageBox } from "../parts/controls.js";
import { badge, changeAddress, issueLink, limited, panel, sentence, withButtons } from "../parts/parts.js";

const FIRST_ROWS = 10;
const LABELS = { cap: "limit reached" };
const CALM_KINDS = ["question", "approval", "cap", "task"];
// The daemon lifts these as soon as their cause is gone, and a resume does nothing for them.
const SELF_LIFTING = ["workflow", "disk", "storage", "shared_cap", "shared_limits", "stale_limits"];

/** Makes the panel's view, which remembers the order of its rows. */
export function attentionPanel() {
  const list = steadyList();
  return ({ attention }) => {
    const all = list(attention, item);
    const [rows, more] = limited("attention", all, FIRST_ROWS + all.length - attention.length);
    const options = { total: attention.length, tone: attention.length ? "warn" : "quiet" };
    return rows.length > 0 && panel("Needs you", options, h("ul.rows", rows), more);
  };
}

function item(row, ending) {
  const kind = ending ?? badge(LABELS[row.kind] ?? row.kind, CALM_KINDS.includes(row.kind) ? "warn" : "bad");
  return [
    h(
      "div.line",
      kind,
      row.issue_identifier && issueLink(row, row.kind === "landing" ? changeAddress(row) : undefined),
    ),
    h("div.wish", { inert: Boolean(ending) }, request(row)),
  ];
}

function request(row) {
  const issue = row.issue_identifier;
  if (row.kind === "approval") return approval(issue, row.request, row.reason, row.expires_at);
  if (row.kind === "question")
    return [h("p.asked", row.reason), messageBox(issue, row.question, `Answer ${issue}`, "Answer")];
  return withButtons(h("p.asked", sentence(row.reason, row.reason_time)), remedyButton(row, issue));
}

function remedyButton({ kind, id }, issue) {
  if (SELF_LIFTING.includes(id)) return null;
  if (kind === "cap")
    return commandButton("Resume", "resume", issue ? { issue } : { only: "cap" }, { look: "primary" });
  if (id.includes(" after_run ")) return commandButton("Dismiss", "resume", { issue });
  if (kind === "token_refused") return commandButton("Try again", "refresh");
  return kind === "hold" && commandButton("Try again", "resume", { only: "holds" });
}
