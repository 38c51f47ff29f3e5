// @ts-check
import { get, keepFresh } from "./api.js";
import { byId, element, showAll } from "./dom.js";

/**
 * @typedef {{id: string, look: string, note: string, work?: string, devices?: number[], cpu?: number}} Tile
 * @typedef {{name: string, count: number, tiles: Tile[]}} Group
 * @typedef {{id: string, node_type: string, state: string, reason: string, facts: string[], work: string[], labels: Record<string, string>}} Detail
 */

// Above this many nodes, tiles lose their words.
const roomyUpTo = 96;
const keptLetters = 10;

/**
 * @param {Group[]} groups
 * @param {string} filter
 */
export function showNodes(groups, filter) {
  const parent = byId("nodes");
  parent.dataset.empty = filter ? `No node matches “${filter}”.` : "No nodes.";
  parent.classList.toggle("dense", groups.reduce((sum, group) => sum + group.tiles.length, 0) > roomyUpTo);
  showAll(parent, groups.map((group) => group.name), (name) =>
    element("div", "", element("h3", "", name, element("span", "quiet")), element("div", "tiles")));
  groups.forEach((group, i) => {
    const [heading, tiles] = parent.children[i].children;
    const cut = group.tiles.length < group.count;
    heading.children[0].textContent = cut ? `${group.tiles.length} of ${group.count}; filter to see the others` : String(group.count);
    showAll(tiles, group.tiles.map((tile) => tile.id), newTile);
    [...tiles.children].forEach((button, j) => fillTile(button, group.tiles[j]));
  });
}

/** @param {string} id */
function newTile(id) {
  const made = element("button", "");
  made.dataset.id = id;
  return made;
}

/** @type {WeakMap<Element, string>} */
const filledFrom = new WeakMap();

/**
 * Changes a tile in place, so that it keeps the focus, and a click that has begun on it still counts.
 * @param {Element} button
 * @param {Tile} tile
 */
function fillTile(button, tile) {
  const key = JSON.stringify(tile), devices = tile.devices ?? [], cpu = tile.cpu ?? 0;
  if (filledFrom.get(button) === key) return;
  filledFrom.set(button, key);
  button.className = `tile ${tile.look}`;
  // Names differ at their ends, so a long one loses its middle.
  const letters = [...tile.id], cut = Math.max(0, letters.length - keptLetters);
  button.replaceChildren(
    element("span", "label name", element("span", "", letters.slice(0, cut).join("")), element("span", "", letters.slice(cut).join(""))),
    element("span", "label quiet", tile.work ? `${tile.note}: ${tile.work}` : tile.note),
    element("span", "meters", ...devices.map((share) => meter("i", share)), meter("u", cpu)));
  const lines = [`${tile.id}: ${tile.note}`, tile.work, `CPU ${cpu}%`, devices.length && `Devices ${devices.join("%, ")}%`];
  button.setAttribute("title", lines.filter(Boolean).join("\n"));
}

/**
 * @param {string} tag
 * @param {number} percent
 */
function meter(tag, percent) {
  const made = element(tag, "");
  made.style.setProperty("--share", `${percent}%`);
  return made;
}

/** Opens the explanation of a node when its tile is chosen, and keeps it up to date. */
export function explainOnClick() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("detail"));
  const title = byId("detail-title"), body = byId("detail-body");
  let shown = "";
  /**
   * @param {string} key
   * @param {() => Node[]} draw
   */
  const show = (key, draw) => {
    if (key !== shown) body.replaceChildren(...draw());
    shown = key;
  };
  const refresh = keepFresh(() => 2000, async () => (dialog.open ? get("node", { id: title.textContent ?? "" }) : undefined),
    (/** @type {Detail | undefined} */ detail) => detail && show(JSON.stringify(detail), () => drawDetail(detail)),
    (message) => message && show(message, () => [element("p", "trouble", message)]));
  byId("detail-close").addEventListener("click", () => dialog.close());
  byId("nodes").addEventListener("click", ({ target }) => {
    const id = target instanceof Element ? target.closest("button")?.dataset.id : undefined;
    if (id === undefined) return;
    title.textContent = id;
    show("", () => []);
    dialog.showModal();
    refresh();
  });
}

/** @param {Detail} detail */
function drawDetail(detail) {
  /** @param {string[]} lines */
  const list = (lines) => element("ul", "", ...lines.map((line) => element("li", "", line)));
  const labels = Object.entries(detail.labels).map(([key, value]) => `${key}=${value}`);
  return [
    element("div", "quiet", `${detail.node_type} · ${detail.state}`),
    element("p", "", `This node ${detail.reason}.`),
    list(detail.facts),
    ...(detail.work.length ? [element("h3", "", "Work"), list(detail.work)] : []),
    ...(labels.length ? [element("h3", "", "Labels"), list(labels)] : []),
  ];
}
