// Color-blind-safe palettes: blue for attention, purple and green for signed values, amber for gates.

import PALETTE from "../styles/palette.json" with { type: "json" };
import { roundValues, setTableSource } from "./table_sources.js";

export const ACCENT = PALETTE.accent;

export function getTheme() {
  return document.body.classList.contains("dark") ? PALETTE.dark : PALETTE.light;
}

/** [red, green, blue] at `position`, in [0, 1]. @param {number} position @param {number[][]} stops */
function interpolateColor(position, stops) {
  const [from, to] = position < 0.5 ? stops : stops.slice(1);
  const fraction = position < 0.5 ? 2 * position : 2 * position - 1;
  return from.map((channel, i) => Math.round(channel + (to[i] - channel) * fraction));
}

/** Shade an element by a weight and keep its text legible; null clears it.
 * @param {HTMLElement} element @param {number | null} weight */
export function shadeElement(element, weight) {
  const color = weight === null ? null : interpolateColor(weight, getTheme().attention);
  const isLight = color && 0.3 * color[0] + 0.59 * color[1] + 0.11 * color[2] > 113;
  element.style.background = color ? `rgb(${color})` : "";
  element.style.color = color ? (isLight ? "#000" : "#fff") : "";
}

/** @type {Map<number[][], Uint32Array>} */
const palettes = new Map();

/** A palette as a lookup table of 256 RGBA pixels. @param {number[][]} stops */
function getPalettePixels(stops) {
  const computeLevels = () => Array.from({ length: 256 }, (_, level) => [...interpolateColor(level / 255, stops), 255]);
  const pixels = palettes.get(stops) ?? new Uint32Array(new Uint8Array(computeLevels().flat()).buffer);
  palettes.set(stops, pixels);
  return pixels;
}

/** One pixel for each cell. The default `scale` is that of attention.
 * @param {Float32Array[]} z @param {Pick<Api.ColorScale, "palette" | "min" | "max">} [scale] */
export function renderCanvas(z, { palette, min, max } = { palette: "attention", min: 0, max: 1 }) {
  const image = new ImageData(z[0].length, z.length);
  const [colors, pixels] = [getPalettePixels(getTheme()[palette]), new Uint32Array(image.data.buffer)];
  let index = 0;
  for (const row of z) {
    for (const value of row) pixels[index++] = colors[Math.round(255 * Math.min(1, (value - min) / (max - min)))];
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.classList.toggle("pixelated", Math.max(image.width, image.height) <= 32); // nearest-neighbor downscaling would skip cells
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  setTableSource(canvas, () => z.map(roundValues));
  return canvas;
}
