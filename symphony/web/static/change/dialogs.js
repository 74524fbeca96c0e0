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
  ["r", "Send it back, with all remarks. Ctrl+Enter confirms"],
  ["m", "Merge. Ctrl+Enter confirms"],
  ["n p", "The next change to review, or the one before"],
  ["u", "Show the new head, when the change has moved on"],
  ["t", "The transcript"],
  ["Esc", "Back to the list"],
];
const warning = (text) => h("p.notice", { "data-tone": "warn" }, text);

/** Only a click or Ctrl+Enter confirms: a sentence typed at the page by mistake holds an m, and then a space. */
export function dialogOf(review) {
  const { dialog: name, dialogsOpened: number } = review;
  if (!name) return null;
  const { title, content, verb, isReady, act } = { merge, rework, keys }[name](review);
  const onclose = () => {
    if (review.dialogsOpened === number) review.dialog = null;
    update();
  };
  const close = (event) => {
    event.preventDefault();
    event.target.closest("dialog").close();
    onclose();
  };
  const confirm = (event) => {
    if (!isReady) return;
    close(event);
    act();
  };
  const onkeydown = (event) => void (isSendKey(event) && (event.preventDefault(), confirm(event)));
  const hint = h("kbd", { "aria-hidden": "true" }, "Ctrl+Enter");
  return h(
    "dialog",
    { key: `dialog-${number}`, "aria-label": title, onclose, onkeydown, mounted: (dialog) => dialog.showModal() },
    h("h2", title),
    content,
    verb && review.isOutdated && warning("The change has moved on. Cancel, and look at what is new."),
    h(
      "div.tools",
      h("button", { onclick: close, autofocus: name !== "rework" }, verb ? "Cancel" : "Close"),
      verb && h("button", { onclick: confirm, "data-look": "primary", disabled: !isReady }, verb, hint),
    ),
  );
}

function merge(review) {
  const { shown, remarks, diff, mergeVerb: verb } = review;
  const guarded = diff?.files?.filter((file) => file.guarded).map((file) => file.path) ?? [];
  const content = [
    h("p", shown.change_title ?? shown.title),
    h("div.marks", marks(shown)),
    guarded.length > 0 && warning(`It touches what steers agents or checks: ${guarded.join(", ")}`),
    !remarks.isEmpty && warning("What you have written about it is not sent."),
    shown.head && h("p.muted", "It lands once all checks have passed. Another commit by the agent ends this approval."),
  ];
  const title = `${verb} ${shown.issue_identifier}${shown.head ? ` at ${shortHead(shown.head)}` : ""}?`;
  return { title, content, verb, isReady: review.may("merge"), act: () => review.merge() };
}

function rework(review) {
  const { shown, remarks } = review;
  const items = remarks.written.map((remark) => {
    const remove = h("button", { "data-look": "small", onclick: () => remarks.remove(remark.id) }, "Delete");
    const place = h("div.line", h("span.name", placeName(remark, shown.head)), remove);
    const quote = remark.quote.trim() && h("pre.wanted", revealed(remark.quote.trim()));
    return h("li.service", { key: remark.id }, place, quote, h("p.asked", remark.text));
  });
  const label = items.length ? "Anything else (optional)" : "What should change?";
  const box = textBox(label, remarks.draft.text, (text) => remarks.setText(text), { autofocus: true });
  return {
    title: `Send ${shown.issue_identifier} back${items.length ? ` with ${plural(items.length, "remark")}` : ""}`,
    content: [items.length > 0 && h("ul.rows", items), box],
    verb: "Send",
    isReady: review.may("rework") && !remarks.isEmpty,
    act: () => review.rework(),
  };
}

function keys() {
  const key = (name) => h("kbd", name);
  const rows = KEYS.map(([names, does]) => h("div", h("dt", names.split(" ").map(key)), h("dd", does)));
  return { title: "Keys", content: h("dl.facts", rows) };
}
