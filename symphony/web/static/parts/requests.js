// Requests for approval, and the list in which requests wait for a person.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { MINUTE, duration, moment } from "../core/format.js";
import { store, update } from "../core/store.js";
import { diffLines } from "./code.js";
import { commandButton } from "./controls.js";
import { badge, withButtons } from "./parts.js";

const LINGER_MS = { settled: 3000, lapsed: 30 * MINUTE };

/** The text is shown whole and the buttons come after its end, since all of it gets approved. */
export function approval(issue, request, text, expiresAt) {
  const fields = { issue, request };
  const left = Date.parse(expiresAt) - store.now;
  const when = expiresAt && moment(Date.parse(expiresAt), store.now);
  const deadline =
    left > 0 ? `Declined unless answered by ${when}, in ${duration(left)}.` : `Its deadline was ${when}.`;
  const buttons = [
    commandButton("Approve", "approve", fields, { look: "primary" }),
    commandButton("Deny", "deny", fields),
  ];
  return [h("pre.wanted", diffLines(text)), withButtons(h("p.muted", when && deadline), buttons)];
}

/**
 * Makes a list in which no button slides under a finger that is about to press another. New rows go last, and one that
 * has left keeps its place for some seconds, and until the pointer is elsewhere. `item(row, ending)` draws a row.
 */
export function steadyList() {
  const places = new Map();
  return (rows, item) => {
    const present = new Set(rows.map((row) => row.id));
    const isPointedAt = Boolean(document.querySelector(".need:hover"));
    for (const row of rows) places.set(row.id, { row });
    for (const [id, place] of places) {
      if (present.has(id)) continue;
      if (!place.ending) depart(place);
      if (!isPointedAt && Date.now() - place.leftAt > LINGER_MS[place.ending]) places.delete(id);
    }
    return Array.from(places.values(), ({ row, ending }) => {
      const mark = ending && (ending === "lapsed" ? badge("lapsed and declined", "bad") : badge("no longer waits"));
      return h("li.need", { key: row.id, "data-ending": ending }, item(row, mark));
    });
  };
}

/** Only the daemon knows whether a request lapsed, or somebody answered it at the last moment. */
async function depart(place) {
  const { issue_identifier: issue, request } = place.row;
  Object.assign(place, { ending: "settled", leftAt: Date.now() });
  const body = request && (await read("-/show", { issue }).catch(() => null));
  if (!body?.lapsed_approvals?.some(({ id }) => id === request)) return;
  place.ending = "lapsed";
  update();
}
