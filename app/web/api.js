// Calls to the analyst routes. The token lasts as long as the tab.

let token = null;
try {
  token = sessionStorage.getItem("banditd_token");
} catch {} // storage may be blocked

export const hasToken = () => Boolean(token);

export function setToken(value) {
  token = value.trim();
  try {
    sessionStorage.setItem("banditd_token", token);
  } catch {}
}

/** Why there is no answer. `status` is null if the service gave none at all. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

const PATIENCE = 30_000;

function unanswered() {
  throw new Refusal(null, "The service is not answering.");
}

async function call(path, query, signal) {
  const given = Object.entries(query).filter(([, value]) => value);
  const headers = { authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` };
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { headers, signal }).catch(unanswered);
  if (response.ok) return response;
  const { detail = `The service answered ${response.status}.` } = await response.json().catch(() => ({}));
  // A 503 goes on to tell a program to retry.
  throw new Refusal(response.status, response.status === 503 ? detail.replace(/;.*/, ".") : detail);
}

export const get = async (path, query = {}) => (await call(path, query, AbortSignal.timeout(PATIENCE))).json().catch(unanswered);

export const pathOf = (experiment, route) => `experiments/${encodeURIComponent(experiment)}/${route}`;

/** It has no time limit, since millions of units take long. */
export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await call(path, query)).blob().catch(unanswered));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
