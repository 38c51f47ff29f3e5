// @ts-check
import { byId, element, showAll } from "./dom.js";

/**
 * @typedef {{id: string, look: string, note: string, devices?: number[], cpu?: number}} Tile
 * @typedef {{name: string, count: number, tiles: Tile[]}} Group
 * @typedef {{id: string, node_type: string, state: string, reason: string, facts: string[], labels: Record<string, string>}} Detail
 */

// Above this many nodes, tiles lose their words.
const roomyUpTo = 96;

/** @param {Group[]} groups */
export function showNodes(groups) {
  const parent = byId("nodes");
  parent.classList.toggle("dense", groups.reduce((sum, group) => sum + group.tiles.length, 0) > roomyUpTo);
  showAll(parent, groups.map((group) => group.name), (name) =>
    element("div", "", element("h3", "", name, element("span", "quiet")), element("div", "tiles")));
  groups.forEach((group, i) => {
    const [heading, tiles] = parent.children[i].children;
    const cut = group.tiles.length < group.count;
    heading.children[0].textContent = cut ? `${group.tiles.length} of ${group.count}; filter to see the others` : String(group.count);
    showAll(tiles, group.tiles, drawTile);
  });
}

/** @param {Tile} tile */
function drawTile(tile) {
  const devices = tile.devices ?? [], cpu = tile.cpu ?? 0;
  const made = element("button", `tile ${tile.look}`, element("span", "label", tile.id), element("span", "label quiet", tile.note),
    element("span", "meters", ...devices.map((share) => meter("i", share)), meter("u", cpu)));
  made.dataset.id = tile.id;
  made.title = `${tile.id}: ${tile.note}\nCPU ${cpu}%${devices.length ? `\nDevices ${devices.join("%, ")}%` : ""}`;
  return made;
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

/**
 * Opens the explanation of a node when its tile is chosen.
 * @param {(id: string) => Promise<Detail>} load
 */
export function explainOnClick(load) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("detail"));
  const title = byId("detail-title"), body = byId("detail-body");
  byId("detail-close").addEventListener("click", () => dialog.close());
  byId("nodes").addEventListener("click", async ({ target }) => {
    const id = target instanceof Element ? target.closest("button")?.dataset.id : undefined;
    if (id === undefined) return;
    title.textContent = id;
    body.replaceChildren();
    dialog.showModal();
    const parts = await load(id).then(drawDetail, (error) => [element("p", "trouble", error.message)]);
    if (title.textContent === id) body.replaceChildren(...parts);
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
    ...(labels.length ? [element("h3", "", "Labels"), list(labels)] : []),
  ];
}
