// Pinning and boosting one article, from wherever it is listed.

import { call, Failure } from "../api.js";
import { openForm } from "../dialog.js";
import { h, moment, signed } from "../dom.js";
import { field, row } from "../fields.js";
import { WEIGHT_HINT } from "../rails/form.js";
import { changeRail } from "../rails/stored.js";
import { quoted } from "./publish.js";

const isOver = ({ until }) => until && new Date(until) <= Date.now();
const isFor = (id) => (boost) => boost.ids?.includes(id);
const railChoice = ({ name }) => [name, `The rail “${name}”`];

/** Those of a rail, or with no name the site's own. `edit` maps the latest pins to the new ones. */
async function changePins(name, edit) {
  if (name) return changeRail(name, (rail) => (rail.pins = edit(rail.pins)));
  const { pins } = await call("GET", "pins");
  await call("PUT", "pins", { body: { pins: edit(pins) } });
}

/** A boost that names other things too goes on for them. */
function withoutBoost(query, id) {
  const rest = (boost) => (isFor(id)(boost) ? { ...boost, ids: boost.ids.filter((other) => other !== id) } : boost);
  const namesSomething = ({ ids, tags, categories }) => ids?.length || tags?.length || categories?.length;
  return (query.boosts ?? []).map(rest).filter(namesSomething);
}

/** The service names a fault by its place in the whole list, and these forms hold one entry. */
function byLastName(error) {
  for (const finding of error.findings ?? []) finding.field = finding.field.split(".").at(-1);
  throw error;
}

export function pinArticle(article, rails) {
  const typed = { position: 1 };
  openForm({
    title: "Pin the article",
    note: `${quoted(article)} is held at a position, for readers who have not read it.`,
    fields: [
      field(typed, "rail", "Where", { kind: "choice", choices: [["", "Every list"], ...rails.map(railChoice)] }),
      row(field(typed, "position", "Position", { kind: "number", required: "" }), field(typed, "until", "Until", { kind: "time" })),
    ],
    action: "Pin",
    subject: () => quoted(article),
    verb: "pinned",
    act() {
      const { rail, ...pin } = typed;
      if (isOver(pin)) throw Failure.of("until", "This time has passed.");
      return changePins(rail, (pins) => {
        const others = pins.filter((other) => other.article_id !== article.id && !isOver(other));
        const holder = others.find(({ position }) => position === pin.position);
        if (holder) throw Failure.of("position", `The article “${holder.article_id}” is pinned there.`);
        return [...others, { article_id: article.id, ...pin }];
      }).catch(byLastName);
    },
  });
}

/** A variant's own list of boosts replaces its rail's. */
function boostChoice(rail) {
  const [name, label] = railChoice(rail);
  const apart = rail.variants.filter(({ query }) => query.boosts).map((variant) => `“${variant.name}”`);
  return [name, apart.length ? `${label}, but not in ${apart.join(" or ")}` : label];
}

export function boostArticle(article, rails) {
  const typed = { rail: rails[0].name, weight: 1 };
  openForm({
    title: "Boost the article",
    note: `The weight is added to the score of ${quoted(article)}.`,
    fields: [
      field(typed, "rail", "Where", { kind: "choice", choices: rails.map(boostChoice) }),
      row(
        field(typed, "weight", "Weight", { kind: "number", required: "", hint: WEIGHT_HINT }),
        field(typed, "until", "Until", { kind: "time" }),
      ),
    ],
    action: "Boost",
    subject: () => quoted(article),
    verb: "boosted",
    act() {
      const { rail, ...boost } = typed;
      if (isOver(boost)) throw Failure.of("until", "This time has passed.");
      const edit = ({ query }) => (query.boosts = [...withoutBoost(query, article.id), { ids: [article.id], ...boost }]);
      return changeRail(rail, edit).catch(byLastName);
    },
  });
}

/** The pins and boosts that name the article, each with a button that calls `remove` with the write. */
export function pinsAndBoosts({ id }, sitePins, rails, remove) {
  const entry = (what, { until }, name, write) => {
    const text = `${what} in ${name ? `the rail “${name}”` : "every list"}${until ? `, until ${moment(until)}` : ""}`;
    const button = { class: "quiet", "aria-label": `Remove: ${text}`, onclick: () => remove(write) };
    return h("li", {}, h("span", {}, text), h("button", button, "Remove"));
  };
  const unpinned = (pins) => pins.filter((pin) => pin.article_id !== id);
  const unboost = ({ query }) => (query.boosts = withoutBoost(query, id));
  return [{ pins: sitePins }, ...rails].flatMap(({ name, pins, query }) => [
    ...pins
      .filter((pin) => pin.article_id === id)
      .map((pin) => entry(`Pinned at ${pin.position}`, pin, name, () => changePins(name, unpinned))),
    ...(query?.boosts ?? [])
      .filter(isFor(id))
      .map((boost) => entry(`Boosted by ${signed(boost.weight)}`, boost, name, () => changeRail(name, unboost))),
  ]);
}
