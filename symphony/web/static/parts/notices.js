// What the page says about the daemon, the connection, the token and the last command.

import { Refusal, hasToken, offerToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { pollSoon, store, update } from "../core/store.js";

const EXITS = {
  drained: "The daemon has drained and stopped, as asked.",
  stopped: "The daemon has stopped, as asked.",
};

export const isLocked = () => store.trouble?.code === "token_required";

export function notices() {
  const { status, trouble, tokenTrouble, dismissedRestart } = store;
  const restart = !trouble && status?.daemon.restart;
  const failure = "The last restart failed, so the old daemon keeps running. ";
  return h(
    "div.notices",
    trouble && !isLocked() && troubleNotice(trouble, status?.daemon),
    tokenTrouble &&
      dismissible("token", { tokenTrouble: null }, tokenTrouble, hasToken() && " The page keeps its own."),
    (isLocked() || (status && !hasToken())) && tokenNotice(),
    restart?.error &&
      restart.request !== dismissedRestart &&
      dismissible("restart", { dismissedRestart: restart.request }, h("strong", failure), restart.error),
  );
}

function notice(key, tone, text, button) {
  return h("div.notice", { key, role: "alert", "data-tone": tone }, h("p", text), button);
}

function dismissible(key, changes, ...text) {
  return notice(key, "warn", text, h("button", { "data-look": "small", onclick: () => update(changes) }, "Dismiss"));
}

function troubleNotice(trouble, daemon) {
  const age = daemon && ` This is how things stood at ${moment(store.answeredAt, Date.now())}.`;
  if (trouble instanceof Refusal) return notice("trouble", "bad", [trouble.message, age]);
  const exit = EXITS[daemon?.exit];
  const isEnding = ["draining", "stopping"].includes(daemon?.mode);
  const loss = isEnding
    ? `The daemon was ${daemon.mode}, and no longer answers.`
    : "The daemon is gone, or cannot be reached.";
  const text = [h("strong", exit ?? loss), age, " The page carries on once the daemon is back."];
  return notice("trouble", exit || isEnding ? "quiet" : "bad", text);
}

function tokenNotice() {
  const onsubmit = (event) => {
    event.preventDefault();
    offerToken(event.target.elements.token.value);
    event.target.reset();
    pollSoon();
  };
  const label = "Link or token";
  const field = h("input", {
    name: "token",
    type: "password",
    autocomplete: "off",
    placeholder: label,
    "aria-label": label,
  });
  const lead = isLocked()
    ? "This dashboard needs a token. "
    : "Read only. For titles, reasons, what agents wrote and the controls, you need a token. ";
  const text = h("p", lead, "Run ", h("code", "symphonyctl dashboard"), " and open its link, or paste it here.");
  return h("form.notice", { "data-tone": "live", onsubmit }, text, h("div.tools", field, h("button", "Unlock")));
}

export function toasts() {
  const shown = store.toast;
  const dismiss = h("button", { "aria-label": "Dismiss", onclick: () => update({ toast: null }) }, "×");
  return h(
    "div.toasts",
    { role: "status" },
    shown && h("div.toast", { "data-tone": shown.tone }, h("p", shown.text), dismiss),
  );
}
