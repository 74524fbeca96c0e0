// What needs a person, each with the control that settles it.

import { approvalButtons, commandButton, messageBox } from "./controls.js";
import { h } from "./dom.js";
import { badge, issueLink, limited, panel, sentence } from "./parts.js";

const FIRST_ROWS = 10;
const LABELS = { cap: "limit reached" };
const CALM_KINDS = ["question", "approval", "cap", "task"];
// The daemon lifts these as soon as their cause is gone, and a resume does nothing for them.
const SELF_LIFTING = ["workflow", "disk", "storage"];
let arrivals = new Map();

export function attentionPanel(status) {
  const [rows, more] = limited("attention", inOrderOfArrival(status.attention), FIRST_ROWS);
  const options = { total: status.attention.length, tone: "warn" };
  return (
    rows.length > 0 &&
    panel(
      "Needs you",
      options,
      h(
        "ul.rows",
        rows.map((row) => item(row)),
      ),
      more,
    )
  );
}

/** New items go last, so none slides under a finger that is about to approve another. */
function inOrderOfArrival(rows) {
  const place = (row) => arrivals.get(row.id) ?? arrivals.size;
  const ordered = rows.toSorted((one, other) => place(one) - place(other));
  arrivals = new Map(ordered.map((row, index) => [row.id, index]));
  return ordered;
}

function item(row) {
  const kind = badge(LABELS[row.kind] ?? row.kind, CALM_KINDS.includes(row.kind) ? "warn" : "bad");
  return h("li.need", { key: row.id }, h("div.line", kind, row.issue_identifier && issueLink(row)), request(row));
}

function request(row) {
  const issue = row.issue_identifier;
  if (row.kind === "question") return [h("p.asked", row.reason), messageBox(issue, `Answer ${issue}`, "Answer")];
  if (row.kind === "approval") return approval(issue, row.id.slice(row.key.length + 1), row.reason);
  const reason = h("p.asked", sentence(row.reason));
  if (row.kind === "cap")
    return settled(reason, commandButton("Resume", "resume", issue ? { issue } : { only: "cap" }, { look: "primary" }));
  if (row.id.includes(" after_run ")) return settled(reason, commandButton("Dismiss", "resume", { issue }));
  if (row.kind === "token_refused") return settled(reason, commandButton("Try again", "refresh"));
  const canRetry = row.kind === "hold" && !SELF_LIFTING.includes(row.id);
  return settled(reason, canRetry && commandButton("Try again", "resume", { only: "holds" }));
}

/** The text is shown whole and as it is, since that is what gets approved. */
export function approval(issue, id, text) {
  return settled(h("pre", text), approvalButtons(issue, id));
}

const settled = (text, buttons) => h("div.request", text, buttons && h("div.tools", buttons));
