// Choosing a rail, or making one, on the two pages that show one.

import { address, encoded, go } from "../address.js";
import { Failure, now } from "../api.js";
import { openForm } from "../dialog.js";
import { button, fill, h } from "../dom.js";
import { field } from "../fields.js";
import { pathOf } from "./stored.js";

const WEEK_MS = 7 * 86_400_000;
const NAME = {
  kind: "id",
  required: true,
  placeholder: "after-article",
  pattern: "\\s*[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}\\s*",
  title: "Use up to 64 letters, digits, dots, hyphens and underscores, and begin with a letter or a digit.",
};

/** For a week after a test has ended, it is still the one to look at. */
export function latestTest({ tests }) {
  const [current, last] = tests.toReversed();
  const hasJustEnded = current.variants.length < 2 && last?.variants.length > 1 && now() - new Date(current.started_at) < WEEK_MS;
  return hasJustEnded ? last : current;
}

/** The list of rails, with the `rail` that the address names, or else the first that has a test, or else the first. */
export async function loadRails(ask) {
  const wanted = address().get("rail") || undefined;
  const { rails } = await ask("GET", "rails");
  const rail = wanted ? rails.find(({ name }) => name === wanted) : (rails.find((each) => latestTest(each).variants.length > 1) ?? rails[0]);
  // From now on the address names it, or the end of a test could bring up another.
  if (rail && !wanted && address().has("page")) history.replaceState(null, "", `#${encoded([...address(), ["rail", rail.name]])}`);
  return { rails, wanted: wanted ?? rail?.name, rail };
}

export function showChooser(element, page, { rails, wanted }) {
  const link = ({ name }) =>
    h("a", { href: `#${encoded([["page", page], ["rail", name]])}`, "data-key": name, "aria-current": name === wanted || null }, name);
  fill(element, rails.map(link), button("+ New rail", newRail, { class: "quiet", "data-key": "+" }));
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
    subject: () => `the rail “${typed.name}”`,
    verb: "created",
    async act(write, closing) {
      await write(pathOf(typed.name), (latest, isRepeat) => {
        if (latest && !isRepeat) throw Failure.of("name", "A rail already has this name.");
        return !latest && { method: "PUT", body: {} };
      });
      if (!closing.aborted) go([["page", "rails"], ["rail", typed.name]]);
    },
  });
}
