// The pieces that several panels share.

import { h } from "../core/dom.js";
import { capitalized, count, moment, words } from "../core/format.js";
import { pollSoon, store, update } from "../core/store.js";

const MORE_ROWS = 100;
const OUTCOME_TONES = {
  good: ["completed", "handed_off"],
  warn: ["asked", "held"],
  bad: ["failed", "timed_out", "stalled", "lost"],
};

export function toneOf(run) {
  if (!run.outcome) return "live";
  return Object.keys(OUTCOME_TONES).find((tone) => OUTCOME_TONES[tone].includes(run.outcome)) ?? "quiet";
}

export function panel(title, { total, tools, tone }, ...content) {
  const heading = h("h2", title, total > 0 && h("span.total", count(total)));
  return h(
    "section.panel",
    { key: title, "aria-label": title, "data-tone": tone },
    h("header", heading, tools),
    content,
  );
}

export const empty = (...text) => h("p.empty", text);
export const badge = (name, tone = "quiet") => h("span.badge", { "data-tone": tone }, words(name));
const addressOf = (kind) => (row) => `#/${kind}/${encodeURIComponent(row.issue_identifier.toWellFormed())}`;
export const issueAddress = addressOf("issue");
export const changeAddress = addressOf("change");
export const withButtons = (text, buttons) => h("div.request", text, buttons && h("div.tools", buttons));

export function lineCounts({ insertions, deletions }) {
  return h("span.counts", h("ins", `+${count(insertions)}`), " ", h("del", `−${count(deletions)}`));
}

export function issueLink(row, href = issueAddress(row)) {
  const name = [h("span.identifier", row.issue_identifier), " ", h("span.title", row.title)];
  return h("a.issue", { href, title: row.title }, name);
}

export function externalLink(href, text) {
  return (
    /^https?:\/\//i.test(href ?? "") && h("a.external", { href, target: "_blank", rel: "noopener noreferrer" }, text)
  );
}

export const issueTitle = (row) => h("h1", h("span.identifier", row.issue_identifier), " ", row.title);

/** The way back from an issue's page, with how much needs a person elsewhere. */
export function backLink({ attention }, body) {
  const others = attention.filter((row) => row.issue_id !== body?.issue_id).length;
  const mark = others > 0 && badge(`${count(others)} more ${others === 1 ? "needs" : "need"} you`, "warn");
  return h("a.back", { href: store.home }, "← All issues", mark);
}

/** One of the daemon's sentences, with its commands set as code. Its own `time` is made local, and no quoted one. */
export function sentence(text, time) {
  const local = time ? text.replace(time, moment(Date.parse(time), store.now)) : text;
  const pieces = capitalized(local).split(/`((?:symphony|ssh |codex )[^`\n]*)`/);
  return pieces.map((piece, index) => (index % 2 ? h("code", piece) : piece));
}

export function meter(label, used, limit) {
  const share = Math.min(used / limit, 1) || 0;
  const tone = share >= 0.95 ? "bad" : share >= 0.8 ? "warn" : "live";
  const attributes = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100) };
  return h("div.meter", { ...attributes, "data-tone": tone, "--share": share });
}

export function facts(...pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

/** Buttons of which one is pressed. The store keeps the choice under `name`. */
export function choice(name, label, options) {
  const buttons = Object.entries(options).map(([value, text]) => {
    const onclick = () => {
      update({ choices: { ...store.choices, [name]: value } });
      pollSoon();
    };
    return h("button", { key: value, "aria-pressed": String(store.choices[name] === value), onclick }, text);
  });
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** The head of a long list, and the buttons that show more or less of it. */
export function limited(name, rows, first, total = rows.length) {
  const wanted = store.shown[name] ?? first;
  const head = rows.slice(0, wanted);
  const show = (number) => () => {
    update({ shown: { ...store.shown, [name]: number } });
    pollSoon();
  };
  const more = total > head.length && h("button", { key: "more", onclick: show(wanted + MORE_ROWS) }, "Show more");
  const less = head.length > first && h("button", { key: "less", onclick: show(first) }, "Show less");
  return [head, (more || less) && h("footer", h("span", `${count(head.length)} of ${count(total)}`), less, more)];
}

export function matching(rows) {
  const wanted = store.search.toLowerCase().split(/\s+/).filter(Boolean);
  if (!wanted.length) return rows;
  return rows.filter((row) => {
    const text = [row.issue_identifier, row.title, row.state, row.host, row.reason].join(" ").toLowerCase();
    return wanted.every((word) => text.includes(word));
  });
}
