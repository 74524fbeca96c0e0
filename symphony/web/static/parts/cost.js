// What work has cost. Not every agent reports tokens, and not every token has a price: unknown is never shown as zero.

import { h } from "../core/dom.js";
import { compact, count } from "../core/format.js";

const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;
const SUMMED = ["total_tokens", "cached_input_tokens", "cost_usd", "unpriced_tokens", "uncounted_turns"];

export const dollars = (amount) => (amount > 0 && amount < 0.005 ? "<$0.01" : money(amount));

/** Null if it is unknown. */
export function price({ cost_usd: amount, unpriced_tokens: unpriced, uncounted_turns: uncounted }) {
  return amount == null ? null : `${unpriced || uncounted ? "at least " : ""}${dollars(amount)}`;
}

export function tokensOf({ total_tokens: tokens, uncounted_turns: uncounted }, number = compact) {
  return tokens == null ? "unknown" : `${number(tokens)}${uncounted ? "+" : ""}`;
}

export const cached = ({ cached_input_tokens: tokens }) => (tokens ? `${compact(tokens)} cached` : null);
export const joined = (...texts) => texts.filter(Boolean).join(" · ");

export function spent(usage, unit = "tokens", number = compact) {
  if (usage.total_tokens == null) return price(usage) ?? "cost unknown";
  return joined(`${tokensOf(usage, number)} ${unit}`, price(usage));
}

/** For the end of a row. */
export function costFigure(usage) {
  return h("span.tokens", { title: joined(spent(usage, "tokens", count), cached(usage)) }, spent(usage, "tok"));
}

/** For `facts`. */
export function costFacts(usage) {
  return [
    ["Tokens", joined(tokensOf(usage, count), cached(usage))],
    ["Cost", "cost_usd" in usage && (price(usage) ?? "unknown")],
  ];
}

/** The sum of what is known, or with `shares` one share of it. Where nothing is known, it is null and not zero. */
export function sumOf(usages, shares = 1) {
  const sum = (field) => {
    const total = usages.reduce((sum, usage) => sum + (usage[field] ?? 0), 0);
    const isUnknown = field === "cost_usd" || usages.some((usage) => usage[field] === null);
    return !total && isUnknown ? null : total / shares;
  };
  return Object.fromEntries(SUMMED.map((field) => [field, sum(field)]));
}
