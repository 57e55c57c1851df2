// An Altair chart from Python, rendered by Vega at the size of its container.

import { getTheme } from "../lib/colors.js";
import { el, getFontSize } from "../lib/dom.js";
import { convertRecordsToRows, setTableSource } from "../lib/table_sources.js";

/** @param {number} fontSize */
function getChartConfig(fontSize) {
  const { ink, line } = getTheme();
  const textStyle = { labelColor: ink, titleColor: ink, labelFontSize: fontSize, titleFontSize: fontSize };
  return {
    background: "transparent",
    font: "system-ui, sans-serif",
    axis: { ...textStyle, gridColor: line, domainColor: line, tickColor: line },
    legend: textStyle,
    text: { color: ink, fontSize },
    view: { stroke: null },
  };
}

/** A chart is one image to a screen reader. @param {HTMLElement} container @param {string} description */
export function setChartDescription(container, description) {
  Object.assign(container, { role: "img", ariaLabel: description });
  container.firstElementChild?.setAttribute("aria-hidden", "true");
}

export class Chart {
  /** @param {string} name @param {Actions} actions */
  constructor(name, actions) {
    this.actions = actions;
    this.container = el("div");
    this.element = el("div", { class: "plot", "data-testid": name }, this.container);
    this.specKey = "";
    /** @type {any} */
    this.view = null;
    this.queue = Promise.resolve();
  }

  /** @param {any} spec */
  draw(spec) {
    this.queue = this.queue.then(() => this.update(spec)).catch((error) => this.actions.showError(error.message));
  }

  /** Replacing only the data is much faster than embedding a new chart. @param {any} spec */
  async update({ datasets, ...spec }) {
    await this.actions.dataSource.loadVega();
    setTableSource(this.element, () => convertRecordsToRows(datasets.rows));
    const size = { width: this.element.clientWidth, height: this.element.clientHeight };
    const sizedSpec = {
      ...spec,
      ...size,
      autosize: { type: "fit", contains: "padding" },
      config: getChartConfig(getFontSize(this.element)),
    };
    if (this.specKey === JSON.stringify(sizedSpec))
      return this.view.data("rows", structuredClone(datasets.rows)).resize().runAsync();
    this.view?.finalize();
    ({ view: this.view } = await vegaEmbed(
      this.container,
      { ...sizedSpec, datasets },
      { actions: false, renderer: "svg" },
    ));
    this.specKey = JSON.stringify(sizedSpec);
    setChartDescription(this.container, spec.description);
  }
}
