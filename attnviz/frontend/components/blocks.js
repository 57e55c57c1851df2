// Renders the blocks of `plotting/blocks.py`.

import { getMatrix } from "../api/arrays.js";
import { Chart } from "./chart.js";
import { reconcileChildren, el } from "../lib/dom.js";
import { renderDiagram } from "./diagram.js";
import { renderForks } from "./forks.js";
import { Heatmap } from "./heatmap.js";
import { renderInline, renderText } from "./inline_blocks.js";

/** @param {Api.TableBlock} block @param {Dispatch} dispatch */
function renderTable({ name, header, rows, numericColumnCount, style }, dispatch) {
  const getCellAttributes = (/** @type {number} */ index) => ({
    class: numericColumnCount && index >= header.length - numericColumnCount ? "number" : "",
  });
  const rowElements = rows.map(({ cells, selected, action }) => {
    const cellElements = cells.map((parts, index) =>
      el("td", getCellAttributes(index), ...parts.map((part) => renderInline(part, dispatch))),
    );
    const row = el("tr", { class: `${selected ? "selected" : ""} ${action ? "active" : ""}` }, ...cellElements);
    row.addEventListener("click", ({ target }) => {
      if (action && target instanceof Element && !target.closest("button")) dispatch(action);
    });
    return row;
  });
  const headerRow = el(
    "tr",
    {},
    ...header.map((title, index) => el(title ? "th" : "td", getCellAttributes(index), title)),
  );
  const element = el(
    "table",
    { class: style },
    header.length ? el("thead", {}, headerRow) : "",
    el("tbody", {}, ...rowElements),
  );
  return el("div", { class: "table", "data-testid": name, tabindex: "0" }, element);
}

export class Blocks {
  /** @param {Dispatch} dispatch @param {Actions} actions */
  constructor(dispatch, actions) {
    this.dispatch = dispatch;
    this.actions = actions;
    this.element = el("div", { class: "blocks" });
    // Plots are slow to create, so they are cached by block name across replies.
    /** @type {Map<string, Heatmap>} */
    this.heatmaps = new Map();
    /** @type {Map<string, Chart>} */
    this.charts = new Map();
    /** @type {{block: Api.HeatmapBlock, plot: Heatmap}[]} */
    this.visibleHeatmaps = [];
    /** Called after layout, when the blocks have their sizes. @type {(() => void)[]} */
    this.deferredDraws = [];
    /** @type {Api.Block | null} */
    this.block = null;
    this.step = 0;
    this.height = 0;
  }

  /** @param {Api.Block | null} block @param {number} step */
  show(block, step) {
    const scrollOffsets = Array.from(this.element.querySelectorAll(".table"), ({ scrollTop }) => scrollTop);
    [this.block, this.step, this.visibleHeatmaps, this.deferredDraws] = [block, step, [], []];
    reconcileChildren(this.element, block ? [this.renderBlock(block)] : []);
    this.height = this.element.clientHeight;
    for (const draw of this.deferredDraws) draw();
    this.element.querySelectorAll(".table").forEach((each, index) => {
      each.scrollTop = scrollOffsets[index] ?? 0;
      const row = each.querySelector(".selected");
      if (!(row instanceof HTMLElement)) return;
      const minScrollTop = row.offsetTop + row.offsetHeight - each.clientHeight;
      each.scrollTop = Math.min(Math.max(each.scrollTop, minScrollTop), row.offsetTop - 30);
    });
  }

  /** Render again if the container was resized or `force` is true. */
  updateLayout(force = false) {
    if (force || this.height !== this.element.clientHeight) this.show(this.block, this.step);
  }

  /** @param {number} step */
  highlightStep(step) {
    this.step = step;
    for (const { block, plot } of this.visibleHeatmaps) plot.highlightRow(block.rowIndices?.[step] ?? null);
  }

  /** @param {Api.Block} block @returns {HTMLElement} */
  renderBlock(block) {
    const element = this.renderContent(block);
    element.style.setProperty("--size", String(block.size));
    element.classList.add(block.size ? "grows" : "fixed");
    return element;
  }

  /** @param {Api.Block} block */
  renderContent(block) {
    switch (block.type) {
      case "row":
      case "column":
        return el(
          "div",
          { class: `block-${block.type} ${block.style}` },
          ...block.children.map((each) => this.renderBlock(each)),
        );
      case "text":
        return renderText(block, this.dispatch);
      case "table":
        return renderTable(block, this.dispatch);
      case "forks":
        return renderForks(block, this.dispatch);
      case "diagram":
        return renderDiagram(block, this.dispatch);
      case "heatmap":
        return this.renderHeatmap(block);
      case "chart":
        return this.renderChart(block);
    }
  }

  /** @param {Api.HeatmapBlock} block */
  renderHeatmap(block) {
    const plot = this.heatmaps.get(block.name) ?? new Heatmap(block.name);
    this.heatmaps.set(block.name, plot);
    plot.onCell = (row, column) => {
      if (block.event) this.dispatch({ event: { name: block.event, value: [row, column] } });
      else if (block.rowIndices?.includes(row)) this.dispatch({ set: { step: block.rowIndices.indexOf(row) } });
    };
    this.visibleHeatmaps.push({ block, plot });
    this.deferredDraws.push(() =>
      plot.draw({ ...block, z: getMatrix(block.weights) }, block.rowIndices?.[this.step] ?? null),
    );
    return plot.element;
  }

  /** @param {Api.ChartBlock} block */
  renderChart({ name, spec }) {
    const chart = this.charts.get(name) ?? new Chart(name, this.actions);
    this.charts.set(name, chart);
    this.deferredDraws.push(() => chart.draw(spec));
    return chart.element;
  }
}
