// The buttons and message boxes that send commands.

import { Refusal, command, hasToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { wasUnaimed } from "../core/steadiness.js";
import { drafts, pollSoon, store, update } from "../core/store.js";

const TOAST_MS = 6000;
const UNANSWERED = "The daemon did not answer, so the command may not have reached it.";
const UNAIMED = "That button has just moved under the pointer, so nothing was sent. Look at it, and press it again.";

/** A failure stays until it is dismissed. */
export function toast(text, tone) {
  const shown = { text, tone };
  update({ toast: shown });
  if (tone !== "bad") setTimeout(() => store.toast === shown && update({ toast: null }), TOAST_MS);
}

/** Whether the daemon took the command. While one is under way, another with its `key` is dropped. */
export async function send(name, fields, key) {
  if (store.pending.has(key)) return false;
  store.pending.add(key);
  update();
  try {
    const reply = await command(name, fields);
    toast(reply.message ?? "The daemon was asked to read the tracker.", "good");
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

/** Buttons that take turns in one `slot`, as Pause and Resume do, are one element and so keep the focus. */
export function commandButton(label, name, fields = {}, { look, question, slot } = {}) {
  const key = `${name} ${JSON.stringify(fields)}`;
  const onclick = (event) => {
    if (event.detail > 1) return; // by the second click of a double click, the button may do something else
    if (wasUnaimed(event)) toast(UNAIMED, "warn");
    else if (!question || confirm(question)) send(name, fields, key);
  };
  const state = { disabled: name !== "refresh" && !hasToken(), "aria-busy": String(store.pending.has(key)) };
  return h("button", { key: slot ?? key, onclick, "data-look": look, ...state }, label);
}

export const isSendKey = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey);

export function textBox(label, value, onText, attributes) {
  const oninput = (event) => onText(event.target.value);
  return h("textarea", { value, rows: 1, placeholder: label, "aria-label": label, oninput, ...attributes });
}

/** A draft belongs to the question that it was typed for, or to none, and is sent for no other. */
export function messageBox(issue, question, label, verb) {
  const subject = question ?? "";
  const key = `say ${issue} ${subject}`;
  const all = () => drafts.get(`say.${issue}`) ?? {};
  const draft = () => all()[subject] ?? "";
  const keep = (text, about = subject) => drafts.set(`say.${issue}`, { ...all(), [about]: text || undefined });
  const onsubmit = async (event) => {
    event.preventDefault();
    const text = draft();
    if (!text.trim() || !(await send("say", { issue, text, question: question ?? undefined }, key))) return;
    if (draft().startsWith(text)) keep(draft().slice(text.length).trimStart());
    update();
  };
  const leftover = ([about, text]) => {
    const drop = () => (keep("", about), update());
    const reuse = () => (keep(`${draft()}\n${text}`.trim()), drop());
    const button = (name, onclick) => h("button", { type: "button", "data-look": "small", onclick }, name);
    const lead = about ? "Not sent, since its question no longer waits: " : "Not sent, since the agent now asks: ";
    const buttons = h("div.tools", button("Use it here", reuse), button("Discard", drop));
    return h("div.leftover", { key: about }, h("p", h("span.muted", lead), text), buttons);
  };
  const disabled = !hasToken();
  const onkeydown = (event) => void (isSendKey(event) && onsubmit(event));
  const state = { disabled, "aria-busy": String(store.pending.has(key)) };
  return h(
    "form.message-box",
    { key, onsubmit },
    textBox(label, draft(), keep, { disabled, onkeydown }),
    h("button", { ...state, "data-look": "primary", title: "Ctrl+Enter" }, verb),
    Object.entries(all())
      .filter(([about, text]) => about !== subject && text.trim())
      .map(leftover),
  );
}
