// The charts of token use, and of merges with their cost.

import { compact, count } from "../core/format.js";
import { store } from "../core/store.js";
import { SCALES, barChart } from "../parts/chart.js";
import { cached, joined, price, spent, sumOf, tokensOf } from "../parts/cost.js";
import { choice, panel } from "../parts/parts.js";

export function tokensPanel(status) {
  const describe = (rows, isOneBar) => {
    const sum = sumOf(rows);
    return [tokensOf(sum, isOneBar ? count : compact), null, joined(price(sum), cached(sum))];
  };
  const unit = store.choices.tokens;
  const chart = barChart({
    name: "Token use",
    rows: status[unit],
    scale: SCALES[unit],
    measure: "total_tokens",
    describe,
  });
  return panel("Tokens", { tools: choice("tokens", "Token use by", { hours: "Hours", days: "Days" }) }, chart);
}

export function mergesPanel({ merges }) {
  const describe = (rows) => {
    const merged = rows.reduce((sum, row) => sum + row.merged, 0);
    const [sum, each] = [sumOf(rows), sumOf(rows, merged)];
    return [count(merged), "merged", merged > 0 && `${spent(sum)}${merged > 1 ? `; ${spent(each)} each` : ""}`];
  };
  const chart = barChart({ name: "Merges", rows: merges, scale: SCALES.days, measure: "merged", describe });
  return panel("Merges", {}, chart);
}
