// The form that edits a rail. Its controls write straight into the draft.

import { pickArticle } from "../articles/picker.js";
import { h } from "../dom.js";
import { field, row } from "../fields.js";
import { queryFields, queryRow } from "./query.js";

export const WEIGHT_HINT = "1 is a firm nudge. Below 0 lowers.";
const MOST_NAMED = 3;

/** The articles whose titles the form shows. */
export const namedIn = ({ query, pins, variants, when }) => [
  ...pins.map(({ article_id: id }) => id),
  ...[query, ...[...variants, ...when].map((each) => each.query)]
    .flatMap(({ boosts }) => boosts ?? [])
    .flatMap(({ ids }) => ids?.slice(0, MOST_NAMED) ?? []),
];

/** Each returns the name of the control in which to go on. */
export function addPin({ pins }, id) {
  let position = 1;
  while (pins.some((pin) => pin.position === position)) position += 1;
  if (!pins.some((pin) => pin.article_id === id)) pins.push({ article_id: id, position });
  return `pins.${pins.findIndex((pin) => pin.article_id === id)}.position`;
}

export function addBoost(query, within, boost = {}) {
  query.boosts = [...(query.boosts ?? []), { ...boost, weight: 1 }];
  return `${within}boosts.${query.boosts.length - 1}.tags`;
}

function addVariant({ variants }) {
  const added = variants.length
    ? [{ name: "", query: {} }]
    : [{ name: "control", query: { ranker: "most_read" } }, { name: "feed", query: {} }];
  const first = variants.length;
  variants.push(...added);
  shareEqually(variants);
  return `variants.${first}.name`;
}

function addCase({ when }) {
  when.push({ current_tags: [], query: {} });
  return `when.${when.length - 1}.current_tags`;
}

function shareEqually(variants) {
  for (const variant of variants) variant.share = 1 / variants.length;
}

/** `titles` are by id, and null for an article that is gone. `redraw` may name a control to focus. */
export function railFields(draft, titles, redraw) {
  const titleOf = (id) => titles.get(id) ?? (titles.has(id) ? `${id} (not in the catalogue)` : id);
  const button = (label, key, act) =>
    h("button", { type: "button", class: "quiet", "data-key": key, onclick: act }, label);
  const adder = (label, key, add) => button(`+ ${label}`, `add ${key}`, () => redraw(add()));
  const entry = (name, label, remove, ...fields) =>
    h(
      "li",
      {},
      h(
        "fieldset",
        { name, class: "entry" },
        h("legend", { dir: "auto" }, label),
        h("button", { type: "button", class: "remove", "aria-label": `Remove ${label}`, onclick: () => redraw(void remove()) }, "×"),
        h("p", { class: "fault" }),
        fields,
      ),
    );

  function boosts(query, within) {
    const boost = (each, index) => {
      const name = `${within}boosts.${index}`;
      const part = (key, label, kind, more) => field(each, key, label, { kind, within: `${name}.`, ...more });
      const remove = () => {
        query.boosts.splice(index, 1);
        if (!query.boosts.length) delete query.boosts; // in a variant, an empty list would cancel the rail's
      };
      const named = {
        hint: each.ids?.slice(0, MOST_NAMED).map(titleOf).join("; "),
        oninput: ({ target }) => target.parentElement.querySelector("small")?.remove(), // the titles of other ids
      };
      return entry(
        name,
        `Boost ${index + 1}`,
        remove,
        row(part("tags", "Tags", "list"), part("categories", "Categories", "list"), part("ids", "Article ids", "list", named)),
        row(part("weight", "Weight", "number", { required: "", hint: WEIGHT_HINT }), part("until", "Until", "time")),
      );
    };
    return [h("ol", {}, query.boosts?.map(boost)), adder("Add a boost", `${within}boosts`, () => addBoost(query, within))];
  }

  function pin(each, index) {
    const within = `pins.${index}.`;
    return entry(
      `pins.${index}`,
      titleOf(each.article_id),
      () => draft.pins.splice(index, 1),
      row(
        field(each, "position", "Position", { kind: "number", within, required: "" }),
        field(each, "until", "Until", { kind: "time", within }),
      ),
    );
  }

  function variant(each, index) {
    const within = `variants.${index}.`;
    const own = `${within}query.`;
    const hasMore = Object.keys(each.query).some((key) => key !== "ranker");
    const remove = () => {
      draft.variants.splice(index, 1);
      shareEqually(draft.variants);
    };
    return entry(
      `variants.${index}`,
      index ? `Variant ${index + 1}` : "Variant 1, the baseline",
      remove,
      row(
        field(each, "name", "Name", { kind: "id", within, required: "" }),
        field(each, "share", "Share of readers, %", { kind: "percent", within, required: "" }),
        queryFields(each.query, own, "ranker"),
      ),
      more("Other differences from the rail", hasMore, queryRow(each.query, own, "list", "filters", "rare", "model"), boosts(each.query, own)),
    );
  }

  function specialCase(each, index) {
    const within = `when.${index}.`;
    const own = `${within}query.`;
    const hasMore = Object.keys(each.query).some((key) => key !== "ranker");
    return entry(
      `when.${index}`,
      `Special case ${index + 1}`,
      () => draft.when.splice(index, 1),
      row(
        field(each, "current_tags", "The open article has a tag of", { kind: "list", within, empty: [], required: "" }),
        queryFields(each.query, own, "ranker"),
      ),
      more("Other differences from the rail", hasMore, queryRow(each.query, own, "list", "filters", "rare"), boosts(each.query, own)),
    );
  }

  const choosePin = () =>
    pickArticle("Pin an article", ({ id, title }) => {
      titles.set(id, title);
      redraw(addPin(draft, id));
    });
  const isPublic = h("input", {
    type: "checkbox",
    name: "public",
    "data-key": "public",
    checked: draft.public ? "" : null,
    oninput: ({ target }) => (draft.public = target.checked),
  });
  return [
    group("query", "The list", null, queryRow(draft.query, "query.", "ranker", "list")),
    group(
      null,
      "Filters",
      "Put commas between entries, and double quotes around one that holds a comma.",
      queryRow(draft.query, "query.", "filters"),
      more("More settings", false, queryRow(draft.query, "query.", "rare", "model")),
    ),
    group("query.boosts", "Boosts", "A boost raises the articles that have any of its tags, categories or ids.", boosts(draft.query, "query.")),
    group("pins", "Pins", "A pin holds an article at a position, for readers who have not read it.", h("ol", {}, draft.pins.map(pin)), button("+ Pin an article", "add pins", choosePin)),
    group(
      "when",
      "Special cases",
      "Other settings under some articles, such as sensitive stories. The first that fits applies, and its lists replace the rail’s.",
      h("ol", {}, draft.when.map(specialCase)),
      adder("Add a special case", "when", () => addCase(draft)),
    ),
    group(
      "variants",
      "Variants",
      "Each reader gets one variant, and the results compare each with the first. Changing them starts a new test.",
      h("ol", {}, draft.variants.map(variant)),
      adder(draft.variants.length ? "Add a variant" : "Start a test", "variants", () => addVariant(draft)),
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

const group = (name, title, note, ...content) =>
  h("fieldset", { name, class: "group" }, h("legend", {}, h("h2", {}, title)), note && h("p", { class: "faint" }, note), h("p", { class: "fault" }), content);

const more = (title, isOpen, ...content) =>
  h("details", { open: isOpen ? "" : null }, h("summary", {}, title), h("div", {}, content));
