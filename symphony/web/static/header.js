// The bar at the top, and the notices about the daemon and the connection.

import { Refusal, hasToken, keepToken } from "./api.js";
import { commandButton, toast } from "./controls.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { badge } from "./parts.js";
import { pollSoon, store, update } from "./store.js";

const isLocked = () => store.trouble?.code === "token_required";

export function projectName() {
  return store.status?.daemon.workflow?.split("/").at(-2) ?? "";
}

export function header() {
  const { status, trouble } = store;
  const home = h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "Symphony");
  const tools = status && !trouble && h("div.tools", pauseButton(status), menu());
  return h("header.top", h("div.bar", home, h("span.project", projectName()), condition(), tools));
}

function condition() {
  const { status, trouble } = store;
  if (trouble) return isLocked() ? badge("locked") : badge("offline", "bad");
  if (!status) return badge("connecting");
  if (status.daemon.mode !== "serving") return badge(status.daemon.mode, "warn");
  if (status.paused) return badge("paused", "warn");
  const isHeld = status.holds.some((hold) => !hold.host);
  if (isHeld || status.tracker?.error) return badge(isHeld ? "held" : "tracker failing", "bad");
  return badge("live", "good");
}

function pauseButton(status) {
  return status.paused
    ? commandButton("Resume all", "resume", { only: "pause" }, { look: "primary" })
    : commandButton("Pause all", "pause");
}

function menu() {
  const stop = (label, drain, when) => {
    const question = `Stop the daemon ${when}? It can be started again only from a terminal.`;
    return commandButton(label, "stop", { drain }, { look: "danger", question });
  };
  const items = [
    commandButton("Read the tracker now", "refresh"),
    commandButton("Restart the daemon", "restart"),
    stop("Drain and stop", true, "once the turns under way have finished"),
    stop("Stop now", false, "and interrupt every agent"),
  ];
  const onclick = (event) => event.currentTarget.hidePopover();
  return [h("button", { popovertarget: "menu" }, "More"), h("div.menu", { id: "menu", popover: true, onclick }, items)];
}

export function notices() {
  const { status, trouble } = store;
  const restartError = status?.daemon.restart?.error;
  return h(
    "div.notices",
    trouble && !isLocked() && troubleNotice(trouble),
    (isLocked() || (status && !hasToken())) && tokenNotice(),
    restartError &&
      notice(
        "restart",
        "warn",
        h("strong", "The last restart failed, so the old daemon keeps running. "),
        restartError,
      ),
  );
}

function notice(key, tone, ...text) {
  return h("div.notice", { key, role: "alert", "data-tone": tone }, h("p", text));
}

function troubleNotice(trouble) {
  const age = store.status && ` This is how things stood at ${moment(store.answeredAt, Date.now())}.`;
  if (trouble instanceof Refusal) return notice("trouble", "bad", trouble.message, age);
  const next = " The page carries on once the daemon is back.";
  return notice("trouble", "bad", h("strong", "The daemon is gone, or cannot be reached."), age, next);
}

function tokenNotice() {
  const onsubmit = (event) => {
    event.preventDefault();
    if (keepToken(event.target.elements.token.value)) pollSoon();
    else toast("That is neither a token nor a link that ends in one.", "bad");
    event.target.reset();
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
