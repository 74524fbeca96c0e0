// What every page knows. A change is announced, and main.js draws it.

export const store = {
  status: null, // the latest body of /api/v1/state
  now: 0, // when the daemon made it, by the daemon's clock
  answeredAt: null,
  trouble: null, // why the last poll failed
  tokenTrouble: null, // why a token was not taken, or was given up
  page: null, // see main.js
  home: "#/", // the list that was open last
  search: "",
  choices: { tokens: "hours", timeline: "fit" },
  shown: {}, // how many rows of a list, where the user asked for more
  pending: new Set(), // commands under way
  toast: null,
  dismissedRestart: null,
};

/** `change` asks for a redraw, `stale` for a poll, and `revoked` that all that a token has read be dropped. */
export const events = new EventTarget();

export function update(changes = {}) {
  Object.assign(store, changes);
  events.dispatchEvent(new Event("change"));
}

export function pollSoon() {
  events.dispatchEvent(new Event("stale"));
}

/** What a person has typed and not yet sent. It outlasts its box, a visit to another page, and a reload. */
export const drafts = {
  get: (name) => JSON.parse(sessionStorage.getItem(`symphony.unsent.${name}`)),
  set: (name, value) => sessionStorage.setItem(`symphony.unsent.${name}`, JSON.stringify(value)),
};
