// The service's public API, and a record of what was asked of it.

const KEY = "gateformer-key";
const TIMEOUT_MS = 30_000;
const MOST_RECORDED = 200;

/** Newest first. */
export const requests = [];

export class Failure extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }
}

let key = "";
try {
  key = sessionStorage.getItem(KEY) ?? "";
} catch {
  // The browser forbids storage, so the key lasts only as long as the page.
}

/** A key that the service refuses does not replace the one in use. No key always does. */
export async function useKey(value) {
  const former = key;
  key = value.trim();
  try {
    if (key) await call("GET", "categories");
  } catch (error) {
    key = former;
    throw error;
  }
  try {
    sessionStorage.setItem(KEY, key);
  } catch {
    // As above.
  }
}

/** The answer, which always has `degraded`, and the record of its own `request`. */
export async function call(method, path, { body, signal } = {}) {
  const needs = method === "PUT" || body?.user_id || body?.events ? "WRITE" : "READ";
  const request = {
    method,
    path,
    url: new URL(path, document.baseURI).href,
    body: body && JSON.stringify(body),
    keyVariable: key && `GATEFORMER_${needs}_KEY`,
  };
  requests.unshift(request);
  requests.splice(MOST_RECORDED);

  const headers = {};
  if (body) headers["Content-Type"] = "application/json";
  if (key) headers.Authorization = `Bearer ${key}`;
  const limit = AbortSignal.timeout(TIMEOUT_MS);
  const began = performance.now();
  let response, text;
  try {
    response = await fetch(request.url, {
      method,
      headers,
      body: request.body,
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, limit]) : limit,
    });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Failure(`The service ${limit.aborted ? "took too long" : "cannot be reached"}.`);
  }
  request.status = response.status;
  request.ms = performance.now() - began;
  request.date = new Date(response.headers.get("Date") ?? Date.now());
  const answer = parsed(text);
  if (!response.ok || !answer) throw refusal(response, answer);
  const degraded = response.headers.get("X-Degraded")?.split(/,\s*/) ?? [];
  return { degraded, ...answer, request };
}

/** Runs tasks of which only the newest counts: each aborts the last, whose outcome is dropped. */
export function newestOnly(task, done, failed) {
  let controller;
  return async (...given) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    let result;
    try {
      result = await task(signal, ...given);
    } catch (error) {
      if (!signal.aborted) failed(error);
      return;
    }
    if (!signal.aborted) done(result);
  };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null; // a proxy's page
  }
}

function refusal({ status, headers }, problem) {
  const wait = Number(headers.get("Retry-After"));
  const detail = problem?.detail ? `: ${problem.detail}` : "";
  const what = {
    401: key ? "The service does not know this key" : "This service needs a key",
    403: `This key is not enough${detail}`,
    429: "The service is too busy",
  };
  const message = what[status] ?? `The service answered ${status}${detail}`;
  return new Failure(`${message}.${wait ? ` Try again in ${wait} s.` : ""}`, status);
}
