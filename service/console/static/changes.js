// The page that says who changed what, and undoes it.

import { encoded } from "./address.js";
import { access, Failure } from "./api.js";
import { learnTitles, quoted } from "./articles/lookup.js";
import { openForm } from "./dialog.js";
import { button, byId, fill, h, moment } from "./dom.js";
import { loader } from "./loading.js";
import { differences, merged } from "./merge.js";
import { table } from "./table.js";
import { inWords, labelOf, nameOf } from "./words.js";

const PAGE = 20;

export const load = loader(
  "The changes",
  ["changes-page"],
  async (ask, earlier = [], cursor = null) => {
    const page = await ask("GET", `changes?${encoded([["limit", PAGE], ["cursor", cursor]])}`);
    await learnTitles(page.changes, ask);
    return { changes: [...earlier, ...page.changes], next: page.next_cursor };
  },
  ({ changes, next }) =>
    fill(
      byId("changes"),
      changes.length ? h("ol", {}, changes.map(entry)) : h("p", { class: "empty" }, "Nothing has been changed yet."),
      next && button("Earlier changes", () => load(changes, next), { class: "more" }),
    ),
);

function subjectOf({ what, before, after }) {
  const [, kind, name] = what.match(/^(\w+)\/?(.*)/s);
  return { rails: `the rail “${name}”`, pins: "the site’s pins", articles: `the article ${quoted({ title: name, ...before, ...after })}` }[kind];
}

function details({ what, before, after, held_before: heldBefore, held_after: heldAfter }) {
  if (what !== "pins" && !(before && after)) return null;
  const held = (edits) => ({ held: Object.keys(edits?.fields ?? {}).map((name) => labelOf(name)) });
  const found = differences(before ?? { pins: [] }, after ?? { pins: [] });
  const cells = ({ path, ...values }) => [nameOf(path), ...Object.values(values).map((value) => h("bdi", {}, inWords(path, value)))];
  const rows = (found.length ? found : differences(held(heldBefore), held(heldAfter))).map(cells);
  return rows.length > 0 && h("div", { class: "differences" }, table("What changed", ["What", "Before", "After"], rows, true));
}

function entry(change) {
  const verb = change.what === "pins" || (change.before && change.after) ? "changed" : change.after ? "added" : "deleted";
  const text = `${change.by === "write key" ? "The write key" : change.by} ${verb} ${subjectOf(change)}`;
  const undoing = button("Undo", () => undo(change, text), { class: "button", "data-key": change.id, "aria-label": `Undo: ${text}` });
  return h("li", {}, h("header", {}, h("h2", {}, text), h("time", { class: "faint" }, moment(change.at)), undoing), details(change));
}

function undo(change, text) {
  const losesResults = change.what.startsWith("rails/") && !change.before;
  let newest;
  function plan({ changes }) {
    newest ??= changes[0];
    // An undoing is itself a change, by which one that got no answer is found.
    const isDone = changes.some(({ id, by }) => id > newest.id && by === (access.name || "write key"));
    return !isDone && { method: "POST", to: `changes/${change.id}/undo` };
  }
  function inEditorsWords(error) {
    const again = [];
    if (error.status === 409 && newest?.after) merged(change.after, change.before, newest.after, ({ path }) => void again.push(nameOf(path)));
    throw again.length ? new Failure(`This has been changed again since: ${again.join(", ")}.`) : error;
  }
  openForm({
    title: "Undo the change?",
    note: `${text}. ${losesResults ? "Undoing that deletes the rail, with all its results." : "Only what that altered is put back."}`,
    fields: details(change),
    action: "Undo",
    danger: losesResults,
    subject: () => "the change",
    verb: "undone",
    act: (write) => write(`changes?${encoded([["limit", PAGE], ["what", change.what]])}`, plan).catch(inEditorsWords),
  });
}
