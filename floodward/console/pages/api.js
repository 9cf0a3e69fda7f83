// The controller's HTTP API. docs/api.md describes it.

const PATIENCE_MS = 8000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function hasToken() {
  return Boolean(sessionStorage.getItem("token"));
}

/** Takes a token, or a link that ends in one. It lasts as long as the tab: tomorrow the port may be another's. */
export function keepToken(text) {
  sessionStorage.setItem("token", encodeURI(text.trim().replace(/^.*#token=/, "")));
}

export function takeTokenFromAddress() {
  if (location.hash.startsWith("#token=")) {
    keepToken(location.hash);
    history.replaceState(null, "", location.pathname);
  }
}

async function request(method, path) {
  const response = await fetch(`api/v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem("token")}` },
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Refusal(0, "The controller is unreachable.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error ?? `The server answered with status ${response.status}.`);
}

export const get = async (path) => (await request("GET", path)).json();
export const post = async (path) => (await request("POST", path)).json();

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
  return { message: `Downloaded ${name}.` };
}
