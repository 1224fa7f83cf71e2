// What an editor can do to one article, behind the button that stands beside it.

import { closeDialog, openDialog } from "../dialog.js";
import { button, fill, h } from "../dom.js";
import { newestOnly } from "../loading.js";
import { inWords, labelOf } from "../words.js";
import { submit } from "../writing.js";
import { findArticle, pathOf } from "./lookup.js";
import { deleteArticle, editArticle, expireArticle, stillThere } from "./publish.js";
import { boostArticle, pinArticle, pinsAndBoosts } from "./steering.js";

const TOOLS = { Pin: pinArticle, Boost: boostArticle, Edit: editArticle, Expire: expireArticle, Delete: deleteArticle };
const MANAGE = { class: "manage", "data-needs": "editor", "aria-haspopup": "dialog", title: "Pin, boost, edit, expire or delete" };

export const toolsButton = ({ id, title }) =>
  button("⋯", () => showTools(id, title), { ...MANAGE, "data-key": `manage ${id}`, "aria-label": `Manage ${title}` });

function showTools(id, title) {
  const [list, buttons] = [h("ul", { class: "holds" }), h("p", { class: "actions" })];
  const element = openDialog(title, [h("p", {}, "Id ", h("code", {}, id)), list, buttons]);
  const form = element.querySelector("form");

  function entry(text, label, name, writing) {
    const remove = async () => {
      if (!(await submit(form, writing))) return;
      dispatchEvent(new Event("outdated"));
      load();
    };
    return h("li", {}, h("span", {}, text), button(label, remove, { class: "quiet", "aria-label": `${label}: ${name}` }));
  }

  /** A field that editors hold against the article's source. */
  function held([name, { value, source }]) {
    const shown = (each) => h("bdi", {}, inWords([name], each));
    const text = [`${labelOf(name)}, as edited: `, shown(value), h("br", {}), "From the source: ", shown(source)];
    const act = (write) => write(pathOf(id), () => ({ method: "DELETE", to: `${pathOf(id, "edits")}?field=${name}` }));
    return entry(text, "Give back", labelOf(name), { subject: () => `the field “${labelOf(name)}”`, verb: "given back", act });
  }

  const load = newestOnly(
    async (ask) => Promise.all([findArticle(id, ask).then(stillThere), ...["pins", "rails", pathOf(id, "edits")].map((path) => ask("GET", path))]),
    ([article, { pins }, { rails }, { fields }]) => {
      const tool = ([label, open]) => {
        const lack = open === boostArticle && !rails.length && "A boost belongs to a rail, and there is none yet.";
        const next = () => {
          closeDialog(element);
          open(article, rails);
        };
        return button(label, next, { class: "button", disabled: Boolean(lack), title: lack });
      };
      const steered = ({ text, act }) => entry(text, "Remove", text, { subject: () => `“${text}”`, verb: "removed", act });
      fill(list, Object.entries(fields).map(held), pinsAndBoosts(article, pins, rails).map(steered));
      fill(buttons, Object.entries(TOOLS).map(tool));
      buttons.firstChild.focus();
    },
    (error) => fill(form.querySelector(".outcome"), error.message),
  );
  load();
}
