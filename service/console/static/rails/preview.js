// A rail as any reader would get it, with the changes that are not yet saved.

import { access, Failure } from "../api.js";
import { card, rankedList } from "../articles/card.js";
import { findArticle, known, quoted } from "../articles/lookup.js";
import { sampleHistory } from "../articles/sample.js";
import { markIfSimulated } from "../demo.js";
import { announce, badge, button, byId, count, delayed, fill, h, warnings } from "../dom.js";
import { findingsIn, showFaults } from "../faults.js";
import { field, row } from "../fields.js";
import { loader } from "../loading.js";
import { isBusy } from "../writing.js";
import { addBoost, addPin, passedEnds } from "./form.js";
import { startsTest } from "./stored.js";
import { hintAtLabels, unseenPins } from "./unseen.js";

const MOST_SAMPLES = 12;

const [form, options] = [byId("rail"), byId("preview-options")];
let asked = {};
/** The rail's `draft` beside what was `saved`, the site's `categories`, and how to `redraw` the form. */
let edit, categories, redraw;
const usedLabels = new Map();

export function preview(...given) {
  [edit, categories, redraw] = given;
  usedLabels.clear();
  if (edit) showOptions();
  refresh();
}

const refresh = loader("The preview", ["preview-panel"], fetchPreview, show, ({ findings }) => {
  const isOption = ({ field: name }) => name in asked;
  showFaults(options, findings.filter(isOption));
  showFaults(form, findings.filter((finding) => !isOption(finding)));
});

async function fetchPreview(ask) {
  if (!edit) return null;
  const findings = findingsIn(form);
  if (findings.length) throw new Failure("", { findings });
  const [{ draft, saved }, { index, sample, user_id, current }] = [edit, asked];
  // Readers are split anew for each test, so only one that is under way can tell a reader's variant.
  const canTell = user_id && !index && draft.variants.length && !startsTest(edit) && !edit.isGone;
  const own = canTell && (await ask("POST", "recommend", { body: { rail: saved.name, user_id, k: 1 } })).variant;
  const variant = draft.variants[index] ?? draft.variants.find(({ name }) => name === own) ?? draft.variants[0];
  const history = sample ? await sampleHistory(JSON.parse(sample), ask) : [];
  const answer = await ask("POST", "explain", { body: { draft, variant: variant?.name, history, user_id, current } });
  const open = answer.current && draft.when.length && (await findArticle(answer.current, ask));
  const tags = open ? open.tags.map((tag) => tag.toLowerCase()) : [];
  await hintAtLabels(form, usedLabels, ask);
  const unseen = await unseenPins(saved.name, draft, draft.pins, ask);
  return { answer, unseen, variant, tags, isOwn: variant?.name === own };
}

function show(found) {
  if (!found) return;
  const { answer, unseen, variant, isOwn } = found;
  const entry = (item) => {
    const boost = item.terms.boost ? badge(item.terms.boost > 0 ? "boosted" : "lowered", "plain") : null;
    const badges = [item.source === "pinned" && badge("pinned"), boost];
    const tools = h("p", { class: "tools" }, tool("Pin", item, found), tool("Boost", item, found));
    return card(item, badges, item.title, h("p", { class: "reason", dir: "auto" }, item.reason), tools);
  };
  showFaults(options);
  showFaults(form, passedEnds(edit)); // or a late answer would wipe the reason why Save refused
  markIfSimulated(answer.items);
  const list = rankedList(answer.items.map(entry), "No article passes all of this rail’s filters.");
  fill(byId("preview"), warnings(unseen.map(({ text }) => text)), list);
  fill(byId("preview-note"), variant && `This ${isOwn ? "reader is in" : "is"} the variant “${variant.name}”. `, whose(answer));
}

function whose({ history, unknown_ids: unknown }) {
  if (unknown.includes(asked.current)) return `No article has the id “${asked.current}”.`;
  if (asked.user_id && !history.length) return "This reader has no stored click, so they get what a new reader gets.";
  return history.length > 0 && `From ${count(history.length, "article")} read.`;
}

/** Each tool's place in the draft, whether that has the article already, and how to add it. */
const TOOLS = {
  Pin: (draft, id) => ["the rail", draft.pins.some((pin) => pin.article_id === id), () => addPin(draft, id)],
  /** It joins the list that is in force here, since a special case's or a variant's replaces the rail's. */
  Boost(draft, id, { variant, tags }) {
    const special = draft.when.find((each) => each.current_tags.some((tag) => tags.includes(tag.toLowerCase())));
    const own = draft.variants.find(({ name }) => name === variant?.name);
    const nearer = [[special, "this special case"], [own, `the variant “${own?.name}”`]];
    const [{ query }, place] = nearer.find(([each]) => each?.query.boosts) ?? [draft, "the rail"];
    return [place, query.boosts?.some(({ ids }) => ids?.includes(id)), () => addBoost(query, "", { ids: [id] })];
  },
};

/** It acts on the draft that the form has when it is pressed, which may be newer than the list. */
function tool(label, item, found) {
  const press = () => {
    if (isBusy(form)) return announce("The rail is still being saved.");
    const [where, isThere, add] = TOOLS[label](edit.draft, item.id, found);
    const what = `a ${label.toLowerCase()} for ${quoted(item)}`;
    if (isThere) return announce(`There is already ${what} in ${where}.`);
    if (!known.get(item.id)) known.set(item.id, item); // so that the form names it by its title
    add();
    redraw();
    announce(`Added ${what} to ${where}. It is not saved yet.`);
  };
  const names = { "data-key": `${label} ${item.id}`, "aria-label": `${label} ${item.title}` };
  return button(label, press, { class: "quiet", ...names });
}

function showOptions() {
  const variants = edit.draft.variants.map(({ name }, index) => [index, name || `Variant ${index + 1}`]);
  if (!(asked.index < variants.length)) delete asked.index;
  const fans = categories.slice(0, MOST_SAMPLES).map((name) => [JSON.stringify([name]), `Reads ${name}`]);
  const seesReaders = access.role === "write";
  fill(
    options,
    row(
      field(asked, "sample", "Sample reader", { kind: "choice", choices: [["", "New reader"], ["[]", "Reads all"], ...fans] }),
      seesReaders && field(asked, "user_id", "Real reader", { kind: "id", placeholder: "a reader’s id" }),
      field(asked, "current", "While reading", { kind: "id", placeholder: "an article’s id" }),
      variants.length > 0 && field(asked, "index", "Variant", { kind: "choice", choices: [["", seesReaders ? "Their own" : "The first"], ...variants] }),
    ),
    h("p", { class: "fault general", role: "alert" }),
  );
}

options.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", showOptions); // a variant may have been renamed
const refreshSoon = delayed(refresh);
for (const each of [form, options]) each.addEventListener("input", refreshSoon);
addEventListener("keylost", () => ([asked, edit] = [{}, null]));
