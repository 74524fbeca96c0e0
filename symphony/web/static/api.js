// Requests to the daemon, and the token that goes with them.

const TOKEN = "symphony.token";
const READ_WAIT_MS = 10_000;
const COMMAND_WAIT_MS = 120_000;

/** The daemon answered, and said no. */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** Takes a token, or a link that ends in one. */
export function keepToken(text) {
  const token = text.trim().match(/(?:^|#token=)([\w-]+)$/)?.[1];
  if (token) localStorage.setItem(TOKEN, token);
  return Boolean(token);
}

export function read(route, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return request(`${route}?${search}`, { signal: AbortSignal.timeout(READ_WAIT_MS) });
}

export function command(name, fields) {
  const options = { method: "POST", body: JSON.stringify(fields), signal: AbortSignal.timeout(COMMAND_WAIT_MS) };
  return request(name === "refresh" ? name : `-/${name}`, options);
}

async function request(route, options) {
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`/api/v1/${route}`, { ...options, headers });
  const body = await response.json();
  if (response.ok) return body;
  if (body.error.code === "token_unknown") {
    if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
    return request(route, options);
  }
  throw new Refusal(body.error);
}
