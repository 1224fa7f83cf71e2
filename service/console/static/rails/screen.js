// The page that edits a rail. A draft lasts until it is saved or discarded, whatever is visited.

import { go } from "../address.js";
import { call, Failure, newestOnly, nullOn } from "../api.js";
import { findArticle, forEachInTurn } from "../articles/lookup.js";
import { openForm } from "../dialog.js";
import { announce, byId, fill, h, shortened } from "../dom.js";
import { findingsIn, showFaults } from "../faults.js";
import { holdFocus } from "../focus.js";
import { showDegraded, showFailure, showOutcome } from "../notices.js";
import { absence, loadRails, showChooser } from "./chooser.js";
import { addBoost, addPin, namedIn, railFields } from "./form.js";
import { wirePreview } from "./preview.js";
import { snippet } from "./snippet.js";
import { areSame, pathOf, settingsOf, startsTest } from "./stored.js";

const form = byId("rail");
/** By name: the rail as it was `saved`, and its `draft`. */
const edits = new Map();
const titles = new Map();
let shown = null;

const isChanged = ({ saved, draft }) => !areSame(settingsOf(saved), draft);
const preview = wirePreview(form, tools);

export const load = newestOnly(
  async (signal) => {
    const answer = await loadRails(signal);
    const fetchTitle = async (id) => titles.set(id, (await findArticle(id, signal))?.title ?? null);
    const named = [...new Set(answer.rail ? namedIn(answer.rail) : [])];
    await forEachInTurn(named, (id) => fetchTitle(id).catch(() => titles.delete(id)));
    return answer;
  },
  (answer) => {
    const { rail } = answer;
    showDegraded("rails", [answer]);
    showChooser(byId("rails-chooser"), "rails", answer);
    const kept = edits.get(rail?.name);
    if (rail && !(kept && isChanged(kept))) edits.set(rail.name, { saved: rail, draft: settingsOf(rail) });
    shown = edits.get(rail?.name);
    fill(byId("rail-name"), rail?.name ?? absence(answer));
    draw();
  },
  (error) => showFailure("rails", error, load),
);

export const follow = load;

export function forget() {
  edits.clear();
  titles.clear();
  shown = null;
  fill(byId("rails-chooser"));
  fill(byId("rail-name"), "Rails");
  draw();
}

/** `focused` names the control in which the editor goes on. */
function draw(focused) {
  const restoreFocus = holdFocus(byId("rails-page"));
  byId("rail-editor").hidden = !shown;
  showFaults(form);
  fill(byId("rail-fields"), shown && railFields(shown.draft, titles, draw));
  fill(byId("rail-snippet"), shown?.saved.public && snippet(shown.saved));
  if (shown) showState();
  restoreFocus();
  if (focused) form.elements[focused].focus();
  preview(shown);
}

function showState() {
  const [changed, restarts] = [isChanged(shown), startsTest(shown)];
  const [state, action] = !restarts
    ? [changed ? "Not saved yet." : "Saved.", "Save"]
    : shown.draft.variants.length > 1
      ? ["Saving starts a new test, which counts from zero. The results so far are kept.", "Save and start a new test"]
      : ["Saving leaves no variants to compare. The results so far are kept.", "Save and end the test"];
  if (byId("rail-state").textContent !== state) byId("rail-state").textContent = state;
  byId("rail-save").textContent = action;
  byId("rail-discard").hidden = byId("preview-unsaved").hidden = !changed;
  form.classList.toggle("changed", changed);
}

function tools({ id, title }) {
  const tool = (label, has, add) => {
    const onclick = () => {
      titles.set(id, title);
      const [what, isNew] = [`a ${label.toLowerCase()} for “${shortened(title)}”`, !has(shown.draft)];
      if (isNew) add(shown.draft);
      draw();
      announce(isNew ? `Added ${what}. It is not saved yet.` : `This rail already has ${what}.`);
    };
    return h("button", { class: "quiet", "data-key": `${label} ${id}`, "aria-label": `${label} ${title}`, onclick }, label);
  };
  return [
    tool("Pin", ({ pins }) => pins.some((pin) => pin.article_id === id), (draft) => addPin(draft, id)),
    tool("Boost", ({ query }) => query.boosts?.some(({ ids }) => ids?.includes(id)), ({ query }) => addBoost(query, "query.", { ids: [id] })),
  ];
}

async function save(edit) {
  const { name } = edit.saved;
  const body = structuredClone(edit.draft);
  const latest = await call("GET", pathOf(name)).catch(nullOn(404));
  if (!latest && !edit.isGone) {
    edit.isGone = true;
    throw Failure.of("", "This rail was deleted elsewhere since you opened it. Save again to make it anew.");
  }
  if (latest && ![settingsOf(edit.saved), body].some((known) => areSame(known, settingsOf(latest)))) {
    edit.saved = latest;
    throw Failure.of("", "This rail was changed elsewhere since you opened it. Save again to replace that change, or discard yours to see it.");
  }
  edit.saved = await call("PUT", pathOf(name), { body });
  edit.isGone = false;
  if (areSame(body, edit.draft)) edit.draft = settingsOf(edit.saved); // unless typing went on
  announce(`The rail “${name}” was saved.`);
}

form.addEventListener("input", showState);
// Not on "submit", or Enter in any field would put a half-made change before readers.
byId("rail-save").addEventListener("click", async () => {
  if (form.ariaBusy === "true") return;
  const empty = showFaults(form, { findings: findingsIn(form) });
  if (empty) return empty.focus();
  const edit = shown;
  form.ariaBusy = "true";
  try {
    await save(edit);
    if (edit === shown) draw();
  } catch (error) {
    if (edit === shown && form.checkVisibility()) {
      showState();
      const place = showFaults(form, error);
      place?.focus();
      form.querySelector(".fault:not(:empty)").scrollIntoView({ block: "center" });
      if (place) announce("The rail was not saved. See the marked fields.");
    } else showOutcome(edit, `The rail “${edit.saved.name}” may not have been saved. ${error.message}`);
  } finally {
    form.ariaBusy = "false";
  }
});
byId("rail-discard").addEventListener("click", () => {
  shown.draft = settingsOf(shown.saved);
  byId("rail-save").focus();
  draw();
});
byId("rail-delete").addEventListener("click", () => {
  const { name } = shown.saved;
  openForm({
    title: "Delete the rail?",
    note: `Pages that ask for “${name}” get no list, and all its results are removed. This cannot be undone.`,
    action: "Delete",
    danger: true,
    subject: () => `The rail “${name}”`,
    verb: "deleted",
    async act(closing) {
      await call("DELETE", pathOf(name)).catch(nullOn(404));
      edits.delete(name);
      if (!closing.aborted) go([["page", "rails"]], { undoable: false });
    },
  });
});
addEventListener("beforeunload", (event) => {
  if ([...edits.values()].some(isChanged)) event.preventDefault();
});
