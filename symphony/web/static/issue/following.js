// A log that keeps its end in view until the reader scrolls up.

import { h } from "../core/dom.js";
import { update } from "../core/store.js";

const END_SLACK_PX = 24;

/** Makes the log's view. Only scrolling up ends the following: growth, and a window that changes size, do not. */
export function followedLog() {
  let log;
  let isFollowing = true;
  let seen = {}; // the log's position and shape, when it was last looked at

  const shape = () => `${log.clientWidth} ${log.clientHeight} ${log.scrollHeight}`;
  const note = () => (seen = { top: log.scrollTop, shape: shape() });
  const follow = (wanted) => {
    if (wanted === isFollowing) return;
    isFollowing = wanted;
    update();
  };
  const toEnd = () => {
    log.scrollTop = log.scrollHeight;
    note();
  };
  const onscroll = () => {
    if (log.scrollHeight - log.scrollTop - log.clientHeight < END_SLACK_PX) follow(true);
    else if (log.scrollTop < seen.top && shape() === seen.shape) follow(false);
    note();
  };
  const onResize = () => {
    const isSelecting = !getSelection().isCollapsed && log.contains(getSelection().anchorNode);
    if (isFollowing && !isSelecting) toEnd();
    else note();
  };
  const mounted = (element) => {
    log = element;
    const observer = new ResizeObserver(onResize);
    for (const observed of [log, log.firstChild]) observer.observe(observed);
    // Once the log is full, old events leave as new ones come, and its size may not change.
    new MutationObserver(onResize).observe(log, { childList: true, subtree: true });
    toEnd();
  };
  // What the reader opens or asks for has to stay where it is.
  const onclick = (event) => void (event.target.closest("summary, button") && follow(false));
  const jump = () => {
    follow(true);
    toEnd();
    log.focus({ preventScroll: true });
  };
  const attributes = {
    role: "log",
    "aria-live": "off",
    "aria-label": "Events",
    tabindex: 0,
    mounted,
    onscroll,
    onclick,
  };
  return (...content) =>
    h(
      "div.followed",
      h("div.transcript", attributes, h("div", content)),
      !isFollowing && h("button.jump", { onclick: jump }, "Jump to the end"),
    );
}
