// What an editor has asked of a list, and no reader would get.

import { call, hasPassed } from "../api.js";
import { forEachInTurn, titleOf } from "../articles/lookup.js";
import { fill, shortened } from "../dom.js";
import { entriesOf } from "../fields.js";

const EMBARGO = "it is under embargo until it is published";
const RULES = { expired: "it has expired", embargoed: EMBARGO, too_old: "it is older than the list allows" };
const MOST_CHECKED = 20;

/** Why each of these pins is not on the first page of one variant, by asking for that page. */
async function reasonsIn(draft, { name: variant, query }, pins, ask) {
  const page = (more) => ask("POST", "recommend", { body: { draft, variant, ...more } });
  const { k = 10, pins: obeys = true } = { ...draft.query, ...query };
  const shown = (await page()).items.map(({ id, source }) => source === "pinned" && id);
  const reason = async ({ article_id: id, position }) => {
    if (shown.includes(id)) return null;
    const { dropped, unknown_ids: unknown } = await page({ candidates: [id] });
    if (unknown.length) return "it has been deleted";
    if (obeys === false) return "that list ignores pins";
    if (position > k) return `that list ends at position ${k}`;
    if (dropped.length) return RULES[dropped[0].reason] ?? "the filters leave it out";
    return shown[position - 1] ? `another article is pinned at position ${position}` : null;
  };
  const reasons = [];
  for (const pin of pins) reasons.push(await reason(pin));
  return reasons;
}

/**
 * For each of the `pins` that some readers of the rail would miss, a `text`, and whether it `isNowhere`.
 * A pin that the rail lacks is tried as one of the site's, which yield to the rail's own.
 */
export async function unseenPins(name, rail, pins, ask = call) {
  const [own, tried] = [rail.pins ?? [], pins].map((list) => list.filter(({ until }) => !hasPassed(until)));
  const isFree = (pin) => !own.some((other) => other.position === pin.position || other.article_id === pin.article_id);
  const draft = { ...rail, pins: [...own, ...tried.filter(isFree)] };
  const variants = rail.variants?.length ? rail.variants.filter(({ share }) => share) : [{}];
  const byVariant = tried.length ? await Promise.all(variants.map((variant) => reasonsIn(draft, variant, tried, ask))) : [];
  return tried.flatMap(({ article_id: id }, index) => {
    const reasons = byVariant.map((all) => all[index]);
    const place = name ? `the rail “${name}”` : "a list with no rail";
    const say = (reason, where) => reason && `Readers will not see “${shortened(titleOf(id))}” pinned in ${where}: ${reason}.`;
    const inVariant = (reason, at) => say(reason, `the variant “${variants[at].name}” of ${place}`);
    const texts = new Set(reasons).size === 1 ? [say(reasons[0], place)] : reasons.map(inVariant);
    const isNowhere = reasons.every((reason) => reason && reason !== EMBARGO);
    return reasons.some(Boolean) ? [{ text: texts.filter(Boolean).join(" "), isNowhere }] : [];
  });
}

/** Says, under each list of tags or categories, which of them no article has. `seen` remembers answers. */
export function hintAtLabels(form, seen, ask) {
  return forEachInTurn(form.querySelectorAll("input[name$=tags], input[name$=categories]"), async (control) => {
    const [filter, noun] = control.name.endsWith("tags") ? ["tags", "tag"] : ["categories", "category"];
    const unused = [];
    for (const label of entriesOf(control.value).slice(0, MOST_CHECKED)) {
      const body = { [filter]: [label], ranker: "newest", k: 1, pins: false };
      if (!seen.has(noun + label)) seen.set(noun + label, (await ask("POST", "recommend", { body, unrecorded: true })).items.length);
      if (!seen.get(noun + label)) unused.push(`“${label}”`);
    }
    fill(control.parentElement.querySelector(".caution"), unused.length > 0 && `No live article has the ${noun} ${unused.join(" or ")}.`);
  });
}
