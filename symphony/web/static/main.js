// Picks the page from the address, and draws it whenever the store changes.

import { changePage } from "./change/page.js";
import { offerToken } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { pollNow, startPolling } from "./core/polling.js";
import { steadily } from "./core/steadiness.js";
import { events, store, update } from "./core/store.js";
import { boardPage } from "./fleet/board.js";
import { overviewPage } from "./fleet/overview.js";
import { issuePage } from "./issue/issue.js";
import { header, projectName } from "./parts/header.js";
import { notices, toasts } from "./parts/notices.js";

// A page is {view(status), read(), close(), keys, identifier}. It holds all that it has read, and needs only `view`.
const PAGES = { "": overviewPage, board: boardPage, issue: issuePage, change: changePage };

const root = document.getElementById("app");
let leftAt = { top: 0, link: null }; // of the last list, for the way back
let isDrawDue = false;

function draw() {
  const { status, page, trouble } = store;
  const attributes = { key: page.address, tabindex: -1, "data-stale": Boolean(trouble) };
  const content = h("main", attributes, status && page.view(status));
  steadily(() => render(root, header(), notices(), content, toasts()));
  labelTab();
}

function labelTab() {
  const needs = store.status?.attention.length;
  const lead = store.trouble ? "(offline) " : needs ? `(${needs}) ` : "";
  const title = lead + [store.page.identifier, projectName(), "Symphony"].filter(Boolean).join(" · ");
  const icon = document.querySelector("link[rel=icon]");
  const address = lead ? "/static/icon-attention.svg" : "/static/icon.svg";
  if (document.title !== title) document.title = title;
  if (icon.getAttribute("href") !== address) icon.href = address;
}

/** A fragment is never sent to a server, and this keeps the token out of bookmarks and copied links too. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  offerToken(location.hash);
  history.replaceState(null, "", "/");
}

function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // typed by hand, with a bare %
  }
}

function openPage() {
  takeToken();
  const [, kind = "", name = ""] = location.hash.match(/^#\/(board$|(?:issue|change)(?=\/.))\/?(.*)/) ?? [];
  store.page?.close?.();
  store.page = Object.assign(PAGES[kind](decoded(name)), { address: `#/${kind}${name && `/${name}`}` });
  if (!name) store.home = store.page.address;
}

function navigate() {
  const { home, page: left } = store;
  if (!left.identifier) leftAt = { top: scrollY, link: location.hash };
  openPage();
  draw();
  const isBack = left.identifier && store.page.address === home;
  const link = isBack && [...root.querySelectorAll("main a")].find(({ hash }) => hash === leftAt.link);
  (link || root.querySelector("main")).focus({ preventScroll: true });
  scrollTo(0, isBack ? leftAt.top : 0);
  pollNow();
}

function onKey(event) {
  const isTaken = event.target.matches("input, textarea, video") || root.querySelector(":popover-open, dialog[open]");
  if (isTaken || event.defaultPrevented || event.metaKey || event.ctrlKey !== event.altKey) return; // both are AltGr
  const leave = () => store.page.identifier && location.assign(store.home);
  const write = () => root.querySelector(".search input, .steering textarea")?.focus();
  const action = { Escape: leave, "/": write, ...store.page.keys }[event.key];
  if (!action) return;
  event.preventDefault();
  action(event);
}

events.addEventListener("change", () => {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    draw();
  });
});
events.addEventListener("revoked", () => {
  openPage();
  update({ status: null, toast: null });
});
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
history.scrollRestoration = "manual";
openPage();
update();
startPolling();
