// Recent runs on a time axis, one lane for each issue.

import { h } from "./dom.js";
import { DAY, HOUR, MINUTE, compact, duration, moment, words } from "./format.js";
import { choice, empty, issueAddress, limited, matching, panel, toneOf } from "./parts.js";
import { store } from "./store.js";

const FIRST_LANES = 14;
const FITS = [MINUTE, 4 * MINUTE, 20 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, DAY, 4 * DAY, 28 * DAY];
const SPANS = { hour: HOUR, day: DAY };
const LEGEND = { live: "Running", good: "Finished", warn: "Asked or held", bad: "Failed", quiet: "Stopped" };

export function timelinePanel(status) {
  const runs = matching([...status.recent_runs, ...status.running]).map((run) => {
    const start = Date.parse(run.started_at);
    return { run, start, end: run.ended_at ? Date.parse(run.ended_at) : Math.max(store.now, start) };
  });
  const fixed = SPANS[store.choices.timeline];
  const [lanes, more] = limited(
    "timeline",
    lanesOf(runs.filter(({ end }) => !fixed || end > store.now - fixed)),
    FIRST_LANES,
  );
  const reach = store.now - Math.min(...lanes.flat().map(({ start }) => start));
  const span = fixed ?? FITS.find((fit) => fit >= reach) ?? FITS.at(-1);
  const tools = choice("timeline", "Time shown", { fit: "Fit", hour: "1h", day: "24h" });
  if (!lanes.length) return panel("Runs", { tools }, empty("No run to show yet."));
  const ticks = [`${duration(span)} ago`, `${duration(span / 2)} ago`, "now"].map((text) => h("span", text));
  const legend = Object.entries(LEGEND).map(([tone, text]) => h("span", h("span.dot", { "data-tone": tone }), text));
  const chart = h(
    "div.timeline",
    lanes.map((lane) => laneOf(lane, span)),
    h("div.axis", ticks),
    h("div.legend", legend),
  );
  return panel("Runs", { tools }, chart, more);
}

/** The issue whose run last started or ended comes first. */
function lanesOf(runs) {
  const changedAt = ({ run, start, end }) => (run.ended_at ? end : start);
  const newestFirst = runs.toSorted((one, other) => changedAt(other) - changedAt(one));
  return [...Map.groupBy(newestFirst, ({ run }) => run.key).values()];
}

function laneOf(runs, span) {
  const { run: latest } = runs[0];
  const place = (at) => Math.min(Math.max(1 - (store.now - at) / span, 0), 1);
  const bars = runs
    .filter(({ end }) => place(end) > 0)
    .reverse()
    .map(({ run, start, end }) => {
      const cost = `${duration(end - start)}, ${compact(run.tokens.total_tokens)} tokens`;
      const title = `Run ${run.run} at ${moment(start, store.now)}: ${words(run.outcome ?? "running")}, ${cost}`;
      const position = { "--from": place(start), "--to": place(end) };
      return h("span.run", {
        key: run.run,
        title,
        role: "img",
        "aria-label": title,
        "data-tone": toneOf(run),
        ...position,
      });
    });
  const name = h("span.identifier", { title: latest.title }, latest.issue_identifier);
  return h("a.lane", { key: latest.key, href: issueAddress(latest) }, name, h("span.track", bars));
}
