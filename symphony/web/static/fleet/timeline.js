// Recent runs on a time axis, one lane for each issue.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { DAY, HOUR, MINUTE, duration, moment, words } from "../core/format.js";
import { spent } from "../parts/cost.js";
import { choice, empty, issueAddress, limited, matching, panel, toneOf } from "../parts/parts.js";
import { store } from "../core/store.js";

const FIRST_LANES = 14;
const RUNS_IN_STATUS = 200;
const FITS = [MINUTE, 4 * MINUTE, 20 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR, DAY, 4 * DAY, 28 * DAY];
const SPANS = { hour: HOUR, day: DAY };
const LEGEND = { live: "Running", good: "Finished", warn: "Asked or held", bad: "Failed", quiet: "Stopped" };

const nameOf = (run) => `${run.key} ${run.run}`;

/** The status has only the newest runs. A day's are read again once they and the status no longer overlap. */
export async function readRuns(known) {
  const recent = store.status?.recent_runs ?? [];
  if (!SPANS[store.choices.timeline] || recent.length < RUNS_IN_STATUS) return known;
  const oldest = nameOf(recent[0]);
  const isJoined = known && (known.readFor === oldest || known.rows.some((run) => nameOf(run) === oldest));
  return isJoined ? known : { readFor: oldest, ...(await read("-/runs")) };
}

export function timelinePanel(status, earlier) {
  const all = [...status.running, ...(earlier?.rows ?? []), ...status.recent_runs];
  const runs = matching([...new Map(all.map((run) => [nameOf(run), run])).values()]).map((run) => {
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
      const cost = `${duration(end - start)}, ${spent(run.tokens)}`;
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
