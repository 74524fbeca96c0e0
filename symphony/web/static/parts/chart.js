// A bar chart over the last hours or UTC days, which can be read bar by bar.

import { h } from "../core/dom.js";
import { DAY, HOUR, compact, dayAndClock, utcDay } from "../core/format.js";
import { store, update } from "../core/store.js";

// A row of the status names its hour or day in `field`, as the first `length` characters of an ISO time.
export const SCALES = {
  hours: { field: "hour", length: 13, step: HOUR, bars: 48, label: dayAndClock, span: "in 48 hours" },
  days: { field: "day", length: 10, step: DAY, bars: 30, label: (at) => `${utcDay(at)} (UTC)`, span: "in 30 days" },
};
let pointed = null; // {name, index}

/** Bars are as high as their row's `measure`. `describe(rows, isOneBar)` gives a figure, its noun and a remark. */
export function barChart({ name, rows, scale, measure, describe }) {
  const bars = barsOf(rows, scale);
  const heights = bars.map((bar) => bar.row?.[measure] ?? 0);
  const top = roundedUp(Math.max(...heights));
  const chosen = pointed?.name === name ? bars[pointed.index] : null;
  const [figure, noun, remark] = describe(
    (chosen ? [chosen] : bars).flatMap((bar) => bar.row ?? []),
    Boolean(chosen),
  );
  const when = [noun, chosen ? scale.label(chosen.at) : scale.span].filter(Boolean).join(chosen ? ", " : " ");
  const columns = bars.map((bar, index) => {
    const state = { "data-pointed": bar === chosen, "data-empty": !heights[index], "--share": heights[index] / top };
    return h("div.column", { ...state, onpointerenter: () => point({ name, index }) });
  });
  return h(
    "div.chart",
    h("p.readout", { "aria-live": chosen ? "polite" : "off" }, h("strong", figure), " ", h("span.muted", when)),
    h("div.axis.ceiling", h("span", remark), h("span", heights.some(Boolean) && compact(top))),
    h("div.columns", controls(name, bars.length), columns),
    h("div.axis", h("span", scale.label(bars[0].at)), h("span", "now")),
  );
}

/** The status leaves out the hours and days on which nothing happened. */
function barsOf(rows, { field, length, step, bars }) {
  const named = new Map(rows.map((row) => [row[field], row]));
  return Array.from({ length: bars }, (_, index) => {
    const at = (Math.floor(store.now / step) - bars + 1 + index) * step;
    return { at, row: named.get(new Date(at).toISOString().slice(0, length)) };
  });
}

function roundedUp(most) {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return Math.ceil((most || 1) / unit) * unit;
}

function point(bar) {
  pointed = bar;
  update();
}

function controls(name, length) {
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const from = pointed?.name === name ? pointed.index : length;
    if (step) point({ name, index: Math.min(Math.max(from + step, 0), length - 1) });
  };
  const leave = (event) => void (event.pointerType === "touch" || point(null));
  const label = `${name} over time. The arrow keys read each bar.`;
  return { tabindex: 0, role: "img", "aria-label": label, onkeydown, onpointerleave: leave, onblur: leave };
}
