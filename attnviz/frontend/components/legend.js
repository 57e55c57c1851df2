// A heatmap's color legend.

import { el } from "../lib/dom.js";

/** @param {string[]} colors from the bottom up @param {string[]} ticks from the top down */
export function renderLegend(colors, ticks) {
  const style = `--scale: linear-gradient(to top, ${colors})`;
  return el("div", { class: "legend", style }, ...ticks.map((tick) => el("small", {}, tick)));
}
