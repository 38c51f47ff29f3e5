// @ts-check
import { get, keepFresh } from "./api.js";
import { byId, element, showAll, showChoice } from "./dom.js";

/**
 * @typedef {{name: string, cost: string, parts?: Record<string, number>}} Day
 * @typedef {{name: string, cost: string, share: number, use: string}} Row
 * @typedef {{total: string, notes: string[], days: Day[], types: Row[], owners: Row[], keys: string[]}} Cost
 * @typedef {{time: string, kind: string, text: string}} Event
 */

const uses = ["work", "stranded", "idle", "booting", "unattributed"];
// Ray gives these keys to every submitted job, and they only repeat its name.
const namesOfJobs = ["job_name", "job_submission_id"];
const chosen = { days: "7 days", owner: "job", events: "without nodes" };

export function showHistory() {
  // More days take longer to add up, and change less in proportion.
  const refreshCost = keepFresh(() => 1500 * parseInt(chosen.days),
    () => get("cost", { days: String(parseInt(chosen.days)), by: chosen.owner === "job" ? "job" : `metadata:${chosen.owner.slice(1)}` }),
    (/** @type {Cost} */ cost) => {
      const keys = cost.keys.filter((key) => !namesOfJobs.includes(key)).slice(0, 8).map((key) => ` ${key}`); // a key may be "job"
      showChoice("days", ["7 days", "30 days", "90 days"], chosen.days, (days) => { chosen.days = days; refreshCost(); });
      showChoice("owner", ["job", ...keys], chosen.owner, (owner) => { chosen.owner = owner; refreshCost(); });
      showCost(cost);
    }, (message) => showTrouble("cost-trouble", message));
  const refreshEvents = keepFresh(() => 5000, () => get("events", { nodes: chosen.events === "all" ? "yes" : "" }),
    (/** @type {Event[]} */ events) => {
      showChoice("which", ["without nodes", "all"], chosen.events, (which) => { chosen.events = which; refreshEvents(); });
      showAll(byId("events"), events, ({ time, kind, text }) =>
        element("li", kind, element("time", "quiet", time), element("span", "kind", kind), element("span", "", text)));
    }, (message) => showTrouble("events-trouble", message));
}

/**
 * @param {string} id
 * @param {string} message
 */
function showTrouble(id, message) {
  byId(id).textContent = message && `Out of date: ${message}.`;
}

/** @param {Cost} cost */
function showCost(cost) {
  byId("cost-total").textContent = cost.total;
  /** @param {Day} day */
  const sum = (day) => Object.values(day.parts ?? {}).reduce((a, b) => a + b, 0);
  const peak = Math.max(1e-12, ...cost.days.map(sum)), every = Math.ceil(cost.days.length / 7);
  byId("cost-days").classList.toggle("many", every > 1);
  showAll(byId("cost-days"), cost.days.map((day, i) => ({ day, peak, named: (cost.days.length - 1 - i) % every === Math.floor(every / 2) })), drawDay);
  showAll(byId("cost-legend"), uses, (use) => element("span", "", element("i", `key ${use}`), use));
  showAll(byId("cost-types"), cost.types, drawRow);
  showAll(byId("cost-owners"), cost.owners, drawRow);
  showAll(byId("cost-notes"), cost.notes, (note) => element("p", "quiet", note));
}

/** @param {{day: Day, peak: number, named: boolean}} column */
function drawDay({ day, peak, named }) {
  const parts = day.parts;
  const stack = element("div", parts ? "stack" : "stack unrecorded", ...uses.map((use) => {
    const part = element("i", use);
    part.style.height = `${(100 * (parts?.[use] ?? 0)) / peak}%`;
    return part;
  }));
  const made = element("div", "", element("b", "", day.cost), stack, element("span", "quiet", named ? day.name.slice(5) : ""));
  made.title = `${day.name}: ${parts ? [day.cost, ...uses.map((use) => `${use} ${parts[use].toFixed(2)}`)].join("\n") : "nothing was recorded"}`;
  return made;
}

/** @param {Row} row */
function drawRow({ name, cost, share, use }) {
  const made = element("li", use, element("span", "", name), element("b", "", cost));
  made.style.setProperty("--share", `${share}%`);
  return made;
}
