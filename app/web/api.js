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

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(path, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, {
    headers: { authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` },
    signal: AbortSignal.timeout(30_000),
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail ?? `The service answered ${response.status}.`);
}

export const get = async (path, query = {}) => (await call(path, query)).json();

export const pathOf = (experiment, route) => `experiments/${encodeURIComponent(experiment)}/${route}`;

export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await call(path, query)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
