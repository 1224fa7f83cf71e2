// Calls to the service's public routes.

export const ROUTES = new URL("public/", import.meta.url);
export const PATIENCE_MS = 4000;
/** How long events may take to reach the service. */
export const FLIGHT_MS = 30_000;

export const warn = (error) => console.warn(`GateFormer: ${error.message ?? error}`);

// A text body needs no preflight. `keepalive` outlives the page, so no link waits for it.
export function post(route, fields, signal = AbortSignal.timeout(PATIENCE_MS)) {
  const [body, keepalive] = [JSON.stringify(fields), route !== "recommend"];
  // Firefox before 133 lacks it. A beacon outlives the page too, but never says how it fared.
  if (route === "events" && !("keepalive" in Request.prototype)) navigator.sendBeacon(ROUTES + route, body);
  return call(route, { method: "POST", body, keepalive, signal });
}

/** A passer-by's page, which a CDN may hold. */
export function getShared({ rail, ...query }, signal) {
  const given = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return call(`rails/${rail}?${new URLSearchParams(given)}`, { signal });
}

async function call(route, options) {
  const response = await fetch(ROUTES + route, { ...options, credentials: "omit" });
  const answer = await response.json().catch(() => null);
  const { ok, status } = response;
  if (ok && (answer || status === 204)) return answer;
  throw Object.assign(Error(`${route} answered ${status}: ${JSON.stringify(answer?.detail)}`), { status });
}

export function unlessRefused(error) {
  if (error.status !== 401) throw error;
}

/** Whether the same call may succeed later. A 200 that fails is from a network's own sign-in page. */
export const mayPass = ({ status }) => status === 429 || !(status >= 400 && status < 500);

/** The wait doubles up to a minute or so, and differs between browsers. */
export function retryLater(work, failures) {
  return setTimeout(work, (2 + Math.random()) * 500 * 2 ** Math.min(failures, 6));
}
