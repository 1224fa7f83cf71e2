// The service's API, the key that it is called with, and a record of what was asked of it.

import { plainly } from "./faults.js";

const STORED_AS = "gateformer-access";
const TIMEOUT_MS = 30_000;
const MOST_RECORDED = 200;

/** Newest first. */
export const requests = [];

export class Failure extends Error {
  /** Each of the `findings` has the path of a `field`, and a `message` to stand beside it. */
  constructor(message, { status = null, findings = [], wait = 0 } = {}) {
    super(message);
    Object.assign(this, { status, findings, wait });
  }

  static of(field, message) {
    return new Failure(message, { status: 422, findings: [{ field, message }] });
  }

  /** With no answer from the service itself, a write may or may not have been made. */
  get isUncertain() {
    return !(this.status >= 400 && this.status < 500);
  }
}

let access = { key: "", role: null };
try {
  access = JSON.parse(sessionStorage.getItem(STORED_AS)) ?? access;
} catch {
  // The browser forbids storage, so the key lasts only as long as the page.
}

export const isReadOnly = () => access.role === "READ";

/**
 * A key that the service refuses does not replace the one in use. No key always does.
 * If the new one may show less, "keylost" tells every module to drop what it holds.
 */
export async function useKey(key, signal) {
  const role = key ? await roleOf(key, signal) : null;
  const lost = access.key && key !== access.key && role !== "WRITE";
  access = { key, role };
  try {
    sessionStorage.setItem(STORED_AS, JSON.stringify(access));
  } catch {
    // As above.
  }
  if (lost) {
    requests.length = 0;
    dispatchEvent(new Event("keylost"));
  }
  dispatchEvent(new Event("outdated"));
}

async function roleOf(key, signal) {
  await call("GET", "categories", { key, signal });
  try {
    await call("GET", "pins", { key, signal });
  } catch (error) {
    if (error.status === 403) return "READ";
    if (error.status !== 503) throw error; // only a key that was let in finds the store down
  }
  return "WRITE";
}

/** The answer, which always has `degraded`, and the record of its own `request`. */
export async function call(method, path, { body, signal, createOnly, asFile, unrecorded, key = access.key } = {}) {
  const request = {
    method,
    path,
    url: new URL(path, document.baseURI).href,
    body: body && JSON.stringify(body),
    headers: { ...(body && { "Content-Type": "application/json" }), ...(createOnly && { "If-None-Match": "*" }) },
    role: access.role,
  };
  if (key === access.key && !unrecorded) requests.unshift(request);
  requests.splice(MOST_RECORDED);

  const limit = AbortSignal.timeout(TIMEOUT_MS);
  const began = performance.now();
  let response, content;
  try {
    response = await fetch(request.url, {
      method,
      headers: { ...request.headers, ...(key && { Authorization: `Bearer ${key}` }) },
      body: request.body,
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, limit]) : limit,
    });
    content = await (asFile && response.ok ? response.blob() : response.text());
  } catch {
    signal?.throwIfAborted();
    throw new Failure(`The service ${limit.aborted ? "took too long" : "cannot be reached"}.`);
  }
  request.status = response.status;
  request.ms = performance.now() - began;
  request.date = new Date(response.headers.get("Date") ?? Date.now());
  const answer = content instanceof Blob ? { file: content } : response.status === 204 ? {} : parsed(content);
  if (!response.ok || !answer) throw refusal(response, answer, key);
  const degraded = response.headers.get("X-Degraded")?.split(/,\s*/) ?? [];
  return { degraded, ...answer, request };
}

/** For `catch`: null in place of a failure with this status. */
export const nullOn = (status) => (error) => (error.status === status ? null : Promise.reject(error));

/** Runs tasks of which only the newest counts: each aborts the last, whose outcome is dropped. */
export function newestOnly(task, done, failed) {
  let controller;
  return async (...given) => {
    controller?.abort();
    const own = (controller = new AbortController());
    const { signal } = own;
    addEventListener("keylost", () => own.abort(), { signal });
    let result;
    try {
      result = await task(signal, ...given);
    } catch (error) {
      if (!signal.aborted) failed(error, ...given);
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

function refusal({ status, headers }, problem, key) {
  const wait = Number(headers.get("Retry-After")) || 0;
  const detail = problem?.detail ? `: ${problem.detail}` : "";
  const findings = (problem?.errors ?? []).map(plainly);
  const what = {
    401: key ? "The service does not know this key." : "This service needs a key.",
    403: key && `This key is not enough${detail}.`,
    413: "This is too large to send.",
    422: findings.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join(" "),
    429: "The service is too busy.",
  };
  const message = what[status] || `The service answered ${status}${detail}.`;
  return new Failure(`${message}${wait ? ` Try again in ${wait} s.` : ""}`, { status, findings, wait });
}
