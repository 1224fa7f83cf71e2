// The service's API, the key that it is called with, and a record of what was asked of it.

import { dateOf, sentence } from "./dom.js";
import { plainly } from "./faults.js";
import { parsed } from "./json.js";

const STORED_AS = "gateformer-key";
const SLOW_MS = 3000;
const TIMEOUT_MS = 30_000;
/** The header `Date` has whole seconds, and a server renews it once a second. */
const DATE_LAG_MS = 2000;
const MOST_RECORDED = 200;

/** Newest first. */
export const requests = [];
/** The key, and the `name` and `role` that the service gave it. A service with no keys allows all. */
export const access = { key: "", name: "", role: "write" };
try {
  Object.assign(access, JSON.parse(sessionStorage.getItem(STORED_AS)));
} catch {
  // The browser forbids storage, so the key lasts only as long as the page.
}

const overdue = new Set();
let wasAdmitted = false;
let skew = 0;

/** By the service's clock, which a browser's may be ahead of. It is never later than that. */
export const now = () => new Date(Date.now() + skew);
export const hasPassed = (time) => Boolean(time) && dateOf(time) - now() <= DATE_LAG_MS;

export class Failure extends Error {
  /** Each of the `findings` has the path of a `field`, and a `message` to stand beside it. */
  constructor(message, { status = 422, findings = [], wait = 0, isLost = false } = {}) {
    super(message);
    // A request `isLost` if the service itself did not answer, and so may yet carry it out.
    Object.assign(this, { status, findings, wait, isLost, mayPass: isLost || status >= 500 || status === 429 });
  }

  static of(field, message) {
    return new Failure(message, { findings: [{ field, message }] });
  }
}

/** A key that the service refuses does not replace the one in use. No key always does. */
export async function useKey(key, ask) {
  const { name, role } = key ? await ask("GET", "me", { key }) : { name: "", role: "write" };
  if (role === "events") throw Failure.of("key", "This key only reports events.");
  const mayShowLess = key !== access.key && !(key && role === "write");
  Object.assign(access, { key, name, role });
  try {
    sessionStorage.setItem(STORED_AS, JSON.stringify(access));
  } catch {
    // As above.
  }
  startOver(mayShowLess);
}

function startOver(mayShowLess) {
  if (mayShowLess && wasAdmitted) {
    wasAdmitted = false;
    requests.length = 0;
    dispatchEvent(new Event("keylost"));
  }
  dispatchEvent(new Event("outdated"));
}

/** The answer, which always has `degraded`, and the record of its own `request`. */
export async function call(method, path, { body, headers, signal, asFile, unrecorded, key = access.key } = {}) {
  const request = {
    method,
    path,
    url: new URL(path, document.baseURI).href,
    body: body && JSON.stringify(body),
    headers: { ...(body && { "Content-Type": "application/json" }), ...headers },
    role: key && access.role,
  };
  if (key === access.key && !unrecorded) requests.unshift(request);
  requests.splice(MOST_RECORDED);

  const limit = AbortSignal.timeout(TIMEOUT_MS);
  const slow = setTimeout(() => noteOverdue(request, true), SLOW_MS);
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
    throw new Failure(`The service ${limit.aborted ? "took too long" : "cannot be reached"}.`, { status: null, isLost: true });
  } finally {
    clearTimeout(slow);
    noteOverdue(request, false);
  }
  Object.assign(request, { status: response.status, ms: performance.now() - began, etag: response.headers.get("ETag") });
  if (response.headers.has("Date")) skew = new Date(response.headers.get("Date")) - Date.now();
  if (key === access.key && response.ok) wasAdmitted = true;
  if (key === access.key && response.status === 401 && wasAdmitted) startOver(true);
  const answer = content instanceof Blob ? { file: content } : response.status === 204 ? {} : parsed(content);
  if (!response.ok || !answer) throw refusal(response, answer, key);
  const degraded = response.headers.get("X-Degraded")?.split(/,\s*/) ?? [];
  return { degraded, ...answer, request };
}

/** Null if there is no such thing. */
export const find = (path, ask = call) => ask("GET", path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

function noteOverdue(request, isOverdue) {
  overdue[isOverdue ? "add" : "delete"](request);
  const text = overdue.size ? "The service is slow to answer. Still waiting…" : "";
  for (const line of document.querySelectorAll(".waiting")) if (line.textContent !== text) line.textContent = text;
}

function refusal({ status, headers }, problem, key) {
  const wait = Number(headers.get("Retry-After")) || 0;
  const findings = (problem?.errors ?? []).map(plainly);
  const what = {
    401: key ? "The service does not accept this key." : "This service needs a key.",
    403: key && "Your key does not allow that.",
    412: "Others keep changing it.",
    413: "It is too large to send.",
    422: findings.map(({ message }) => message).join(" "),
    429: "The service is too busy.",
  };
  const message = what[status] || (problem?.detail ? sentence(problem.detail) : `The service answered ${status}.`);
  const isLost = !problem?.detail && !(status >= 400 && status < 500); // a proxy's page
  return new Failure(`${message}${wait ? ` Try again in ${wait} s.` : ""}`, { status, findings, wait, isLost });
}
