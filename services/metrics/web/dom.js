// @ts-check
// Everything on the page is built here from elements and text nodes, so no name or label can become markup.

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page lacks #${id}`);
  return found;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Makes the parent's children show the items, keeping each child whose item has not changed.
 * A selection, the focus and the scroll position so outlast a refresh, and an unchanged node costs nothing.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => Element} draw
 */
export function showAll(parent, items, draw) {
  const keys = items.map((item) => JSON.stringify(item));
  const wanted = new Set(keys);
  /** @type {Map<string, Element>} */
  const kept = new Map();
  for (const child of [...parent.children]) {
    const key = drawnFrom.get(child) ?? "";
    if (wanted.has(key) && !kept.has(key)) kept.set(key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  items.forEach((item, i) => {
    const child = kept.get(keys[i]) ?? draw(item);
    kept.delete(keys[i]);
    drawnFrom.set(child, keys[i]);
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  });
}

/**
 * Shows a row of buttons, of which one is pressed.
 * @param {string} id
 * @param {string[]} options
 * @param {string} current
 * @param {(option: string) => void} choose
 */
export function showChoice(id, options, current, choose) {
  showAll(byId(id), options, (option) => {
    const button = element("button", "", option);
    button.addEventListener("click", () => choose(option));
    return button;
  });
  options.forEach((option, i) => byId(id).children[i].setAttribute("aria-pressed", String(option === current)));
}

/**
 * Writes a moment as the rest of tickscale does: in UTC.
 * @param {number} time
 */
export function clock(time) {
  return `${new Date(time).toISOString().slice(11, 19)} UTC`;
}
