// Requests to the daemon, and the token that goes with them.

import { events, store } from "./store.js";

const TOKEN = "symphony.token";
const READ_WAIT_MS = 10_000;
const LONG_WAIT_MS = 120_000;
const SLOW_ROUTES = ["-/diff", "-/source"]; // they run git
let offered = null;
let hadToken = false;

/** The daemon answered, and said no. */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** Takes a token, or a link that ends in one. It replaces the stored one only once the daemon has accepted it. */
export function offerToken(text) {
  offered = text.trim().match(/(?:^|#token=)([\w-]+)$/)?.[1];
  store.tokenTrouble = offered ? null : "That is neither a token nor a link that ends in one.";
}

export async function tryOfferedToken() {
  const token = offered;
  if (!token) return;
  const { status } = await send("state", { signal: AbortSignal.timeout(READ_WAIT_MS) }, token);
  if (status !== 401) localStorage.setItem(TOKEN, token);
  else store.tokenTrouble = "That token was refused: it is unknown here, or has been revoked.";
  if (offered === token) offered = null;
}

/** Another tab may be the one that found the token revoked, so this looks at the storage that they share. */
export function noticeRevocation() {
  const isRevoked = hadToken && !hasToken();
  hadToken = hasToken();
  if (isRevoked) {
    store.tokenTrouble = "This page's token has been revoked.";
    events.dispatchEvent(new Event("revoked"));
  }
  return isRevoked;
}

export async function read(route, query = {}) {
  return (await get(route, query, SLOW_ROUTES.includes(route) ? LONG_WAIT_MS : READ_WAIT_MS)).json();
}

export async function readFile(route, query) {
  return (await get(route, query, LONG_WAIT_MS)).blob();
}

export async function command(name, fields) {
  const options = { method: "POST", body: JSON.stringify(fields), signal: AbortSignal.timeout(LONG_WAIT_MS) };
  return (await request(name === "refresh" ? name : `-/${name}`, options)).json();
}

function get(route, query, waitMs) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return request(`${route}?${search}`, { signal: AbortSignal.timeout(waitMs) });
}

function send(route, options, token) {
  return fetch(`/api/v1/${route}`, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
}

async function request(route, options) {
  const token = localStorage.getItem(TOKEN);
  const response = await send(route, options, token);
  if (response.ok) return response;
  const { error } = await response.json();
  if (error.code !== "token_unknown") throw new Refusal(error);
  if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
  return request(route, options);
}
