// The markup of one item.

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

/** Few sites will have given it a word in their own language. */
export function undoButton(rail, title, language = "en") {
  const label = rail.getAttribute("undo") ?? (/^en\b/.test(language) ? "Undo" : "↩");
  return element("button", { part: "undo", type: "button", "aria-label": `${label}: ${title}` }, label);
}
