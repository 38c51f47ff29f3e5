// @ts-check
import { byId, clock, element } from "./dom.js";

/**
 * @typedef {{name: string, total: number, pending: number, used: number, waiting: number}} ResourceSample
 * @typedef {{time: string, price: number, usedPrice: number, resources: ResourceSample[]}} Sample
 * @typedef {{samples: Sample[], latest?: Sample, stepSeconds: number, now: string}} History
 * @typedef {{name: string, colour: string, style: "area" | "line" | "dashed", value: (sample: Sample) => number}} Series
 * @typedef {{time: number, until: number, values: number[], joined: boolean}} Point
 */

const margin = { left: 44, right: 4, top: 8, bottom: 20 };

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/**
 * A sample holds until the next one. Where samples are missing, the chart has a gap.
 * @param {History} history
 * @param {Series[]} series
 * @returns {Point[]}
 */
function pointsOf(history, series) {
  const step = history.stepSeconds * 1000, now = Date.parse(history.now);
  const times = history.samples.map((sample) => Date.parse(sample.time));
  return history.samples.map((sample, i) => {
    const next = times[i + 1] ?? now, joined = next - times[i] <= 3 * step;
    return { time: times[i], until: joined ? next : times[i] + step, joined, values: series.map((s) => s.value(sample)) };
  });
}

/**
 * Returns a round step that covers the peak in at most four.
 * @param {number} peak
 */
function gridStep(peak) {
  const power = 10 ** Math.floor(Math.log10(peak / 4));
  return power * ([1, 2, 5].find((factor) => 4 * factor * power >= peak) ?? 10);
}

/**
 * Areas are stacked in their order; a line stands by itself.
 * @param {Series[]} series
 * @param {Point} point
 * @param {number} index
 */
function heightOf(series, point, index) {
  if (index < 0) return 0;
  if (series[index].style !== "area") return point.values[index];
  return point.values.slice(0, index + 1).reduce((sum, value) => sum + value, 0);
}

export class Chart {
  /** @type {{history: History, series: Series[], format: (value: number) => string} | undefined} */
  #shown;
  /** @type {number | undefined} */
  #pointer;

  /** @param {string} name */
  constructor(name) {
    this.svg = byId(`${name}-chart`);
    this.legend = byId(`${name}-legend`);
    this.svg.addEventListener("pointermove", (event) => this.#point(event.clientX - this.svg.getBoundingClientRect().left));
    this.svg.addEventListener("pointerleave", () => this.#point(undefined));
    window.addEventListener("resize", () => this.#draw());
  }

  /**
   * @param {History} history
   * @param {Series[]} series the areas first
   * @param {(value: number) => string} format
   */
  show(history, series, format) {
    this.#shown = { history, series, format };
    this.#draw();
  }

  /** @param {number | undefined} x */
  #point(x) {
    this.#pointer = x;
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { history, series } = this.#shown;
    const { width, height } = this.svg.getBoundingClientRect();
    const points = pointsOf(history, series);
    const end = Date.parse(history.now), start = Math.min(points[0]?.time ?? end, end - 15_000 * history.stepSeconds);
    const peak = Math.max(0, ...points.flatMap((point) => series.map((_, i) => heightOf(series, point, i)))) || 1;
    const step = gridStep(peak), lines = Math.ceil(peak / step);
    /** @param {number} time */
    const x = (time) => margin.left + ((time - start) / (end - start)) * (width - margin.left - margin.right);
    /** @param {number} value */
    const y = (value) => height - margin.bottom - (value / (lines * step)) * (height - margin.top - margin.bottom);

    const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
    this.svg.replaceChildren();
    for (let line = 0; line <= lines; line++) {
      const level = y(line * step);
      this.svg.append(shape("line", { class: "grid", x1: x(start), x2: x(end), y1: level, y2: level }),
        shape("text", { x: margin.left - 7, y: level + 4, "text-anchor": "end" }, short.format(line * step)));
    }
    ["start", "middle", "end"].forEach((anchor, i) => {
      const time = start + ((end - start) * i) / 2;
      this.svg.append(shape("text", { x: x(time), y: height - 4, "text-anchor": anchor }, clock(time)));
    });
    series.forEach((s, i) => {
      const path = shape("path", { class: s.style, d: outline(series, i, points, x, y) });
      path.style.setProperty("--colour", `var(--${s.colour})`);
      this.svg.insertBefore(path, this.svg.querySelector(".line")); // a solid line stays on top
    });
    const pointer = this.#pointer, under = pointer === undefined ? undefined : points.findLast((point) => x(point.time) <= pointer);
    if (under) this.svg.append(shape("line", { class: "cursor", x1: x(under.time), x2: x(under.time), y1: margin.top, y2: y(0) }));
    const latest = history.latest;
    if (under) this.#drawLegend(under.values, `at ${clock(under.time)}`);
    else this.#drawLegend(latest && series.map((s) => s.value(latest)), latest ? "now" : "");
  }

  /**
   * @param {number[] | undefined} values
   * @param {string} when
   */
  #drawLegend(values, when) {
    if (!this.#shown) return;
    const { series, format } = this.#shown;
    this.legend.replaceChildren(...series.map((s, i) => {
      const key = element("i", `key ${s.style}`);
      key.style.setProperty("--colour", `var(--${s.colour})`);
      return element("span", "", key, s.name, element("b", "", values ? format(values[i]) : ""));
    }), when);
  }
}

/**
 * Returns the path of one series, in steps, with a part for each run of samples.
 * @param {Series[]} series
 * @param {number} index
 * @param {Point[]} points
 * @param {(time: number) => number} x
 * @param {(value: number) => number} y
 */
function outline(series, index, points, x, y) {
  let path = "", from = 0;
  points.forEach((point, i) => {
    if (point.joined && i < points.length - 1) return;
    const run = points.slice(from, i + 1);
    /** @param {number} level */
    const edge = (level) => run.flatMap((p) => [p.time, p.until].map((time) => `${x(time).toFixed(1)},${y(heightOf(series, p, level)).toFixed(1)}`));
    path += series[index].style === "area" ? `M${[...edge(index), ...edge(index - 1).reverse()].join("L")}Z` : `M${edge(index).join("L")}`;
    from = i + 1;
  });
  return path;
}
