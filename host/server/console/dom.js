// Building the page. Strings only ever become text nodes, so keys, values and log lines cannot become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | ((event: Event) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  show(element, ...children);
  return element;
}

/**
 * An element. An attribute whose value is a function listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} [attributes] @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Element} parent @param {Child[]} children */
export function show(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
}

/** As `show`, but it leaves equal children in place, and with them what the user has selected.
 * @param {Element} parent @param {Child[]} children */
export function update(parent, ...children) {
  const next = h("div", {}, ...children).childNodes;
  const shown = [...parent.childNodes];
  if (next.length !== shown.length) show(parent, ...next);
  else for (const [at, child] of [...next].entries()) if (!child.isEqualNode(shown[at])) replace(shown[at], child);
}

/** What the user has scrolled stays so. @param {ChildNode} old @param {ChildNode} successor */
function replace(old, successor) {
  /** @param {ChildNode} node */
  const lists = (node) => (node instanceof Element ? [...node.querySelectorAll(".scrolls, pre")] : []);
  const places = lists(old).map((list) => ({ top: list.scrollTop, left: list.scrollLeft }));
  old.replaceWith(successor);
  for (const [at, list] of lists(successor).entries()) list.scrollTo(places.at(at));
}

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), ...children);

/** @param {string} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** @param {string} text @param {string} [tone] */
export const badge = (text, tone = text) => h("span", { class: `badge ${tone}` }, text);

/** Text from outside, whose characters cannot reorder what is around it. @param {string} text */
export const verbatim = (text) => h("bdi", { class: "verbatim" }, text);

/**
 * @param {string[]} heading Columns of figures start with `#`.
 * @param {Child[][]} rows
 * @param {string} ifEmpty
 */
export function table(heading, rows, ifEmpty) {
  if (rows.length === 0) return empty(ifEmpty);
  /** @param {"th" | "td"} tag @param {Child[]} cells */
  const row = (tag, cells) =>
    h("tr", {}, ...cells.map((cell, at) => h(tag, { class: heading[at].startsWith("#") && "figure" }, cell)));
  const head = h(
    "thead",
    {},
    row(
      "th",
      heading.map((name) => name.replace("#", "")),
    ),
  );
  return h("div", { class: "scrolls" }, h("table", {}, head, h("tbody", {}, ...rows.map((cells) => row("td", cells)))));
}

/** @param {[string, string][]} figures Each label and its value. */
export const tiles = (figures) =>
  h("dl", { class: "tiles" }, ...figures.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * A page that draws itself anew from what it fetches.
 * @param {() => Promise<Child[]>} draw
 * @returns {import("./model.js").Page}
 */
export function page(draw) {
  const element = h("div", { class: "stack" });
  return { element, refresh: () => draw().then((children) => update(element, ...children)) };
}
