// Keeps the store and the open page up to date, with one round of requests at a time.

import { Refusal, noticeRevocation, read, tryOfferedToken } from "./api.js";
import { events, store, update } from "./store.js";

const PAUSE_MS = { list: 2000, issue: 1000, hidden: 20_000 };
const AFTER_COMMAND_MS = 150;

let timer;
let isPolling = false;
let isStale = false;

export function startPolling() {
  events.addEventListener("stale", () => {
    isStale = true;
    if (!isPolling) schedule(AFTER_COMMAND_MS);
  });
  document.addEventListener("visibilitychange", () => document.hidden || pollNow());
  pollNow();
}

export async function pollNow() {
  isStale = isPolling;
  if (isPolling) return;
  isPolling = true;
  try {
    await tryOfferedToken();
    noticeRevocation();
    const [status] = await Promise.all([read("state", { watching: 1 }), readPage(store.page)]);
    Object.assign(store, { status, now: Date.parse(status.generated_at), answeredAt: Date.now(), trouble: null });
  } catch (error) {
    store.trouble = error;
  }
  isPolling = false;
  if (noticeRevocation()) isStale = true;
  // A daemon that is about to end waits only seconds for a page to hear how.
  const isIdle = document.hidden && (store.trouble || store.status?.daemon.mode !== "draining");
  schedule(isStale ? 0 : PAUSE_MS[isIdle ? "hidden" : store.page.identifier ? "issue" : "list"]);
  update();
}

function schedule(delay) {
  clearTimeout(timer);
  timer = setTimeout(pollNow, delay);
}

/** A hidden tab shows only its title, which needs none of this. */
async function readPage(page) {
  if (document.hidden) return;
  try {
    await page.read?.();
    page.refusal = null;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    page.refusal = error;
  }
}
