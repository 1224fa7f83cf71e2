// The two lines that put a public rail on a page.

import { h } from "../dom.js";
import { copyText } from "../requests.js";

/** A rail's name holds nothing that HTML would need escaped. */
export function snippet({ name }) {
  const script = new URL("widget.js", document.baseURI).href;
  const text = `<script type="module" async src="${script}"></script>\n<gateformer-rail rail="${name}"></gateformer-rail>`;
  const lines = h("pre", { tabindex: 0, "aria-label": "The snippet" }, text);
  return h(
    "div",
    { class: "snippet" },
    lines,
    h(
      "p",
      { class: "faint" },
      "It finds a page’s article by its address. The service needs ",
      h("code", {}, "GATEFORMER_TOKEN_SECRET"), ", and your site in ", h("code", {}, "--cors-origins"), ".",
    ),
    h("button", { type: "button", class: "button", onclick: ({ target }) => copyText(text, target, () => lines) }, "Copy the snippet"),
  );
}
