// The decoder's states as a path in two dimensions. Python supplies the Altair chart.

import { setChartDescription } from "./chart.js";
import { getTheme } from "../lib/colors.js";
import { el } from "../lib/dom.js";
import { isolateBidi } from "../lib/format.js";
import { setTableSource } from "../lib/table_sources.js";

const MAX_LABEL_COUNT = 24;
const GLYPH_SIZE = { width: 7, height: 14 }; // pixels
const PADDING = 26;

/** Ranges that fit the points with the same scale on both axes, so that distances are preserved.
 * @param {number[][]} points @param {number[]} size */
function computeRanges(points, size) {
  const coordinates = [0, 1].map((axis) => points.map((point) => point[axis]));
  const spans = coordinates.map((values) => [Math.min(...values), Math.max(...values)]);
  const pixelLength = Math.max(1e-6, ...spans.map(([low, high], i) => (high - low) / (size[i] - 2 * PADDING)));
  return spans.map(([low, high], i) => [-1, 1].map((end) => (low + high + end * pixelLength * size[i]) / 2));
}

/** The indices of the points to label, chosen so that no labels overlap.
 * @param {number[][]} points @param {string[]} labels @param {number} pixelLength in data units */
function selectLabeledPoints(points, labels, pixelLength) {
  /** @type {number[]} */
  const selected = [];
  /** @param {number} a @param {number} b */
  const areOverlapping = (a, b) =>
    Math.abs(points[a][0] - points[b][0]) <
      (pixelLength * GLYPH_SIZE.width * (labels[a].length + labels[b].length + 1)) / 2 &&
    Math.abs(points[a][1] - points[b][1]) < pixelLength * GLYPH_SIZE.height;
  for (let index = 0; index < points.length; index += Math.ceil(points.length / MAX_LABEL_COUNT)) {
    if (!selected.some((other) => areOverlapping(index, other))) selected.push(index);
  }
  return selected;
}

/** @param {Actions} actions */
export function createTrajectoryView({ dataSource, setState, showError }) {
  const container = el("div");
  const element = el("div", { class: "plot", "data-testid": "trajectory" }, container);
  /** @type {Promise<any> | null} */
  let viewPromise = null;

  async function embedChart() {
    const [spec] = await Promise.all([dataSource.fetchChart(), dataSource.loadVega()]);
    const { view } = await vegaEmbed(container, spec, { actions: false, renderer: "svg" });
    setChartDescription(container, "The decoder's states as a path in two dimensions");
    view.addEventListener("click", (/** @type {Event} */ _, /** @type {any} */ item) => {
      if (item?.mark.marktype === "symbol") setState({ step: item.datum.step, playing: false });
    });
    return view;
  }

  return {
    element,
    /** @param {State} state @param {number[][]} points @param {boolean} needsRedraw */
    async draw({ path, step }, points, needsRedraw) {
      let view;
      try {
        view = await (viewPromise ??= embedChart());
      } catch (error) {
        viewPromise = null;
        return showError(/** @type {Error} */ (error).message);
      }
      if (needsRedraw || !view.data("points").length) {
        const size = [element.clientWidth, element.clientHeight];
        const [xRange, yRange] = computeRanges(points, size);
        const labels = path.steps.map(({ label }) => label);
        const labeledIndices = selectLabeledPoints(points, labels, (xRange[1] - xRange[0]) / size[0]);
        const rows = points.map(([x, y], index) => {
          return { x, y, step: index, token: isolateBidi(labels[index]), labelled: labeledIndices.includes(index) };
        });
        view.data("points", rows);
        setTableSource(element, () => [["step", "token", "x", "y"], ...points.map((xy, i) => [i, labels[i], ...xy])]);
        if (view.width() !== size[0] || view.height() !== size[1]) view.width(size[0]).height(size[1]);
        view.signal("xRange", xRange).signal("yRange", yRange).signal("ink", getTheme().ink);
      }
      view.signal("step", step).run();
    },
  };
}
