// Each change on its way from the queue to the base, and what was merged by day.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { store } from "../core/store.js";
import { joined, spent } from "../parts/cost.js";
import { changeAddress, empty, issueAddress, limited, panel, sentence } from "../parts/parts.js";
import { activity } from "./agents.js";
import { mergesPanel } from "./charts.js";
import { age, marks } from "./review.js";
import { shortReason, standingOf } from "./waiting.js";

const FIRST_CARDS = 8;

const handedIn = (row) => [shortReason(row), marks(row), joined(age(row.since), spent(row))];
// `card` gives what is happening, the marks and the figures.
const COLUMNS = {
  queued: {
    title: "Queued",
    address: issueAddress,
    card: (row) => [shortReason(row), null, row.place ? `№ ${row.place}` : standingOf(row)],
  },
  working: {
    title: "Working",
    address: issueAddress,
    card: (row) => [activity(row), null, joined(duration(row.seconds_running * 1000), spent(row.tokens))],
  },
  checks: { title: "Checks", address: changeAddress, card: handedIn },
  review: { title: "Review", address: changeAddress, card: handedIn, tone: "live" },
  merged: {
    title: "Merged this week",
    address: changeAddress,
    card: (row) => [null, null, joined(`${age(row.merged_at)} ago`, spent(row))],
  },
};

export function boardPage() {
  let stages = null;
  const page = {
    async read() {
      const wanted = Object.keys(COLUMNS).map((name) => store.shown[`stage ${name}`] ?? FIRST_CARDS);
      stages = await read("-/stages", { limit: Math.max(...wanted) });
    },
    view(status) {
      const columns = stages && Object.keys(COLUMNS).map((name) => column(name, stages[name]));
      const refusal = page.refusal && h("p.why", sentence(page.refusal.message));
      return [h("h1.unseen", "The board"), refusal, h("div.board", columns), stages && mergesPanel(status)];
    },
  };
  return page;
}

function column(name, { total, rows }) {
  const { title, address, card, tone } = COLUMNS[name];
  const [head, more] = limited(`stage ${name}`, rows, FIRST_CARDS, total);
  const cards = head.map((row) => {
    const [doing, proof, figures] = card(row);
    const link = h(
      "a.card",
      { href: address(row) },
      h("p.name", h("span.identifier", row.issue_identifier), " ", h("span.title", row.title)),
      doing && h("p.muted.doing", doing),
      proof && h("div.marks", proof),
      h("p.muted", figures),
    );
    return h("li", { key: row.key }, link);
  });
  return panel(title, { total, tone: total > 0 && tone }, cards.length ? h("ul.rows", cards) : empty("Nothing"), more);
}
