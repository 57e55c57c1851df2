// A Plotly heatmap whose axes are tokens.

import { PooledMatrix } from "./pooling.js";
import { ACCENT, getTheme } from "../lib/colors.js";
import { createButton, el, isTouchScreen } from "../lib/dom.js";
import { computeHeatmapLayout } from "./heatmap_layout.js";
import { computeTicks, wrapPlotlyText } from "./labels.js";
import { renderLegend } from "./legend.js";
import { roundValues, setTableSource } from "../lib/table_sources.js";

const CONFIG = {
  showSendToCloud: false,
  doubleClick: false,
  showTips: false,
  displayModeBar: false,
};

/** A screen reader's description, with the argmax of each row.
 * @param {Float32Array[]} z @param {string[]} rows @param {string[]} columns @param {string} valueName */
function describeHeatmap(z, rows, columns, valueName) {
  const getPeakLabel = (/** @type {Float32Array} */ row) => columns[row.indexOf(Math.max(...row))];
  const peaks = z.slice(0, columns.length ? 40 : 0).map((row, index) => `${rows[index]}: ${getPeakLabel(row)}`);
  return `Heatmap of ${valueName}, ${z.length} by ${z[0].length}. ${peaks.length ? "Largest in each row. " : ""}${peaks.join("; ")}`;
}

/**
 * @typedef {object} Grid
 * @property {Float32Array[]} z
 * @property {Api.Token[]} rows
 * @property {Api.Token[] | null} columns null for the units of a hidden state
 * @property {string} valueName the quantity in a cell
 * @property {Api.ColorScale} scale
 * @property {boolean} [compact] with smaller labels and no legend
 * @property {string[]} [axisTitles] of the rows and the columns
 * @property {number[][] | null} [markers] [row, column] of cells to mark
 */

/** The cells whose centers are within the zoom, never pooled, and then the marked ones among them.
 * @param {Pick<Grid, "z" | "rows" | "columns" | "markers">} grid @param {any} layout */
function listVisibleCells({ z, rows, columns, markers }, { xaxis, yaxis }) {
  const [[top, bottom], [left, right]] = [yaxis, xaxis].map(({ range }) => {
    const first = Math.max(0, Math.ceil(Math.min(...range)));
    const stop = Math.floor(Math.max(...range)) + 1;
    return stop > first ? [first, stop] : [0, 1].map((offset) => Math.max(0, Math.round(range[0])) + offset);
  });
  const getName = (/** @type {Api.Token} */ { label }) => label.replace(/^·(?=.)/, "");
  const [rowNames, columnNames] = [rows.map(getName), columns?.map(getName) ?? [...z[0].keys()]];
  const marked = (markers ?? [])
    .filter(([row, column]) => top <= row && row < bottom && left <= column && column < right)
    .map(([row, column]) => [row, rowNames[row], column, columnNames[column]]);
  return [
    ["", ...columnNames.slice(left, right)],
    ...z.slice(top, bottom).map((row, index) => [rowNames[top + index], ...roundValues(row.subarray(left, right))]),
    ...(marked.length ? [[], ["marked row", "row token", "marked column", "column token"], ...marked] : []),
  ];
}

/** Hidden states. @param {Float32Array[]} z @param {Api.Token[]} rows @param {Api.ColorScale} scale @returns {Grid} */
export function makeUnitGrid(z, rows, scale) {
  return { z, rows, columns: null, valueName: "value", scale };
}

export class Heatmap {
  /** @param {string} name @param {(row: number, column: number) => void} onCell */
  constructor(name, onCell = () => {}) {
    /** @type {any} */
    this.plot = el("div", { role: "img" });
    // Plotly's color bar and titles would add about half to the time of each redraw.
    this.frame = el("span", { class: "frame", "aria-hidden": "true" });
    this.note = el("small", { class: "merged" });
    this.resetButton = createButton("Show all", "Show all", () => this.resetZoom());
    this.element = el("div", { class: "plot", "data-testid": name }, this.plot, this.frame, this.resetButton);
    this.onCell = onCell;
    /** @type {Record<string, import("./labels.js").Axis>} */
    this.axes = {};
    this.cells = new PooledMatrix([], [[], []], [0, 0], 0);
    /** @type {number | null} */
    this.highlightedRow = null;
  }

  /** @param {Grid} grid @param {number | null} highlightedRow */
  draw({ z, rows, columns, valueName, scale, compact, axisTitles, markers }, highlightedRow) {
    const [rowNames, columnNames] = [rows, columns ?? []].map((side) => side.map(({ label }) => label));
    const { fontSize, margin, width, height, left, yaxis, xaxis, hasTitles } = computeHeatmapLayout(this.element, {
      rowNames,
      columnNames,
      columnCount: z[0].length,
      legendLabel: compact ? null : scale.ticks[2],
      hasTitles: Boolean(axisTitles),
    });
    if (!hasTitles) axisTitles = undefined;
    const hoverLabels = [rowNames.map(wrapPlotlyText), columns ? columnNames.map(wrapPlotlyText) : [...z[0].keys()]];
    this.cells = new PooledMatrix(z, hoverLabels, [height, width], scale.neutral);
    this.axes = { yaxis, ...(columns && { xaxis }) };
    this.highlightedRow = highlightedRow;
    this.resetButton.hidden = true;

    const theme = getTheme();
    const colors = theme[scale.palette].map((rgb) => `rgb(${rgb})`);
    const trace = {
      type: "heatmap",
      ...this.getVisibleData([]),
      zmin: scale.min,
      zmax: scale.max,
      colorscale: colors.map((color, index) => [index / 2, color]),
      hovertemplate: `%{text}${columns ? " ×" : ", unit"} %{customdata}<br>${valueName} %{z:.3f}<extra></extra>`,
      showscale: false,
    };
    const overlay = markers && {
      mode: "markers",
      x: markers.map(([, column]) => column),
      y: markers.map(([row]) => row),
      marker: { color: ACCENT, size: 8, line: { color: "#fff", width: 1 } },
      hoverinfo: "skip",
    };
    // The margins are sized for the labels. Plotly would measure each one, which is slow.
    const axis = { showgrid: false, zeroline: false, ticks: "", automargin: false, ticklabeloverflow: "allow" };
    const layout = {
      width: width + margin.l + margin.r,
      height: height + margin.t + margin.b,
      margin: { ...margin, autoexpand: false },
      font: { size: fontSize, color: theme.ink, family: "system-ui, sans-serif" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      xaxis: {
        ...axis,
        ...(columns ? computeTicks(xaxis) : { nticks: 4 }),
        range: [-0.5, z[0].length - 0.5],
        side: "top",
        tickangle: xaxis.angle,
        tickfont: { size: xaxis.fontSize },
      },
      yaxis: { ...axis, ...computeTicks(yaxis), tickfont: { size: yaxis.fontSize }, range: [z.length - 0.5, -0.5] },
      shapes: this.getHighlightShapes(),
      showlegend: false,
      dragmode: isTouchScreen() ? false : "zoom", // so that a swipe scrolls the page
    };
    setTableSource(this.element, () => listVisibleCells({ z, rows, columns, markers }, this.plot.layout));
    const isFirstDraw = !this.plot.on;
    this.plot.style.left = `${left}px`;
    this.frame.style.cssText = `left:${left + margin.l}px;top:${margin.t}px;width:${width}px;height:${height}px`;
    this.frame.replaceChildren(
      compact ? "" : renderLegend(colors, scale.ticks),
      this.note,
      el("span", { class: "rows", style: `left:${-margin.l}px` }, axisTitles?.[0] ?? ""),
      el("span", { class: "columns", style: `top:${-margin.t}px` }, axisTitles?.[1] ?? ""),
    );
    this.plot.ariaLabel = describeHeatmap(z, rowNames, columnNames, valueName);
    Plotly.react(this.plot, overlay ? [trace, overlay] : [trace], layout, CONFIG);
    if (!isFirstDraw) return;
    this.plot.on("plotly_click", (/** @type {any} */ { points }) =>
      this.onCell(...this.cells.getCellIndex(points[0].pointIndex)),
    );
    this.plot.on("plotly_doubleclick", () => this.resetZoom());
    this.plot.on("plotly_relayout", (/** @type {object} */ change) => {
      if (Object.keys(change).some((key) => key.includes("range"))) this.updateAfterZoom();
    });
  }

  /** @param {number[][]} ranges */
  getVisibleData(ranges) {
    const { data, blockSize } = this.cells.getVisibleData(ranges);
    this.note.textContent = blockSize > 1 ? `Each mark is the strongest of ${blockSize} cells.` : "";
    return data;
  }

  resetZoom() {
    const { z } = this.cells;
    const ranges = { "xaxis.range": [-0.5, z[0].length - 0.5], "yaxis.range": [z.length - 0.5, -0.5] };
    Plotly.relayout(this.plot, ranges);
  }

  /** @param {number | null} row */
  highlightRow(row) {
    if (row === this.highlightedRow) return;
    this.highlightedRow = row;
    Plotly.relayout(this.plot, { shapes: this.getHighlightShapes() });
  }

  getHighlightShapes() {
    if (this.highlightedRow === null) return [];
    const [y0, y1] = [this.highlightedRow - 0.5, this.highlightedRow + 0.5];
    return [{ type: "rect", xref: "paper", x0: 0, x1: 1, y0, y1, line: { color: ACCENT, width: 2 } }];
  }

  /** After a zoom, restore the labels that were skipped and the cells that were pooled. */
  updateAfterZoom() {
    const [{ z }, { xaxis, yaxis }] = [this.cells, this.plot.layout];
    this.resetButton.hidden = `${xaxis.range},${yaxis.range}` === `-0.5,${z[0].length - 0.5},${z.length - 0.5},-0.5`;
    /** @type {Record<string, unknown>} */
    const update = {};
    for (const [name, axis] of Object.entries(this.axes)) {
      const { tickvals, ticktext } = computeTicks(axis, this.plot.layout[name].range);
      update[`${name}.tickvals`] = tickvals;
      update[`${name}.ticktext`] = ticktext;
    }
    const data = this.cells.isPooled ? Object.entries(this.getVisibleData([yaxis.range, xaxis.range])) : [];
    Plotly.update(this.plot, Object.fromEntries(data.map(([key, value]) => [key, [value]])), update, [0]);
  }
}
