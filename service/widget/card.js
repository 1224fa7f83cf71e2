// How a rail and its items look.

export const STYLE = `
:host { display: block; position: relative }
:host([hidden]), [hidden] { display: none !important }
[part=list] { display: grid; grid-auto-flow: column; gap: 1.25em; overflow: auto;
  grid-auto-columns: minmax(min(12.5em, 70%), 1fr); scrollbar-width: thin }
.fitted { position: absolute; inset: 0 }
[part=item] { position: relative; display: flex; flex-direction: column; gap: .3em }
[part=link] { color: inherit; text-decoration: none }
[part=image] { order: -1; width: 100%; height: 9em; object-fit: cover; background: #8882 }
.fitted [part=image] { height: 4em; flex-grow: 1; max-height: 14em }
[part=category], [part=reason] { font-size: .8em; line-height: 1.3; height: 1.3em }
[part=title], [part=category], [part=reason] { display: -webkit-box; overflow: hidden;
  -webkit-box-orient: vertical; -webkit-line-clamp: 1; overflow-wrap: anywhere }
[part=category] { margin-inline-end: 2.5em }
[part=reason] { -webkit-line-clamp: 2; height: 2.6em; unicode-bidi: plaintext }
[part=reason]::first-letter { text-transform: uppercase }
[part=title] { -webkit-line-clamp: 3; font-weight: bold; line-height: 1.25; height: 3.75em }
[part=link]::after { content: ""; position: absolute; inset: 0 }
[href]:hover { text-decoration: underline }
:focus-visible { outline: 0 }
a:focus-visible::after, button:focus-visible { outline: 2px solid; outline-offset: -2px }
[part=dismiss] { position: absolute; top: 0; inset-inline-end: 0; width: 28px; height: 28px;
  padding: 0; border: 4px solid #0000; border-radius: 50%; background: #0009 padding-box;
  color: #fff; font: inherit; line-height: 0; cursor: pointer }
`;

export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function webAddress(text) {
  const base = document.baseURI;
  const url = text && typeof text === "string" && URL.canParse(text, base) && new URL(text, base);
  return /^https?:$/.test(url?.protocol) ? url.href : "";
}

/** The nearest `lang`, through shadow roots too. One that is no tag is undetermined. */
export function languageOf(inner) {
  const [given, host] = [inner.closest("[lang]")?.lang, inner.getRootNode().host];
  try {
    if (given === undefined && host) return languageOf(host);
    return given ? new Intl.Locale(given.trim().replaceAll("_", "-")).baseName : undefined;
  } catch {
    return "und";
  }
}

export function plainCard() {
  return [
    element("img", { part: "image", alt: "", loading: "lazy" }),
    element("span", { part: "category" }),
    element("a", { part: "link" }, element("span", { part: "title" })),
    element("span", { part: "reason" }),
    element("button", { part: "dismiss", type: "button", "aria-label": "Not interested" }, "×"),
  ];
}

/** Whatever an article holds becomes text, or a checked address. */
export function fill(card, item, pictured, language) {
  const parts = (name) => card.querySelectorAll(`[part~=${name}]`);
  const [href, src] = [item.url, item.metadata.image].map(webAddress);
  for (const name of ["title", "category", "reason"]) {
    for (const part of parts(name)) part.textContent = item[name];
  }
  for (const part of parts("date")) {
    const date = item.published_at && new Date(item.published_at);
    part.textContent = date?.toLocaleDateString(language, { dateStyle: "medium" });
  }
  for (const part of parts("link")) href ? (part.href = href) : part.removeAttribute("href");
  for (const part of parts("image")) {
    // An empty frame keeps the item in line with those that have a picture.
    part.onerror = () => part.removeAttribute("src");
    if (src) part.src = src;
    if (!pictured) part.remove();
  }
  for (const part of parts("dismiss")) {
    part.setAttribute("aria-label", `${part.ariaLabel ?? part.textContent}: ${item.title}`);
  }
}
