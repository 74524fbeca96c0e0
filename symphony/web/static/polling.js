// Keeps the store up to date, with one round of requests at a time.

import { Refusal, hasToken, read } from "./api.js";
import { events, store, update } from "./store.js";

const PAUSE_MS = { overview: 2000, issue: 1000, hidden: 20_000 };
const AFTER_COMMAND_MS = 150;
const FIRST_EVENTS = 200;
export const MOST_EVENTS = 3000;
const QUEUE_IN_STATUS = 100;

let timer;
let isPolling = false;
let isStale = false;
let eventsRead = 0;

export function startPolling() {
  events.addEventListener("stale", () => {
    isStale = true;
    if (!isPolling) schedule(AFTER_COMMAND_MS);
  });
  document.addEventListener("visibilitychange", () => document.hidden || pollNow());
  pollNow();
}

export function issuePage(identifier) {
  return { identifier, body: null, error: null, events: [], cursor: null, last: FIRST_EVENTS, hasEarlier: false };
}

export async function pollNow() {
  isStale = isPolling;
  if (isPolling) return;
  isPolling = true;
  try {
    const [status] = await Promise.all([read("state"), readDetails()]);
    Object.assign(store, { status, now: Date.parse(status.generated_at), answeredAt: Date.now(), trouble: null });
  } catch (error) {
    store.trouble = error;
  }
  isPolling = false;
  schedule(isStale ? 0 : PAUSE_MS[document.hidden ? "hidden" : store.issue ? "issue" : "overview"]);
  update();
}

function schedule(delay) {
  clearTimeout(timer);
  timer = setTimeout(pollNow, delay);
}

/** A hidden tab shows only its title, which needs none of this. */
async function readDetails() {
  if (document.hidden) return;
  const page = store.issue;
  try {
    await (page ? readIssue(page) : readQueue());
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (page) page.error = error;
  }
}

async function readIssue(page) {
  const [body] = await Promise.all([read("-/show", { issue: page.identifier }), hasToken() && readTranscript(page)]);
  Object.assign(page, { body, error: null });
}

async function readTranscript(page) {
  const { identifier, cursor, last } = page;
  const reply = await read("-/transcript", { issue: identifier, cursor, last: cursor ? null : last });
  if (page.last !== last) return; // earlier events were asked for meanwhile
  const fresh = reply.events.map((event) => ({ ...event, key: eventsRead++ }));
  if (!cursor) page.hasEarlier = fresh.length >= last;
  page.events = cursor ? page.events.concat(fresh) : fresh;
  page.cursor = reply.cursor;
  if (page.events.length > MOST_EVENTS)
    Object.assign(page, { events: page.events.slice(-MOST_EVENTS), hasEarlier: true });
}

/** The whole queue is costly for the daemon to read, so it is asked for only while it is looked at. */
async function readQueue() {
  const { search, shown } = store;
  const limit = Math.max(shown.waiting ?? 0, QUEUE_IN_STATUS);
  const isWanted = hasToken() && (search.trim() || limit > QUEUE_IN_STATUS);
  store.queue = isWanted ? { search, ...(await read("-/queue", { search, limit })) } : null;
}
