// Style sheets. A strict Content-Security-Policy would refuse a <style>.

function sheet(text) {
  const made = new CSSStyleSheet();
  made.replaceSync(text);
  return made;
}

/** Packing puts the text of rail.css here. */
export const STYLE = sheet(RAIL_CSS);
/** For a template, whose markup is in the page. Any rule of the site's outweighs it. */
export const PAGE_STYLE = sheet(":where(gateformer-rail [part~=image]){max-width:100%}");

export function adopt({ adoptedStyleSheets: sheets }, style) {
  if (!sheets.includes(style)) sheets.push(style);
}
