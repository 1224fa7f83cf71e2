// Saving over what someone else has saved. Only what both changed is put to the editor.

import { Failure } from "./api.js";
import { learnTitles } from "./articles/lookup.js";
import { openForm } from "./dialog.js";
import { h } from "./dom.js";
import { merged } from "./merge.js";
import { inWords, nameOf } from "./words.js";

const SIDES = { mine: "Yours", theirs: "Theirs" };
const UNCHOSEN = "Someone else changed it too. Save again to choose.";

/** A function that gives the editor's change from `base` to `mine`, laid over the latest version. */
export function merger(base, mine) {
  return async (theirs) => {
    const chosen = new Map();
    for (;;) {
      const open = [];
      const result = merged(base, mine, theirs, (clash) => {
        if (!chosen.has(`${clash.path}`)) open.push(clash);
        return clash[chosen.get(`${clash.path}`) ?? "mine"];
      });
      if (!open.length) {
        [base, mine] = [theirs, result]; // so that a further rival does not bring the same questions back
        return result;
      }
      await learnTitles([mine, theirs]);
      await choose(open, chosen);
    }
  };
}

/** Nothing is chosen beforehand, so no stray press can save. */
function choose(clashes, chosen) {
  const choice = (clash, index) => {
    const side = ([key, label]) =>
      h(
        "label",
        {},
        h("input", { type: "radio", name: `clash-${index}`, required: true, oninput: () => chosen.set(`${clash.path}`, key) }),
        h("b", {}, label),
        h("span", { dir: "auto" }, inWords(clash.path, clash[key])),
      );
    return h("fieldset", { class: "clash" }, h("legend", {}, nameOf(clash.path)), Object.entries(SIDES).map(side), h("p", { class: "fault" }));
  };
  return new Promise((resolve, reject) => {
    const element = openForm({
      title: "Someone else changed this too",
      note: "Choose what to keep. All other changes, yours and theirs, are kept.",
      fields: clashes.map(choice),
      action: "Save choices",
      act: async () => resolve(),
    });
    element.addEventListener("closed", () => reject(new Failure(UNCHOSEN)));
  });
}
