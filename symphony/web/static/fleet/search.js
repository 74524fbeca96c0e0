// The search through every issue that the daemon knows, running, waiting or ended.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { pollSoon, store, update } from "../core/store.js";
import { empty, issueAddress, limited, panel } from "../parts/parts.js";
import { standingEntry } from "./waiting.js";

const FIRST_ROWS = 20;

export async function readResults() {
  const { search, shown } = store;
  return search.trim() ? read("-/search", { search, limit: shown.results ?? FIRST_ROWS }) : null;
}

export function searchBox() {
  const oninput = (event) => {
    update({ search: event.target.value });
    pollSoon();
  };
  // The rows on the screen may still be those of what was typed before.
  const onsubmit = async (event) => {
    event.preventDefault();
    const first = (await readResults().catch(() => null))?.rows[0];
    if (first) location.assign(issueAddress(first));
  };
  const label = "Search issues";
  const field = h("input", { type: "search", value: store.search, placeholder: label, "aria-label": label, oninput });
  return h("form.search", { onsubmit }, field, h("kbd", { "aria-hidden": "true" }, "/"));
}

export function resultsPanel(results) {
  if (!results) return panel("Results", {}, empty("Searching…"));
  const [rows, more] = limited("results", results.rows, FIRST_ROWS, results.total);
  const content = rows.length ? h("ul.rows", rows.map(standingEntry)) : empty("No issue matches the search.");
  return panel("Results", { total: results.total }, content, more);
}
