// All that the page knows. A change is announced, and main.js draws it.

export const store = {
  status: null, // the latest body of /api/v1/state
  now: 0, // when the daemon made it, by the daemon's clock
  answeredAt: null,
  trouble: null, // why the last poll failed
  issue: null, // the open issue page: see polling.js
  search: "",
  queue: null, // rows beyond those in the status, once they are asked for
  choices: { tokens: "hours", timeline: "fit" },
  shown: {}, // how many rows of a list, where the user asked for more
  pending: new Set(), // commands under way
  toast: null,
};

/** `change` asks for a redraw, and `stale` for a poll. */
export const events = new EventTarget();

export function update(changes = {}) {
  Object.assign(store, changes);
  events.dispatchEvent(new Event("change"));
}

export function pollSoon() {
  events.dispatchEvent(new Event("stale"));
}
