// @ts-check
import { Chart } from "./chart.js";
import { byId, element, showAll } from "./dom.js";
import { explainOnClick, showNodes } from "./nodes.js";

/**
 * @typedef {{title: string, tag?: string, alarm?: boolean, lines?: string[]}} Entry
 * @typedef {{name: string, size: string, numbers: string[], source: string, trouble?: string}} TypeRow
 * @typedef {import("./chart.js").Series} Series
 * @typedef {{
 *   name: string, about: string, tick: string, banners?: string[], figures: {title: string, value: string, note: string}[],
 *   priceCap?: number, types?: TypeRow[], groups?: import("./nodes.js").Group[], history: import("./chart.js").History,
 *   warnings?: Entry[], waiting?: Entry[], would?: Entry[], decisions?: Entry[], controls?: Entry[],
 * }} State
 */

const refreshMillis = 2000, patienceMillis = 15_000;
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const demandChart = new Chart("demand"), priceChart = new Chart("price");
const chosen = { resource: "", range: "10 min" };
let timer = 0, newestRequest = 0;

/**
 * @param {string} path
 * @param {Record<string, string>} query
 */
async function get(path, query) {
  // The page's own address may hold a user and a password, which fetch refuses. The browser sends them all the same.
  const url = new URL(`page/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(patienceMillis) }).catch(() => {
    throw new Error("tickscale does not answer");
  });
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response.json();
}

async function refresh() {
  clearTimeout(timer);
  const request = ++newestRequest;
  let outage = "";
  try {
    const state = await get("state", { filter: filter.value, range: chosen.range === "12 h" ? "long" : "short" });
    if (request === newestRequest) show(state);
  } catch (error) {
    outage = `Out of date: ${error instanceof Error ? error.message : error}. Trying again.`;
  }
  if (request !== newestRequest) return;
  byId("outage").textContent = outage;
  byId("outage").hidden = !outage;
  document.body.classList.toggle("out-of-date", Boolean(outage));
  if (!document.hidden) timer = setTimeout(refresh, refreshMillis);
}

/** @param {State} state */
function show(state) {
  document.querySelector("main")?.removeAttribute("hidden");
  document.title = `${state.name} · tickscale`;
  byId("name").textContent = state.name;
  byId("about").textContent = state.about;
  byId("live").textContent = `tick ${state.tick}`;
  showAll(byId("banners"), state.banners ?? [], (text) => element("p", "banner", text));
  showAll(byId("figures"), state.figures, ({ title, value, note }) =>
    element("section", "", element("h2", "", title), element("strong", "", value), " ", element("span", "quiet", note)));
  for (const id of /** @type {const} */ (["warnings", "waiting", "would", "decisions", "controls"])) showEntries(byId(id), state[id] ?? []);
  showAll(byId("types"), state.types ?? [], drawType);
  showNodes(state.groups ?? []);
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
function drawType({ name, size, numbers, source, trouble }) {
  return element("tr", "",
    element("td", "", element("b", "", name), " ", element("span", "quiet", size), trouble ? element("p", "trouble", trouble) : ""),
    ...numbers.map((number) => element("td", "", number)), element("td", "quiet", source));
}

/**
 * @param {keyof typeof chosen} id
 * @param {string[]} options
 * @param {string} current
 */
function showChoice(id, options, current) {
  showAll(byId(id), options, (option) => {
    const button = element("button", "", option);
    button.addEventListener("click", () => {
      chosen[id] = option;
      refresh();
    });
    return button;
  });
  options.forEach((option, i) => byId(id).children[i].setAttribute("aria-pressed", String(option === current)));
}

/** @param {State["history"]} history */
function showDemand(history) {
  const names = (history.samples.at(-1)?.resources ?? []).map((resource) => resource.name);
  /** @param {string} name */
  const seen = (name) => history.samples.some((sample) => sample.resources.some((r) => r.name === name && r.total + r.waiting > 0));
  const name = names.includes(chosen.resource) ? chosen.resource : names.find(seen) ?? names[0] ?? "";
  showChoice("resource", names, name);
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
  showChoice("range", ["10 min", "12 h"], chosen.range);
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
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
explainOnClick((id) => get("node", { id }));
refresh();
