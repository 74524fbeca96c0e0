// An issue's transcript. It follows the newest event until the reader scrolls up.

import { hasToken } from "./api.js";
import { h } from "./dom.js";
import { dayAndClock, exactClock, plural } from "./format.js";
import { empty } from "./parts.js";
import { MOST_EVENTS, pollNow } from "./polling.js";

const NAMES = { message: "agent", operator: "you", reasoning: "thinking" };
const CODE_KINDS = ["command", "output", "edit", "tool", "hook"];
const FOLDED_KINDS = ["prompt", "output", "edit", "tool", "hook", "reasoning"];
const UNFOLDED = { lines: 4, characters: 400 };
const END_SLACK_PX = 24;
const drawn = new WeakMap(); // an event never changes, and the same description is skipped when drawing

export function transcript(page) {
  if (!hasToken()) return empty("A transcript needs a token.");
  if (!page.events.length) return empty("Nothing has happened yet.");
  const attributes = { role: "log", "aria-live": "off", "aria-label": "Events", tabindex: 0 };
  return h("div.transcript", attributes, page.hasEarlier && earlier(page), page.events.map(entry));
}

/** Runs `draw`, and keeps the end in view if it was. */
export function following(draw) {
  const find = () => document.querySelector(".transcript");
  const before = find();
  const wasAtEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < END_SLACK_PX;
  const isSelecting = !getSelection().isCollapsed && before?.contains(getSelection().anchorNode);
  const newest = before?.lastChild;
  const height = before?.clientHeight;
  draw();
  const log = find();
  if (log && wasAtEnd && !isSelecting && (log.lastChild !== newest || log.clientHeight !== height))
    log.scrollTop = log.scrollHeight;
}

function earlier(page) {
  if (page.last === MOST_EVENTS || page.events.length === MOST_EVENTS) {
    return empty(h("code", `symphonyctl logs ${page.identifier}`), " has the earlier events.");
  }
  const onclick = () => {
    Object.assign(page, { last: MOST_EVENTS, cursor: null });
    pollNow();
  };
  return empty(h("button", { onclick }, "Show earlier events"));
}

function entry(event) {
  if (!drawn.has(event)) {
    const at = event.at * 1000;
    const label = [
      h("time", { title: dayAndClock(at) }, exactClock(at)),
      h("span.kind", NAMES[event.kind] ?? event.kind),
    ];
    drawn.set(event, h("div.event", { key: event.key, "data-kind": event.kind }, label, content(event)));
  }
  return drawn.get(event);
}

function content({ kind, text }) {
  const lines = text.split("\n");
  const isCode = CODE_KINDS.includes(kind);
  const whole = h(isCode ? "pre" : "p", kind === "edit" ? lines.map(diffLine) : text);
  if (!FOLDED_KINDS.includes(kind) || (lines.length <= UNFOLDED.lines && text.length <= UNFOLDED.characters))
    return whole;
  const gist = kind === "output" ? lines.at(-1) : lines[0]; // a command's output ends with how it went
  return h(
    "details",
    h("summary", h(isCode ? "samp" : "span", gist.slice(0, 200)), h("small", plural(lines.length, "line"))),
    whole,
  );
}

function diffLine(line) {
  return h({ "+": "ins", "-": "del" }[line[0]] ?? "span", `${line}\n`);
}
