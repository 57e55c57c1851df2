// Tokens as the labels of a Plotly axis.

import { isolateBidi } from "../lib/format.js";

export const CHARACTER_WIDTH_RATIO = 0.555; // approximate character width / font size
export const MIN_FONT_SIZE = 10;
const FULL_WIDTH = /[\u2e80-\ud7af\uff00-\uff60]/g; // CJK and Hangul, 1 em each
const MAX_TICK_COUNT = 80;
const TOOLTIP_LINE = /\S.{0,47}(?=\s|$)|\S{48}/gu;

/** @typedef {{labels: string[], capacity: number, leader?: string}} Axis */

/** Plotly parses a subset of HTML in labels. @param {string} text */
export function escapePlotlyText(text) {
  return isolateBidi(text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"));
}

/** @param {string} text @param {number} maxLength */
export function shortenLabel(text, maxLength) {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : text;
}

/** For a tooltip, which Plotly does not wrap. @param {string} text */
export function wrapPlotlyText(text) {
  return (text.match(TOOLTIP_LINE) ?? [""]).map(escapePlotlyText).join("<br>");
}

/** @param {string[]} labels @param {number} fontSize */
export function estimateLabelWidth(labels, fontSize) {
  const getEms = (/** @type {string} */ text) =>
    CHARACTER_WIDTH_RATIO * text.length + (1 - CHARACTER_WIDTH_RATIO) * (text.match(FULL_WIDTH)?.length ?? 0);
  return fontSize * Math.max(0, ...labels.map(getEms));
}

/** How to keep every row's label: in a smaller font, or else in two columns, where every second
 * label has a leader line that passes between its neighbors.
 * @param {string[]} labels @param {number} height @param {number} maxFontSize @param {number} maxWidth */
export function fitRowLabels(labels, height, maxFontSize, maxWidth) {
  const limitFontSize = (/** @type {number} */ pitch) => Math.min(maxFontSize, Math.floor(pitch));
  const single = limitFontSize(height / labels.length);
  const double = limitFontSize((1.9 * height) / labels.length);
  const leaderLength = Math.ceil(estimateLabelWidth(labels, 1) + 0.5); // a dash is 1 em wide
  const doubleWidth = estimateLabelWidth(labels, double) + leaderLength * double;
  if (single < MIN_FONT_SIZE && double >= MIN_FONT_SIZE - 1 && doubleWidth < maxWidth) {
    const leader = `<span style="fill:#98a2b0"> ${"—".repeat(leaderLength)}</span>`;
    return { labels, fontSize: double, width: doubleWidth, capacity: labels.length, leader };
  }
  const fontSize = single < MIN_FONT_SIZE ? Math.min(maxFontSize, 13) : single;
  return { labels, fontSize, width: estimateLabelWidth(labels, fontSize), capacity: height / fontSize, leader: "" };
}

/** How to keep every slanted label: in a smaller font, or else upright.
 * @param {string[]} labels @param {number} width @param {number} maxFontSize */
export function fitSlantedLabels(labels, width, maxFontSize) {
  for (const [angle, spacing] of [
    [-50, 0.75],
    [-90, 1],
  ]) {
    const fontSize = Math.min(maxFontSize, Math.floor((spacing * width) / labels.length));
    if (fontSize >= MIN_FONT_SIZE && labels.length <= MAX_TICK_COUNT)
      return { labels, fontSize, angle, capacity: labels.length };
  }
  const fontSize = Math.min(maxFontSize, 13);
  return { labels, fontSize, angle: -50, capacity: (0.75 * width) / fontSize };
}

/** Ticks are indices, so repeated tokens stay distinct. At most `capacity` labels are drawn.
 * @param {Axis} axis @param {number[]} range */
export function computeTicks({ labels, capacity, leader = "" }, range = [0, labels.length - 1]) {
  const first = Math.max(0, Math.ceil(Math.min(...range)));
  const last = Math.min(labels.length - 1, Math.floor(Math.max(...range)));
  const stride = Math.max(1, Math.ceil((last - first + 1) / Math.min(MAX_TICK_COUNT, capacity)));
  const tickvals = [];
  for (let index = first; index <= last; index += stride) tickvals.push(index);
  return { tickvals, ticktext: tickvals.map((index) => escapePlotlyText(labels[index]) + (index % 2 ? leader : "")) };
}

/** The pixels by which slanted labels overflow the last column. @param {string[]} labels @param {number} fontSize @param {number} width */
export function computeOverhang(labels, fontSize, width) {
  const getDistanceToEdge = (/** @type {number} */ index) => ((labels.length - index - 0.5) * width) / labels.length;
  return Math.max(
    ...labels.map((text, index) => 0.65 * estimateLabelWidth([text], fontSize) + 6 - getDistanceToEdge(index)),
  );
}
