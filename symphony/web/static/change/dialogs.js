// The last look before a change is merged or sent back, and the list of keys.

import { h } from "../core/dom.js";
import { plural, shortHead } from "../core/format.js";
import { update } from "../core/store.js";
import { marks } from "../fleet/review.js";
import { revealed } from "../parts/code.js";
import { isSendKey, textBox } from "../parts/controls.js";
import { placeName } from "./remarks.js";

const KEYS = [
  ["j k", "The next line, or the one before"],
  [". ,", "The next edit, or the one before"],
  ["] [", "The next file, or the one before"],
  ["x", "Fold or unfold the file"],
  ["c", "Remark on the line. Ctrl+Enter or Escape keeps it"],
  ["s", "The whole change, or what is new since the last review"],
  ["r", "Send it back, with all remarks"],
  ["m", "Merge"],
  ["n p", "The next change to review, or the one before"],
  ["u", "Show the new head, when the change has moved on"],
  ["t", "The transcript"],
  ["Esc", "Back to the list"],
];
const close = (event) => event.target.closest("dialog").close();

export function dialogOf(review) {
  if (!review.dialog) return null;
  const [title, ...content] = { merge, rework, keys }[review.dialog](review);
  const onclose = () => {
    review.dialog = null;
    update();
  };
  const attributes = { key: review.dialog, "aria-label": title, onclose, mounted: (dialog) => dialog.showModal() };
  return h("dialog", attributes, h("h2", title), content);
}

function buttons(label, onclick, attributes) {
  const confirm = h("button", { onclick, "data-look": "primary", ...attributes }, label);
  return h("div.tools", h("button", { onclick: close }, "Cancel"), confirm);
}

const warning = (text) => h("p.notice", { "data-tone": "warn" }, text);
const movedOn = (review) => review.isOutdated && warning("The change has moved on. Cancel, and look at what is new.");

function merge(review) {
  const { shown, remarks, diff, mergeVerb } = review;
  const guarded = diff?.files?.filter((file) => file.guarded).map((file) => file.path) ?? [];
  const onclick = (event) => (close(event), review.merge());
  return [
    `${mergeVerb} ${shown.issue_identifier}${shown.head ? ` at ${shortHead(shown.head)}` : ""}?`,
    h("p", shown.change_title ?? shown.title),
    h("div.marks", marks(shown)),
    movedOn(review),
    guarded.length > 0 && warning(`It touches what steers agents or checks: ${guarded.join(", ")}`),
    !remarks.isEmpty && warning("What you have written about it is not sent."),
    shown.head && h("p.muted", "It lands once all checks have passed. Another commit by the agent ends this approval."),
    buttons(mergeVerb, onclick, { autofocus: true, disabled: !review.may("merge") }),
  ];
}

function rework(review) {
  const { shown, remarks } = review;
  const isReady = review.may("rework") && !remarks.isEmpty;
  const send = (event) => isReady && (close(event), review.rework());
  const items = remarks.written.map((remark) => {
    const remove = h("button", { "data-look": "small", onclick: () => remarks.remove(remark.id) }, "Delete");
    const place = h("div.line", h("span.name", placeName(remark, shown.head)), remove);
    return h(
      "li.service",
      { key: remark.id },
      place,
      h("pre.wanted", revealed(remark.quote.trim())),
      h("p.asked", remark.text),
    );
  });
  const label = items.length ? "Anything else (optional)" : "What should change?";
  const onkeydown = (event) => void (isSendKey(event) && (event.preventDefault(), send(event)));
  return [
    `Send ${shown.issue_identifier} back${items.length ? ` with ${plural(items.length, "remark")}` : ""}`,
    items.length > 0 && h("ul.rows", items),
    textBox(label, remarks.draft.text, (text) => remarks.setText(text), { autofocus: true, onkeydown }),
    movedOn(review),
    buttons("Send", send, { disabled: !isReady, title: "Ctrl+Enter" }),
  ];
}

function keys() {
  const rows = KEYS.map(([names, does]) =>
    h(
      "div",
      h(
        "dt",
        names.split(" ").map((name) => h("kbd", name)),
      ),
      h("dd", does),
    ),
  );
  return ["Keys", h("dl.facts", rows), h("div.tools", h("button", { onclick: close, autofocus: true }, "Close"))];
}
