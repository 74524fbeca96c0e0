// Picks the page from the address, and draws it whenever the store changes.

import { keepToken } from "./api.js";
import { h, render } from "./dom.js";
import { header, notices, projectName, toasts } from "./header.js";
import { issueView } from "./issue.js";
import { overview } from "./overview.js";
import { issuePage, pollNow, startPolling } from "./polling.js";
import { events, store, update } from "./store.js";
import { following } from "./transcript.js";

const root = document.getElementById("app");
let leftAt = { top: 0, link: null }; // of the overview, for the way back
let isDrawDue = false;

function draw() {
  const { status, issue, trouble } = store;
  const content = status && (issue ? issueView(issue, status) : overview(status));
  const page = h("main", { key: issue?.identifier, tabindex: -1, "data-stale": Boolean(trouble) }, content);
  following(() => render(root, header(), notices(), page, toasts()));
  labelTab();
}

function labelTab() {
  const needs = store.status?.attention.length;
  const lead = store.trouble ? "(offline) " : needs ? `(${needs}) ` : "";
  const title = lead + [store.issue?.identifier, projectName(), "Symphony"].filter(Boolean).join(" · ");
  const icon = document.querySelector("link[rel=icon]");
  const address = lead ? "/static/icon-attention.svg" : "/static/icon.svg";
  if (document.title !== title) document.title = title;
  if (icon.getAttribute("href") !== address) icon.href = address;
}

/** A fragment is never sent to a server, and this keeps the token out of bookmarks and copied links too. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  keepToken(location.hash);
  history.replaceState(null, "", "/");
}

function pageOfAddress() {
  const name = location.hash.match(/^#\/issue\/(.+)/)?.[1];
  try {
    return name ? issuePage(decodeURIComponent(name)) : null;
  } catch {
    return issuePage(name); // typed by hand, with a bare %
  }
}

function navigate() {
  takeToken();
  if (!store.issue) leftAt = { top: scrollY, link: location.hash };
  store.issue = pageOfAddress();
  draw();
  const link = !store.issue && [...root.querySelectorAll("main a")].find(({ hash }) => hash === leftAt.link);
  (link || root.querySelector("main")).focus({ preventScroll: true });
  scrollTo(0, store.issue ? 0 : leftAt.top);
  pollNow();
}

function onKey(event) {
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    root.querySelector(".search input, .steering textarea")?.focus();
  } else if (event.key === "Escape" && store.issue && !root.querySelector(":popover-open")) {
    location.hash = "#/";
  }
}

events.addEventListener("change", () => {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    draw();
  });
});
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
history.scrollRestoration = "manual";
takeToken();
update({ issue: pageOfAddress() });
startPolling();
