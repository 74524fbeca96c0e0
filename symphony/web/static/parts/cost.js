// What work has cost. Dollars are known only where the agent or a price says, and unknown is never shown as zero.

import { h } from "../core/dom.js";
import { compact, count } from "../core/format.js";

const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;

export const dollars = (amount) => (amount > 0 && amount < 0.005 ? "<$0.01" : money(amount));

export function price({ cost_usd: amount, isPartial }) {
  return amount == null ? null : `${isPartial ? "at least " : ""}${dollars(amount)}`;
}

export const cached = ({ cached_input_tokens: tokens }) => (tokens ? `${compact(tokens)} cached` : null);
export const joined = (...texts) => texts.filter(Boolean).join(" · ");

export function spent(usage, unit = "tokens", number = compact) {
  return joined(`${number(usage.total_tokens)} ${unit}`, price(usage));
}

/** For the end of a row. */
export function costFigure(usage) {
  return h("span.tokens", { title: joined(spent(usage, "tokens", count), cached(usage)) }, spent(usage, "tok"));
}

/** For `facts`. */
export function costFacts(usage) {
  return [
    ["Tokens", joined(count(usage.total_tokens), cached(usage))],
    ["Cost", "cost_usd" in usage && (price(usage) ?? "unknown")],
  ];
}

export function sumOf(usages) {
  const total = (field) => usages.reduce((sum, usage) => sum + (usage[field] ?? 0), 0);
  const priced = usages.filter((usage) => usage.cost_usd != null);
  return {
    total_tokens: total("total_tokens"),
    cached_input_tokens: total("cached_input_tokens"),
    cost_usd: priced.some((usage) => usage.total_tokens) ? total("cost_usd") : null,
    isPartial: usages.some((usage) => usage.cost_usd == null && usage.total_tokens),
  };
}
