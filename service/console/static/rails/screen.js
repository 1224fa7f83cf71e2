// The page that edits a rail. A draft lasts until it is saved or discarded, whatever is visited.

import { go } from "../address.js";
import { Failure } from "../api.js";
import { learnTitles, listCategories } from "../articles/lookup.js";
import { merger } from "../conflict.js";
import { openForm } from "../dialog.js";
import { button, byId, fill, h, warnings } from "../dom.js";
import { PASSED, showFaults } from "../faults.js";
import { holdFocus } from "../focus.js";
import { areSame, copyOf } from "../json.js";
import { loader } from "../loading.js";
import { copyText } from "../requests.js";
import { isBusy, submit } from "../writing.js";
import { absence, loadRails, showChooser } from "./chooser.js";
import { passedEnds, railFields } from "./form.js";
import { preview } from "./preview.js";
import { pathOf, settingsOf, startsTest } from "./stored.js";
import { unseenPins } from "./unseen.js";

const form = byId("rail");
/** By name: the rail as it was `saved`, its `draft`, and whether it `isGone` from the service. */
const edits = new Map();
let shown = null;
let categories = [];

const isChanged = ({ saved, draft }) => !areSame(settingsOf(saved), draft);

/** The draft of the rail that is `discarded` goes only once the stored one is here to take its place. */
export const load = loader(
  "The rails",
  ["rails-page"],
  async (ask, discarded) => {
    const [found, names] = await Promise.all([loadRails(ask), listCategories(ask)]);
    await learnTitles([found.rail, edits.get(found.wanted)?.draft], ask);
    return { ...found, names, discarded };
  },
  ({ names, discarded, ...found }) => {
    const { rail, wanted: name } = found;
    for (const [key, edit] of edits) if (key === discarded || !(isChanged(edit) || isBusy(form))) edits.delete(key);
    if (rail && !edits.has(name)) edits.set(name, { saved: rail, draft: settingsOf(rail) });
    if (shown !== edits.get(name)) fill(form.querySelector(".outcome"));
    [shown, categories] = [edits.get(name), names];
    if (shown) shown.isGone = !rail;
    showChooser(byId("rails-chooser"), "rails", found);
    fill(byId("rail-name"), shown ? name : absence(found));
    draw();
  },
);

/** `focused` names the control in which the editor goes on. */
function draw(focused) {
  const restoreFocus = holdFocus(byId("rails-page"));
  showFaults(form);
  fill(byId("rail-fields"), shown && [warnings(shown.saved.warnings), railFields(shown.draft, draw), shown.saved.public && snippet(shown.saved)]);
  if (shown) showState();
  restoreFocus();
  if (focused) form.elements[focused].focus();
  preview(shown, categories, draw);
}

function showState() {
  const changed = isChanged(shown);
  const [state, action] = !startsTest(shown)
    ? [changed ? "Not saved yet." : "No unsaved changes.", "Save"]
    : shown.draft.variants.length > 1
      ? ["Saving starts a new test, which counts from zero. The results so far are kept.", "Save and start a new test"]
      : ["Saving leaves no variants to compare. The results so far are kept.", "Save and end the test"];
  if (byId("rail-state").textContent !== state) byId("rail-state").textContent = state;
  byId("rail-save").textContent = action;
  byId("rail-discard").hidden = byId("preview-unsaved").hidden = !changed;
  form.classList.toggle("changed", changed);
}

/** The two lines that put a public rail on a page. Its name holds nothing that HTML would need escaped. */
function snippet({ name }) {
  const script = new URL("widget.js", document.baseURI).href;
  const text = `<script type="module" async src="${script}"></script>\n<gateformer-rail rail="${name}"></gateformer-rail>`;
  const lines = h("pre", { tabindex: 0, "aria-label": "The snippet" }, text);
  const needs = ["The service needs ", h("code", {}, "GATEFORMER_TOKEN_SECRET"), ", and your site in ", h("code", {}, "--cors-origins"), "."];
  const copier = button("Copy the snippet", ({ target }) => copyText(text, target, () => lines), { class: "button" });
  return h("div", { class: "snippet" }, lines, h("p", { class: "faint" }, "It finds a page’s article by its address. ", needs), copier);
}

async function save(edit, write) {
  const { saved, draft } = edit;
  const findings = passedEnds(edit);
  if (findings.length) throw new Failure(PASSED, { findings });
  const merge = merger(settingsOf(saved), copyOf(draft));
  const stored = await write(pathOf(saved.name), async (latest) => {
    const theirs = latest ? settingsOf(latest) : undefined;
    const body = await merge(theirs);
    body?.pins.sort((a, b) => a.position - b.position); // as the service keeps them
    return !areSame(body, theirs) && { method: "PUT", body };
  });
  if (!stored) return void load(saved.name);
  Object.assign(edit, { saved: stored, draft: settingsOf(stored), isGone: false });
  await learnTitles(edit.draft);
  const unchecked = () => [{ text: "Whether readers see its pins could not be checked." }];
  const unseen = await unseenPins(saved.name, edit.draft, edit.draft.pins).catch(unchecked);
  return [...stored.warnings, ...unseen.map(({ text }) => text)];
}

form.addEventListener("input", showState);
// Not on "submit", or Enter in any field would put a half-made change before readers.
byId("rail-save").addEventListener("click", async () => {
  const edit = shown;
  const isShown = () => edit === shown && form.checkVisibility();
  const isSaved = await submit(form, { subject: () => `the rail “${edit.saved.name}”`, verb: "saved", act: (write) => save(edit, write), isShown });
  if (isSaved && edit === shown) draw();
});
byId("rail-discard").addEventListener("click", () => {
  byId("rail-save").focus();
  load(shown.saved.name);
});
byId("rail-delete").addEventListener("click", () => {
  const { name } = shown.saved;
  openForm({
    title: "Delete the rail?",
    note: `Pages that ask for “${name}” get no list, and all its results are removed for good.`,
    action: "Delete",
    danger: true,
    subject: () => `the rail “${name}”`,
    verb: "deleted",
    async act(write, closing) {
      await write(pathOf(name), (latest) => latest && { method: "DELETE" });
      edits.delete(name);
      if (!closing.aborted) go([["page", "rails"]], { undoable: false });
    },
  });
});
addEventListener("beforeunload", (event) => [...edits.values()].some(isChanged) && event.preventDefault());
