// The chart of token use, by hour or by day.

import { h } from "./dom.js";
import { DAY, HOUR, compact, count, dayAndClock, utcDay } from "./format.js";
import { choice, panel } from "./parts.js";
import { store, update } from "./store.js";

// A row of the status names its hour or day in `field`, as the first `length` characters of an ISO time.
const SCALES = {
  hours: { field: "hour", length: 13, step: HOUR, bars: 48, label: dayAndClock, span: "in 48 hours" },
  days: { field: "day", length: 10, step: DAY, bars: 30, label: utcDay, span: "in 30 days" },
};
let pointed = null;

export function tokensPanel(status) {
  const scale = SCALES[store.choices.tokens];
  const bars = barsOf(status[store.choices.tokens], scale);
  const top = roundedUp(Math.max(...bars.map((bar) => bar.tokens)));
  const chosen = bars[pointed];
  const total = bars.reduce((sum, bar) => sum + bar.tokens, 0);
  const [figure, when] = chosen ? [count(chosen.tokens), scale.label(chosen.at)] : [compact(total), scale.span];
  const columns = bars.map((bar, index) => {
    const state = { "data-pointed": index === pointed, "data-empty": !bar.tokens, "--share": bar.tokens / top };
    return h("div.column", { ...state, onpointerenter: () => point(index) });
  });
  const chart = h(
    "div.chart",
    h("p.readout", { "aria-live": chosen ? "polite" : "off" }, h("strong", figure), " ", h("span.muted", when)),
    h("div.ceiling", total > 0 && compact(top)),
    h("div.columns", chartControls(bars.length), columns),
    h("div.axis", h("span", scale.label(bars[0].at)), h("span", "now")),
  );
  return panel("Tokens", { tools: choice("tokens", "Token use by", { hours: "Hours", days: "Days" }) }, chart);
}

/** The status leaves out the hours and days on which nothing was spent. */
function barsOf(rows, { field, length, step, bars }) {
  const spent = new Map(rows.map((row) => [row[field], row.total_tokens]));
  return Array.from({ length: bars }, (_, index) => {
    const at = (Math.floor(store.now / step) - bars + 1 + index) * step;
    return { at, tokens: spent.get(new Date(at).toISOString().slice(0, length)) ?? 0 };
  });
}

function roundedUp(most) {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return Math.ceil((most || 1) / unit) * unit;
}

function point(index) {
  pointed = index;
  update();
}

function chartControls(length) {
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) point(Math.min(Math.max((pointed ?? length) + step, 0), length - 1));
  };
  const leave = (event) => void (event.pointerType === "touch" || point(null));
  const label = "Token use over time. The arrow keys read each bar.";
  return { tabindex: 0, role: "img", "aria-label": label, onkeydown, onpointerleave: leave, onblur: leave };
}
