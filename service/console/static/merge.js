// Comparing and merging versions of a rail, the pins or an article, part by part.

import { areSame, isObject } from "./json.js";

/** What tells an entry of each list from the others. */
const NAMED_BY = {
  pins: (pin) => pin.article_id,
  boosts: ({ ids = [], tags = [], categories = [] }) => [...ids, ...tags, ...categories].join(", "),
  variants: ({ name }) => name,
  when: ({ current_tags: tags }) => tags.join(", "),
};
const ORDERED = ["variants", "when"];

/** Each version as a map of its parts, or null if they can only be taken whole. */
function split(path, versions) {
  if (versions.every(isObject)) return versions.map((version) => new Map(Object.entries(version)));
  const nameOf = path[0] !== "metadata" && NAMED_BY[path.at(-1)];
  const lists = versions.map((version) => version ?? []);
  if (!nameOf || !lists.every(Array.isArray)) return null;
  const names = lists.map((list) => list.map(nameOf));
  if (names.some((own) => new Set(own).size < own.length)) return null;
  if (ORDERED.includes(path.at(-1)) && names.some((own) => !areSame(own, names[0]))) return null;
  return lists.map((list) => new Map(list.map((entry) => [nameOf(entry), entry])));
}

const keysOf = (maps) => [...new Set(maps.flatMap((map) => [...map.keys()]))];

export function differences(before, after, path = []) {
  if (areSame(before, after)) return [];
  const parts = split(path, [before, after]) ?? [];
  const found = keysOf(parts).flatMap((key) => differences(...parts.map((map) => map.get(key)), [...path, key]));
  return found.length ? found : [{ path, before, after }];
}

/** Both sides' changes to `base`. Where they clash, `settle` is given the `path`, `mine` and `theirs`. */
export function merged(base, mine, theirs, settle, path = []) {
  if (areSame(mine, base)) return theirs;
  if (areSame(theirs, base) || areSame(theirs, mine)) return mine;
  const parts = split(path, [base, mine, theirs]);
  if (!parts) return settle({ path, mine, theirs });
  const entries = keysOf(parts.toReversed())
    .map((key) => [key, merged(...parts.map((map) => map.get(key)), settle, [...path, key])])
    .filter(([, value]) => value !== undefined);
  if (isObject(mine)) return Object.fromEntries(entries);
  const list = entries.map(([, entry]) => entry);
  const sharesPlace = (pin) => list.some((other) => other !== pin && other.position && other.position === pin.position);
  const favouring = (side) => list.filter((pin) => !sharesPlace(pin) || side.some((own) => areSame(own, pin)));
  return list.some(sharesPlace) ? settle({ path, mine: favouring(mine), theirs: favouring(theirs) }) : list;
}
