// The bar at the top.

import { h } from "../core/dom.js";
import { store } from "../core/store.js";
import { commandButton } from "./controls.js";
import { isLocked } from "./notices.js";
import { badge } from "./parts.js";

const LISTS = { "#/": "Fleet", "#/board": "Board" };

export function projectName() {
  return store.status?.daemon.workflow?.split("/").at(-2) ?? "";
}

export function header() {
  const { status, trouble, page } = store;
  const home = h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "Symphony");
  const links = Object.entries(LISTS).map(([href, name]) => {
    return h("a", { href, "aria-current": href === page.address && "page" }, name);
  });
  const tools = status && !trouble && h("div.tools", pauseButton(status), menu());
  return h("header.top", h("div.bar", home, h("span.project", projectName()), h("nav", links), condition(), tools));
}

function condition() {
  const { status, trouble } = store;
  const exit = status?.daemon.exit;
  if (exit && exit !== "crashed") return badge(exit);
  if (trouble) return isLocked() ? badge("locked") : badge("offline", "bad");
  if (!status) return badge("connecting");
  if (status.daemon.mode !== "serving") return badge(status.daemon.mode, "warn");
  if (status.paused) return badge("paused", "warn");
  const isHeld = status.holds.some((hold) => !hold.host && !hold.only);
  if (isHeld || status.tracker?.error) return badge(isHeld ? "held" : "tracker failing", "bad");
  return badge("live", "good");
}

function pauseButton(status) {
  return status.paused
    ? commandButton("Resume all", "resume", { only: "pause" }, { look: "primary", slot: "pause" })
    : commandButton("Pause all", "pause", {}, { slot: "pause" });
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
