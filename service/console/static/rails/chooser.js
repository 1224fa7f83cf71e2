// Choosing a rail, or making one, on the two pages that show one.

import { address, encoded, go } from "../address.js";
import { call, Failure, nullOn } from "../api.js";
import { openForm } from "../dialog.js";
import { fill, h } from "../dom.js";
import { field } from "../fields.js";
import { pathOf } from "./stored.js";

const NAME = {
  kind: "id",
  required: "",
  placeholder: "after-article",
  pattern: "\\s*[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}\\s*",
  title: "Use up to 64 letters, digits, dots, hyphens and underscores, and begin with a letter or a digit.",
};

/** The list of rails, with the `rail` that the address names, or else the first that has a test, or else the first. */
export async function loadRails(signal) {
  const wanted = address().get("rail");
  const answer = await call("GET", "rails", { signal });
  const { rails } = answer;
  const rail = wanted ? rails.find(({ name }) => name === wanted) : (rails.find(({ variants }) => variants.length > 1) ?? rails[0]);
  return { ...answer, wanted, rail };
}

export function showChooser(element, page, { rails, rail }) {
  const link = ({ name }) =>
    h(
      "a",
      { href: `#${encoded([["page", page], ["rail", name]])}`, "data-key": name, "aria-current": name === rail?.name ? "true" : null },
      name,
    );
  fill(element, rails.map(link), h("button", { class: "quiet", "data-key": "+", onclick: newRail }, "+ New rail"));
}

/** The page's heading when there is no rail to show. */
export const absence = ({ wanted }) => (wanted ? `No rail is named “${wanted}”.` : "There are no rails yet.");

function newRail() {
  const typed = {};
  openForm({
    title: "New rail",
    note: "A rail is a named place on your site, such as the list under an article. Your pages ask for it by this name.",
    fields: field(typed, "name", "Name", NAME),
    action: "Create",
    subject: () => `The rail “${typed.name}”`,
    verb: "created",
    async act(closing) {
      const made = await call("PUT", pathOf(typed.name), { body: {}, createOnly: true }).catch(nullOn(412));
      if (!made) throw Failure.of("name", "A rail already has this name.");
      if (!closing.aborted) go([["page", "rails"], ["rail", typed.name]]);
    },
  });
}
