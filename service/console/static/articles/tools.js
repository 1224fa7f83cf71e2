// What an editor can do to one article, behind the button that stands beside it.

import { call, Failure, newestOnly } from "../api.js";
import { closer, dialog, open } from "../dialog.js";
import { announce, fill, h } from "../dom.js";
import { findEdits, heldFields } from "./edits.js";
import { findArticle } from "./lookup.js";
import { boostArticle, pinArticle, pinsAndBoosts } from "./pins_and_boosts.js";
import { deleteArticle, editArticle, expireArticle } from "./publish.js";

export const toolsButton = ({ id, title }) =>
  h(
    "button",
    {
      class: "manage",
      "data-key": `manage ${id}`,
      "aria-label": `Manage ${title}`,
      "aria-haspopup": "dialog",
      title: "Pin, boost, edit, expire or delete",
      onclick: () => showTools(id, title),
    },
    "⋯",
  );

function showTools(id, title) {
  const [list, buttons] = [h("ul", { class: "pins-and-boosts" }), h("span", { class: "actions" })];
  const fault = h("p", { class: "fault", role: "alert" });
  const close = closer("Close");
  const element = dialog(title, h("p", {}, "Id ", h("code", {}, id)), list, fault, h("footer", {}, buttons, close));

  async function remove(write) {
    close.focus();
    try {
      await write();
    } catch (error) {
      return element.open ? fill(fault, error.message) : announce(error.message);
    }
    dispatchEvent(new Event("outdated"));
    load();
  }

  const load = newestOnly(
    async (signal) => {
      const asked = [findArticle(id, signal), call("GET", "pins", { signal }), call("GET", "rails", { signal })];
      const [article, { pins }, { rails }, edits] = await Promise.all([...asked, findEdits(id, signal)]);
      if (!article) throw new Failure("This article has been deleted.");
      return { article, pins, rails, edits };
    },
    ({ article, pins, rails, edits }) => {
      const button = (label, next, disabled) => {
        const onclick = () => {
          // Only once the focus is back in the list, which may have been drawn again meanwhile.
          element.addEventListener("close", () => next(article, rails));
          element.close();
        };
        return h("button", { onclick, disabled: disabled ? "" : null, title: disabled || null }, label);
      };
      fill(fault);
      fill(list, heldFields(article, edits, remove), pinsAndBoosts(article, pins, rails, remove));
      fill(
        buttons,
        button("Pin", pinArticle),
        button("Boost", boostArticle, !rails.length && "A boost belongs to a rail, and there is none yet."),
        button("Edit", editArticle),
        button("Expire", expireArticle),
        button("Delete", deleteArticle),
      );
      buttons.firstChild.focus();
    },
    (error) => fill(fault, error.message),
  );
  open(element);
  load();
}
