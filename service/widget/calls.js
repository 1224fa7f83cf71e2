// Calls to the service's public routes.

export const ROUTES = new URL("public/", import.meta.url);
export const PATIENCE_MS = 4000;
/** How long events may take to reach the service. */
export const FLIGHT_MS = 30_000;

export const warn = (error) => console.warn(`GateFormer: ${error.message}`);

// A text body needs no preflight. `keepalive` outlives the page, so no link waits for it.
export function post(route, body, signal = AbortSignal.timeout(PATIENCE_MS)) {
  const keepalive = route !== "recommend";
  return call(route, { method: "POST", body: JSON.stringify(body), keepalive, signal });
}

/** A passer-by's page, which a CDN may hold. */
export function getShared({ rail, current, language }, signal) {
  const given = Object.entries({ current, language }).filter(([, value]) => value);
  return call(`rails/${rail}?${new URLSearchParams(given)}`, { signal });
}

async function call(route, options) {
  const response = await fetch(ROUTES + route, { ...options, credentials: "omit" });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const { status } = response;
  throw Object.assign(new Error(`${route} answered ${status}: ${answer?.detail}`), { status });
}

export function unlessRefused(error) {
  if (error.status !== 401) throw error;
}
