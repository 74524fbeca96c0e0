// An issue's transcript.

import { hasToken, read } from "../core/api.js";
import { h } from "../core/dom.js";
import { dayAndClock, exactClock, fullDay, plural } from "../core/format.js";
import { pollNow } from "../core/polling.js";
import { diffLines } from "../parts/code.js";
import { empty } from "../parts/parts.js";
import { followedLog } from "./following.js";

const FIRST_EVENTS = 200;
const MOST_EVENTS = 3000;
const NAMES = { message: "agent", operator: "you", reasoning: "thinking" };
const CODE_KINDS = ["command", "output", "edit", "tool", "hook"];
const FOLDED_KINDS = ["prompt", "output", "edit", "tool", "hook", "reasoning"];
const UNFOLDED = { lines: 4, characters: 400 };

export class Transcript {
  #events = []; // each is described once, and the same description is skipped when drawing
  #cursor = null;
  #last = FIRST_EVENTS;
  #hasEarlier = false;
  #eventsRead = 0;
  #log = followedLog();

  constructor(issue) {
    this.issue = issue;
  }

  async read() {
    if (!hasToken()) return;
    const [cursor, last] = [this.#cursor, this.#last];
    const reply = await read("-/transcript", { issue: this.issue, cursor, last: cursor ? null : last });
    if (this.#last !== last) return; // earlier events were asked for meanwhile
    const fresh = reply.events.map((event) => ({
      day: fullDay(event.at * 1000),
      drawn: entry(event, this.#eventsRead++),
    }));
    const events = cursor ? this.#events.concat(fresh) : fresh;
    this.#hasEarlier = events.length > MOST_EVENTS || (cursor ? this.#hasEarlier : fresh.length >= last);
    this.#events = events.slice(-MOST_EVENTS);
    this.#cursor = reply.cursor;
  }

  view() {
    if (!hasToken()) return empty("A transcript needs a token.");
    if (!this.#events.length) return empty("Nothing has happened yet.");
    const days = Array.from(
      Map.groupBy(this.#events, (event) => event.day),
      ([day, events]) => {
        return h(
          "div",
          { key: day },
          h("p.day", day),
          events.map((event) => event.drawn),
        );
      },
    );
    return this.#log(this.#hasEarlier && this.#earlier(), days);
  }

  #earlier() {
    if (this.#last === MOST_EVENTS || this.#events.length === MOST_EVENTS) {
      return empty(h("code", `symphonyctl logs ${this.issue}`), " has the earlier events.");
    }
    const onclick = () => {
      [this.#last, this.#cursor] = [MOST_EVENTS, null];
      pollNow();
    };
    return empty(h("button", { onclick }, "Show earlier events"));
  }
}

function entry(event, key) {
  const at = event.at * 1000;
  const label = [
    h("time", { title: dayAndClock(at) }, exactClock(at)),
    h("span.kind", NAMES[event.kind] ?? event.kind),
  ];
  return h("div.event", { key, "data-kind": event.kind }, label, content(event));
}

function content({ kind, text }) {
  const lines = text.split("\n");
  const isCode = CODE_KINDS.includes(kind);
  const whole = h(isCode ? "pre" : "p", kind === "edit" ? diffLines(text) : text);
  if (!FOLDED_KINDS.includes(kind) || (lines.length <= UNFOLDED.lines && text.length <= UNFOLDED.characters))
    return whole;
  const gist = kind === "output" ? lines.at(-1) : lines[0]; // a command's output ends with how it went
  return h(
    "details",
    h("summary", h(isCode ? "samp" : "span", gist.slice(0, 200)), h("small", plural(lines.length, "line"))),
    whole,
  );
}
