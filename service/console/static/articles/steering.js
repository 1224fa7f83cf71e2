// Pinning and boosting one article, from wherever it is listed.

import { Failure, hasPassed } from "../api.js";
import { openForm } from "../dialog.js";
import { moment, signed } from "../dom.js";
import { PASSED } from "../faults.js";
import { field, row } from "../fields.js";
import { WEIGHT_HINT } from "../rails/form.js";
import { change, settingsOf } from "../rails/stored.js";
import { unseenPins } from "../rails/unseen.js";
import { forEachInTurn, learnTitles, quoted, titleOf } from "./lookup.js";

const placeOf = (name) => (name ? `the rail “${name}”` : "every list");
const railChoice = ({ name }) => [name, `The rail “${name}”`];
const isFor = (id) => (boost) => boost.ids?.includes(id);

/** A boost that names other things too goes on for them. */
function withoutBoost(query, id) {
  const rest = (boost) => (isFor(id)(boost) ? { ...boost, ids: boost.ids.filter((other) => other !== id) } : boost);
  const namesSomething = ({ ids, tags, categories }) => ids?.length || tags?.length || categories?.length;
  return (query.boosts ?? []).map(rest).filter(namesSomething);
}

/** `edit` is given the latest settings of the chosen place, and returns what the editor should know. */
function steer(article, typed, choices, amount, edit, words) {
  openForm({
    ...words,
    fields: [field(typed, "rail", "Where", { kind: "choice", choices }), row(amount, field(typed, "until", "Until", { kind: "time" }))],
    subject: () => quoted(article),
    async act(write) {
      if (hasPassed(typed.until)) throw Failure.of("until", PASSED);
      let caveats;
      await change(write, typed.rail, async (settings) => (caveats = await edit(settings))).catch((error) => {
        // The service names a fault by its place in the whole list, and this form holds one entry.
        for (const finding of error.findings ?? []) finding.field = finding.field.split(".").at(-1);
        throw error;
      });
      return caveats;
    },
  });
}

/** It is tried in every list that it is meant for, and refused if no reader would see it. */
export function pinArticle(article, rails) {
  const typed = { position: 1 };
  async function edit(settings) {
    const pin = { article_id: article.id, position: typed.position, until: typed.until ?? null };
    const others = settings.pins.filter((other) => other.article_id !== article.id && !hasPassed(other.until));
    const holder = others.find(({ position }) => position === pin.position);
    await learnTitles(holder);
    if (holder) throw Failure.of("position", `“${titleOf(holder.article_id)}” is pinned there.`);
    settings.pins = [...others, pin].sort((a, b) => a.position - b.position);
    const lists = typed.rail ? [[typed.rail, settings]] : [...rails.map((rail) => [rail.name, settingsOf(rail)]), [null, {}]];
    const unseen = [];
    await forEachInTurn(lists, async ([name, rail]) => unseen.push(...(await unseenPins(name, rail, [pin]))));
    const reasons = unseen.map(({ text }) => text);
    if (unseen.filter(({ isNowhere }) => isNowhere).length === lists.length) throw new Failure(reasons.join(" "));
    return reasons;
  }
  const position = field(typed, "position", "Position", { kind: "number", required: true });
  steer(article, typed, [["", "Every list"], ...rails.map(railChoice)], position, edit, {
    title: "Pin the article",
    note: `${quoted(article)} is held at a position, for readers who have not read it.`,
    action: "Pin",
    verb: "pinned",
  });
}

export function boostArticle(article, rails) {
  const typed = { rail: rails[0].name, weight: 1 };
  function edit({ query, variants }) {
    // A variant's own list of boosts replaces its rail's.
    const apart = variants.filter((variant) => variant.query.boosts);
    if (apart.length && apart.length === variants.length) {
      throw Failure.of("rail", "Each of its variants has boosts of its own. Add this one there, under Rails.");
    }
    query.boosts = [...withoutBoost(query, article.id), { ids: [article.id], weight: typed.weight, until: typed.until }];
    return apart.map(({ name }) => `The variant “${name}” has boosts of its own, so this one does not reach it.`);
  }
  const weight = field(typed, "weight", "Weight", { kind: "number", required: true, hint: WEIGHT_HINT });
  steer(article, typed, rails.map(railChoice), weight, edit, {
    title: "Boost the article",
    note: `The weight is added to the score of ${quoted(article)}.`,
    action: "Boost",
    verb: "boosted",
  });
}

/** The pins and boosts that name the article, each as a `text`, and the `act` that removes it. */
export function pinsAndBoosts({ id }, sitePins, rails) {
  const entry = (what, { until }, name, edit) => ({
    text: `${what} in ${placeOf(name)}${until ? `, ${hasPassed(until) ? "ended" : "until"} ${moment(until)}` : ""}`,
    act: (write) => change(write, name, edit),
  });
  const unpin = (settings) => (settings.pins = settings.pins.filter((pin) => pin.article_id !== id));
  const unboost = ({ query }) => (query.boosts = withoutBoost(query, id));
  return [{ pins: sitePins }, ...rails].flatMap(({ name, pins, query }) => [
    ...pins.filter((pin) => pin.article_id === id).map((pin) => entry(`Pinned at ${pin.position}`, pin, name, unpin)),
    ...(query?.boosts ?? []).filter(isFor(id)).map((boost) => entry(`Boosted by ${signed(boost.weight)}`, boost, name, unboost)),
  ]);
}
