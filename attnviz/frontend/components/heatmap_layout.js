// The size, margins and label fonts of a heatmap in its container.

import { getFontSize } from "../lib/dom.js";
import {
  MIN_FONT_SIZE,
  computeOverhang,
  estimateLabelWidth,
  fitRowLabels,
  fitSlantedLabels,
  shortenLabel,
  CHARACTER_WIDTH_RATIO,
} from "./labels.js";

const MAX_LABEL_LENGTH = 18; // characters
const MIN_PLOT_PIXELS = 30; // per side
const NOTE_HEIGHT = 14; // pixels under the heatmap
const MAX_CELL_SIZE = { width: 8, height: 5.5 }; // in ems
const MAX_CELL_ASPECT = 2; // height / width, between tokens

/**
 * The font is the container's, so that the style sheets scale it.
 * @param {HTMLElement} container
 * @param {object} content
 * @param {string[]} content.rowNames
 * @param {string[]} content.columnNames empty for the units of a hidden state
 * @param {number} content.columnCount
 * @param {string | null} content.legendLabel the widest; null for a compact heatmap
 * @param {boolean} content.hasTitles
 */
export function computeHeatmapLayout(container, { rowNames, columnNames, columnCount, legendLabel, hasTitles }) {
  const { clientWidth, clientHeight } = container;
  const baseFontSize = getFontSize(container);
  const fontSize = legendLabel === null ? Math.max(MIN_FONT_SIZE, Math.round(0.8 * baseFontSize)) : baseFontSize;
  const rowCount = rowNames.length;
  const rowLabels = rowNames.map((name) => shortenLabel(name, MAX_LABEL_LENGTH));
  // Slanted labels may take a quarter of the height.
  const slantedLength = Math.max(7, Math.floor(clientHeight / 4 / (0.8 * CHARACTER_WIDTH_RATIO * fontSize)));
  const fitsHorizontally = estimateLabelWidth(columnNames, fontSize) < (0.75 * clientWidth) / columnCount;
  const columnLength = fitsHorizontally ? MAX_LABEL_LENGTH : Math.min(MAX_LABEL_LENGTH, slantedLength);
  const columnLabels = columnNames.map((name) => shortenLabel(name, columnLength));
  hasTitles &&= clientHeight >= Math.max(240, 12 * rowCount);
  const titleSize = hasTitles ? 1.7 * fontSize : 0;
  const legendWidth = legendLabel === null ? 10 : 28 + estimateLabelWidth([legendLabel, "-0.0"], fontSize);

  const margin = { l: 0, r: legendWidth, t: 0, b: 6, pad: 2 };
  const clampSide = (/** @type {number[]} */ ...limits) => Math.max(MIN_PLOT_PIXELS, Math.min(...limits));
  const getWidth = () => clampSide(clientWidth - margin.l - margin.r, MAX_CELL_SIZE.width * baseFontSize * columnCount);
  const getHeight = () =>
    clampSide(
      clientHeight - margin.t - margin.b,
      MAX_CELL_SIZE.height * baseFontSize * rowCount,
      columnNames.length ? Math.max((MAX_CELL_ASPECT * getWidth()) / columnCount, 2 * fontSize) * rowCount : Infinity,
    );
  let yaxis = { labels: rowLabels, fontSize, width: estimateLabelWidth(rowLabels, fontSize), capacity: 0, leader: "" };
  let xaxis = { labels: columnLabels, fontSize, angle: 0, capacity: columnCount };
  // Each axis's labels shorten the other axis, so the second pass corrects the first.
  for (let pass = 0; pass < 2; pass++) {
    Object.assign(margin, { l: yaxis.width + 14 + titleSize, r: legendWidth, t: fontSize + 9 + titleSize });
    if (estimateLabelWidth(columnLabels, fontSize) > getWidth() / columnCount) {
      xaxis = fitSlantedLabels(columnLabels, getWidth(), fontSize);
      const isUpright = xaxis.angle === -90;
      margin.t += (isUpright ? 1 : 0.8) * estimateLabelWidth(columnLabels, xaxis.fontSize) - 6;
      if (!isUpright) margin.r = Math.max(margin.r, computeOverhang(columnLabels, xaxis.fontSize, getWidth()));
    }
    margin.b = 6 + (rowCount > getHeight() || columnCount > getWidth() ? NOTE_HEIGHT : 0);
    yaxis = fitRowLabels(rowLabels, getHeight(), fontSize, clientWidth / 3);
  }
  margin.l = yaxis.width + 14 + titleSize;
  const [width, height] = [getWidth(), getHeight()];
  const left = Math.max(0, (clientWidth - width - margin.l - margin.r) / 2);
  return { fontSize, margin, width, height, left, xaxis, yaxis, hasTitles };
}
