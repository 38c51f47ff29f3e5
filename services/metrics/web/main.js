// @ts-check
import { get, keepFresh } from "./api.js";
import { Chart } from "./chart.js";
import { byId, clock, element, showAll, showChoice } from "./dom.js";
import { showHistory } from "./history.js";
import { explainOnClick, showNodes } from "./nodes.js";

/**
 * @typedef {{title: string, tag?: string, alarm?: boolean, lines?: string[]}} Entry
 * @typedef {{name: string, size: string, numbers: string[], source: string, offerings?: string, trouble?: string}} TypeRow
 * @typedef {import("./chart.js").Series} Series
 * @typedef {{
 *   name: string, about: string, tick: string, stale?: boolean, banners?: string[], figures: {title: string, value: string, note: string}[],
 *   priceCap?: number, types?: TypeRow[], groups?: import("./nodes.js").Group[], history: import("./chart.js").History,
 *   warnings?: Entry[], waiting?: Entry[], would?: Entry[], decisions?: Entry[], controls?: Entry[],
 * }} State
 */

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const demandChart = new Chart("demand"), priceChart = new Chart("price");
const chosen = { resource: "", range: "10 min" };
let freshAt = Date.now(), typing = 0;

const refresh = keepFresh(() => 2000,
  () => get("state", { filter: filter.value, range: chosen.range === "12 h" ? "long" : "short" }), show, showOutage);

/** @param {string} message */
function showOutage(message) {
  if (!message) freshAt = Date.now();
  const since = `${new Date(freshAt).toISOString().slice(0, 10)} ${clock(freshAt)}`;
  byId("outage").textContent = message && `Out of date since ${since}: ${message}. Trying again.`;
  byId("outage").hidden = !message;
  document.body.classList.toggle("out-of-date", Boolean(message));
}

/** @param {State} state */
function show(state) {
  document.querySelector("main")?.removeAttribute("hidden");
  document.title = `${state.name} · tickscale`;
  byId("name").textContent = state.name;
  byId("about").textContent = state.about;
  byId("live").textContent = `tick ${state.tick}`;
  document.body.classList.toggle("stale", Boolean(state.stale));
  showAll(byId("banners"), state.banners ?? [], (text) => element("p", "banner", text));
  showAll(byId("figures"), state.figures, ({ title, value, note }) =>
    element("section", "", element("h2", "", title), element("strong", "", value), " ", element("span", "quiet", note)));
  for (const id of /** @type {const} */ (["warnings", "waiting", "would", "decisions", "controls"])) showEntries(byId(id), state[id] ?? []);
  showAll(byId("types"), state.types ?? [], drawType);
  showNodes(state.groups ?? [], filter.value.trim());
  showDemand(state.history);
  showPrice(state);
}

/**
 * @param {HTMLElement} list
 * @param {Entry[]} entries
 */
function showEntries(list, entries) {
  list.parentElement?.toggleAttribute("hidden", !entries.length && !list.dataset.empty);
  showAll(list, entries, ({ title, tag, alarm, lines = [] }) => element("li", "",
    tag ? element("span", alarm ? "tag alarm" : "tag", tag) : "", element("div", "title", title), ...lines.map((line) => element("p", "", line))));
}

/** @param {TypeRow} type */
function drawType({ name, size, numbers, source, offerings, trouble }) {
  const headings = [...document.querySelectorAll("thead th")].map((heading) => heading.textContent ?? "");
  const row = element("tr", "",
    element("td", "", element("b", "", name), " ", element("span", "quiet", size),
      offerings ? element("p", "quiet", offerings) : "", trouble ? element("p", "trouble", trouble) : ""),
    ...numbers.map((number) => element("td", "", number)), element("td", "quiet", source));
  // A narrow screen has no room for columns, so each cell then shows its own heading.
  [...row.children].forEach((cell, i) => i > 0 && cell.setAttribute("data-heading", headings[i]));
  return row;
}

/** @param {State["history"]} history */
function showDemand(history) {
  const names = (history.samples.at(-1)?.resources ?? []).map((resource) => resource.name);
  /** @param {string} name */
  const seen = (name) => history.samples.some((sample) => sample.resources.some((r) => r.name === name && r.total + r.waiting > 0));
  const name = names.includes(chosen.resource) ? chosen.resource : names.find(seen) ?? names[0] ?? "";
  showChoice("resource", names, name, (resource) => { chosen.resource = resource; refresh(); });
  const bytes = name === "memory" || name === "object_store_memory";
  /**
   * @param {(resource: import("./chart.js").ResourceSample) => number} pick
   * @returns {Series["value"]}
   */
  const amount = (pick) => (sample) => {
    const resource = sample.resources.find((r) => r.name === name);
    return resource ? pick(resource) / (bytes ? 2 ** 30 : 1) : 0;
  };
  demandChart.show(history, [
    { name: "in use", colour: "used", style: "area", value: amount((r) => r.used) },
    { name: "waiting", colour: "waiting", style: "area", value: amount((r) => r.waiting) },
    { name: "capacity", colour: "text", style: "line", value: amount((r) => r.total) },
    { name: "with pending nodes", colour: "quiet", style: "dashed", value: amount((r) => r.total + r.pending) },
  ], (value) => `${Number(value.toFixed(2))}${bytes ? " GiB" : ""}`);
}

/** @param {State} state */
function showPrice({ history, priceCap }) {
  showChoice("range", ["10 min", "12 h"], chosen.range, (range) => { chosen.range = range; refresh(); });
  /** @type {Series[]} */
  const series = [
    { name: "used", colour: "used", style: "area", value: (sample) => sample.usedPrice },
    { name: "idle, starting or leaving", colour: "idle", style: "area", value: (sample) => sample.price - sample.usedPrice },
  ];
  // A cap far above the price would flatten the chart.
  if (priceCap !== undefined && history.samples.some((sample) => 3 * sample.price >= priceCap)) {
    series.push({ name: "cap now", colour: "alarm", style: "dashed", value: () => priceCap });
  }
  priceChart.show(history, series, (value) => value.toFixed(2));
}

filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refresh, 150);
});
explainOnClick();
showHistory();
