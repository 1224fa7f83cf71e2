// What an element's attributes ask of the service.

const LABELS = ["tags", "categories", "exclude-tags", "exclude-categories"];
export const ATTRIBUTES = ["rail", "current", "exclude", "follow", ...LABELS];
/** For ids, in a request of at most 256 kB and 10,000 ids. */
const ROOM = 200_000;

/** It throws on JSON that is malformed, so that no rail is wider than its page meant. */
export function queryOf(rail) {
  const given = (name) => rail.getAttribute(name)?.trim() || undefined;
  const query = { rail: given("rail"), language: languageOf(rail) };
  for (const name of LABELS) query[name.replace("-", "_")] = given(name) && labels(given(name));
  return { ...query, follow: given("follow") && JSON.parse(given("follow")) };
}

const labels = (text) => (text[0] === "[" ? JSON.parse(text) : text.split(/\s*,\s*/).filter(Boolean));

/** The first of these ids that a request has room for. */
export function fitting(ids, room = ROOM) {
  return ids.filter((id) => (room -= id.length + 20) > 0);
}

/** The nearest `lang`, through shadow roots too. One that is no tag is undetermined. */
export function languageOf(inner) {
  const [given, host] = [inner.closest("[lang]")?.lang, inner.getRootNode().host];
  try {
    if (given === undefined && host) return languageOf(host);
    return given ? new Intl.Locale(given.trim().replaceAll("_", "-")).baseName : undefined;
  } catch {
    return "und";
  }
}
