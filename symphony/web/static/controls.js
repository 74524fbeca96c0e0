// The buttons and message boxes that send commands.

import { Refusal, command, hasToken } from "./api.js";
import { h } from "./dom.js";
import { pollSoon, store, update } from "./store.js";

const TOAST_MS = 6000;
const UNANSWERED = "The daemon did not answer, so the command may not have reached it.";

/** A failure stays until it is dismissed. */
export function toast(text, tone) {
  const shown = { text, tone };
  update({ toast: shown });
  if (tone === "good") setTimeout(() => store.toast === shown && update({ toast: null }), TOAST_MS);
}

async function send(name, fields, key) {
  if (store.pending.has(key)) return false;
  store.pending.add(key);
  update();
  try {
    const reply = await command(name, fields);
    toast(reply.message ?? "The tracker is being read.", "good");
    return true;
  } catch (error) {
    toast(error instanceof Refusal ? error.message : UNANSWERED, "bad");
    return false;
  } finally {
    store.pending.delete(key);
    update();
    pollSoon();
  }
}

export function commandButton(label, name, fields = {}, { look, question } = {}) {
  const key = `${name} ${JSON.stringify(fields)}`;
  const onclick = (event) => {
    // By the second click of a double click, another request's button may be in this one's place.
    if (event.detail <= 1 && (!question || confirm(question))) send(name, fields, key);
  };
  const disabled = name !== "refresh" && !hasToken();
  return h("button", { key, onclick, disabled, "data-look": look, "aria-busy": String(store.pending.has(key)) }, label);
}

export function approvalButtons(issue, request) {
  const fields = { issue, request };
  return [commandButton("Approve", "approve", fields, { look: "primary" }), commandButton("Deny", "deny", fields)];
}

/** What is typed is kept for the issue, so it outlasts its box, a visit to another page, and a reload. */
export function messageBox(issue, label, verb) {
  const key = `symphony.draft.${issue}`;
  const draft = () => sessionStorage.getItem(key) ?? "";
  const onsubmit = async (event) => {
    event.preventDefault();
    const text = draft();
    if (!text.trim() || !(await send("say", { issue, text }, key))) return;
    if (draft().startsWith(text)) sessionStorage.setItem(key, draft().slice(text.length).trimStart());
    update();
  };
  const box = h("textarea", {
    value: draft(),
    rows: 1,
    placeholder: label,
    "aria-label": label,
    disabled: !hasToken(),
    oninput: (event) => sessionStorage.setItem(key, event.target.value),
    onkeydown: (event) => (event.key === "Enter" && (event.ctrlKey || event.metaKey) ? onsubmit(event) : undefined),
  });
  const state = { disabled: !hasToken(), "aria-busy": String(store.pending.has(key)) };
  return h(
    "form.message-box",
    { key, onsubmit },
    box,
    h("button", { ...state, "data-look": "primary", title: "Ctrl+Enter" }, verb),
  );
}
