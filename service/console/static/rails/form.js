// The form that edits a rail. Its controls write straight into the draft.

import { hasPassed } from "../api.js";
import { MOST_NAMED, titleOf } from "../articles/lookup.js";
import { pickArticle } from "../articles/picker.js";
import { badge, button, h } from "../dom.js";
import { PASSED } from "../faults.js";
import { field, row } from "../fields.js";
import { MEASURES } from "../words.js";
import { queryFields } from "./query.js";

export const WEIGHT_HINT = "1 is a firm nudge. Below 0 lowers.";

/** Each returns the name of the control in which to go on. */
export function addPin({ pins }, id) {
  let position = 1;
  while (pins.some((pin) => pin.position === position)) position += 1;
  if (!pins.some((pin) => pin.article_id === id)) pins.push({ article_id: id, position, until: null });
  return `pins.${pins.findIndex((pin) => pin.article_id === id)}.position`;
}

export function addBoost(query, within, boost = {}) {
  query.boosts = [...(query.boosts ?? []), { ...boost, weight: 1 }];
  return `${within}boosts.${query.boosts.length - 1}.tags`;
}

function addVariant({ variants }) {
  const first = variants.length;
  if (first) variants.push({ name: "", query: {} });
  else variants.push({ name: "control", query: { ranker: "most_read" } }, { name: "feed", query: {} });
  shareEqually(variants);
  return `variants.${first}.name`;
}

const addCase = ({ when }) => `when.${when.push({ current_tags: [], query: {} }) - 1}.current_tags`;

function shareEqually(variants) {
  for (const variant of variants) variant.share = 1 / variants.length;
}

/** Every pin and boost, as the name of its control "Until" and that time. */
function endsOf({ pins, query, variants, when }) {
  const inner = (list, name) => list.map((each, index) => [`${name}.${index}.query.boosts`, each.query.boosts]);
  const lists = [["pins", pins], ["query.boosts", query.boosts], ...inner(variants, "variants"), ...inner(when, "when")];
  return lists.flatMap(([name, list]) => (list ?? []).map(({ until }, index) => [`${name}.${index}.until`, until]));
}

/** A finding for each end that the editor has given, and that has passed. */
export function passedEnds({ saved, draft }) {
  const isNew = (until) => !endsOf(saved).some(([, before]) => before === until);
  const passed = endsOf(draft).filter(([, until]) => hasPassed(until) && isNew(until));
  return passed.map(([name]) => ({ field: name, message: PASSED }));
}

/** `redraw` may name a control to focus. */
export function railFields(draft, redraw) {
  const adder = (label, key, act) => button(`+ ${label}`, act, { class: "quiet", "data-key": `add ${key}` });

  /** `describe` gives an entry's label and its fields, and `removed` tidies up after one. */
  function entries(list, name, describe, removed) {
    const entry = (each, index) => {
      const within = `${name}.${index}.`;
      const part = (key, label, kind, options) => field(each, key, label, { kind, within, ...options });
      const [label, ...fields] = describe(each, part, index, within);
      const remove = () => {
        list.splice(index, 1);
        removed?.();
        redraw();
      };
      const legend = h("legend", { dir: "auto" }, label, " ", hasPassed(each.until) && badge("ended", "plain"));
      const remover = button("×", remove, { class: "remove", "aria-label": `Remove ${label}` });
      return h("li", {}, h("fieldset", { name: `${name}.${index}`, class: "entry" }, legend, remover, h("p", { class: "fault" }), fields));
    };
    return h("ol", {}, list?.map(entry));
  }

  function boosts(query, within) {
    const boost = ({ ids }, part, index) => {
      const named = {
        hint: ids?.slice(0, MOST_NAMED).map(titleOf).join("; "),
        oninput: ({ target }) => target.parentElement.querySelector("small")?.remove(), // the titles of other ids
      };
      return [
        `Boost ${index + 1}`,
        row(part("tags", "Tags", "list"), part("categories", "Categories", "list"), part("ids", "Article ids", "list", named)),
        row(part("weight", "Weight", "number", { required: true, hint: WEIGHT_HINT }), part("until", "Until", "time")),
      ];
    };
    const removed = () => query.boosts.length || delete query.boosts; // in a variant, an empty list would cancel the rail's
    return [entries(query.boosts, `${within}boosts`, boost, removed), adder("Add a boost", within, () => redraw(addBoost(query, within)))];
  }

  /** A variant's or a special case's own settings, after the `first` fields. */
  function overrides({ query }, within, first, ...groups) {
    const own = `${within}query.`;
    const hasMore = Object.keys(query).some((key) => key !== "ranker");
    const rest = row(queryFields(query, own, "list", "filters", "rare", ...groups));
    return [row(first, queryFields(query, own, "ranker")), more("Other differences from the rail", hasMore, rest, boosts(query, own))];
  }

  const pin = ({ article_id: id }, part) => [
    titleOf(id),
    row(part("position", "Position", "number", { required: true }), part("until", "Until", "time", { empty: null })),
  ];
  const variant = (each, part, index, within) => [
    index ? `Variant ${index + 1}` : "Variant 1, the control",
    overrides(each, within, [part("name", "Name", "id", { required: true }), part("share", "Share of readers, %", "percent", { required: true })], "model"),
  ];
  const specialCase = (each, part, index, within) => [
    `Special case ${index + 1}`,
    overrides(each, within, part("current_tags", "The open article has a tag of", "list", { empty: [], required: true })),
  ];
  const settings = (...groups) => row(queryFields(draft.query, "query.", ...groups));
  const isPublic = h("input", { type: "checkbox", "data-key": "public", checked: draft.public, oninput: ({ target }) => (draft.public = target.checked) });
  return [
    group("query", "The list", null, settings("ranker", "list"), measureFields(draft)),
    group(
      null,
      "Filters",
      "Put commas between entries, and double quotes around one that holds a comma.",
      settings("filters"),
      more("More settings", false, settings("rare", "model")),
    ),
    group("query.boosts", "Boosts", "A boost raises the articles that have any of its tags, categories or ids.", boosts(draft.query, "query.")),
    group(
      "pins",
      "Pins",
      "A pin holds an article at a position, for readers who have not read it.",
      entries(draft.pins, "pins", pin),
      adder("Pin an article", "pins", () => pickArticle("Pin an article", ({ id }) => redraw(addPin(draft, id)))),
    ),
    group(
      "when",
      "Special cases",
      "Other settings under some articles, such as sensitive stories. The first that fits applies, and its lists replace the rail’s.",
      entries(draft.when, "when", specialCase),
      adder("Add a special case", "when", () => redraw(addCase(draft))),
    ),
    group(
      "variants",
      "Variants",
      "Each reader gets one variant, and the results compare each with the first. Changing them starts a new test.",
      entries(draft.variants, "variants", variant, () => shareEqually(draft.variants)),
      adder(draft.variants.length ? "Add a variant" : "Start a test", "variants", () => redraw(addVariant(draft))),
    ),
    group(
      null,
      "On your pages",
      null,
      h("label", { class: "check" }, isPublic, "Public: a browser may ask for this rail with no key"),
      row(field(draft, "metadata", "Metadata that browsers may see", { kind: "list", empty: [], hint: "Keys of an article’s metadata. The widget shows “image”." })),
    ),
  ];
}

function measureFields(draft) {
  const [, kind, goal] = draft.measure.match(/^(\w+):?(.*)/s);
  const typed = { measure: kind, goal };
  const hint = "It decides a test. With reading time, the feed ranks for that too.";
  const choice = field(typed, "measure", "Measure of success", { kind: "choice", choices: [...Object.entries(MEASURES), ["goal", "A goal"]], hint });
  const name = field(typed, "goal", "The goal’s name", { kind: "id", placeholder: "subscribe" });
  const update = () => {
    const isGoal = typed.measure === "goal";
    [name.hidden, name.querySelector("input").required] = [!isGoal, isGoal];
    draft.measure = isGoal ? `goal:${typed.goal ?? ""}` : typed.measure;
  };
  update();
  return h("div", { class: "fields", oninput: update }, choice, name);
}

const group = (name, title, note, ...content) =>
  h("fieldset", { name, class: "group" }, h("legend", {}, h("h2", {}, title)), note && h("p", { class: "faint" }, note), h("p", { class: "fault" }), content);

const more = (title, isOpen, ...content) => h("details", { open: isOpen }, h("summary", {}, title), h("div", {}, content));
