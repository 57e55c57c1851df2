// A view as an SVG or PNG file, under a caption that says what produced it.

import { isolateBidi } from "../lib/format.js";
import { getPanelName } from "../state/selection.js";
import { serializeSvg } from "./svg_shapes.js";
import { takeSnapshot } from "./view_snapshot.js";
import { el, createSvgElement } from "../lib/dom.js";

const [PADDING, MIN_WIDTH, PNG_SCALE] = [16, 520, 2];
const [MAX_PNG_SIDE, MAX_PNG_AREA] = [16_384, 100_000_000]; // browsers limit a canvas
const BITMAP_SIDE = 1500; // pixels
const TABS_WITHOUT_SOURCE = ["Dataset", "Lessons"];

/** The visible view. @param {Element} element any element of the explorer */
export function findActiveView(element) {
  return /** @type {HTMLElement} */ (element.closest(".attnviz")?.querySelector(".stage > :not([hidden])"));
}

/** @param {State} state */
export const getViewName = (state) => getPanelName(state) ?? state.tab;

/** @param {Element} control */
function describeControl(control) {
  const name = control.ariaLabel ?? control.closest("label")?.textContent.trim() ?? "";
  if (control instanceof HTMLSelectElement) {
    const text = control.selectedOptions[0]?.text;
    return text && !text.endsWith("…") ? `${name}: ${text}` : "";
  }
  if (control instanceof HTMLInputElement) {
    if (control.type === "checkbox") return control.checked ? name : "";
    const value = control.closest("label")?.querySelector("output")?.value ?? control.value;
    return value && control.type !== "file" ? `${name}: ${isolateBidi(value)}` : "";
  }
  const pressed = control.querySelector("[aria-pressed=true]")?.textContent;
  if (!pressed || name === "Panel") return "";
  return pressed.toLowerCase().startsWith(name.toLowerCase()) ? pressed : `${name}: ${pressed}`;
}

/** The image has no controls, so the caption lists their values. @param {HTMLElement} part @param {State} state */
function describeView(part, state) {
  const { trace, tab, result, step } = state;
  const { model, score, text } = trace.request;
  /** @param {string} selector */
  const findRelevant = (selector) =>
    [...findActiveView(part).querySelectorAll(selector)].filter(
      (each) => each.checkVisibility() && (part.contains(each) || !each.closest(".card")),
    );
  const settings = findRelevant(".switcher, select, input").map(describeControl);
  if (findRelevant(".plot > button").length) settings.push("zoomed in");
  const notes = [
    settings.filter(Boolean).join(" · "),
    ...findRelevant(".panel-controls .text-note").map(({ textContent }) => textContent),
  ];
  if (TABS_WITHOUT_SOURCE.includes(tab))
    return { title: getViewName(state), notes: [tab === "Dataset" ? model : "", ...notes] };
  const scoreName = score && `${score} score${trace.isScoreTrained ? "" : " (not trained with it)"}`;
  const run = [model, trace.results[result].strategy, scoreName, `step ${step}`].filter(Boolean).join(" · ");
  return {
    title: trace.isArticle ? getViewName(state) : `${getViewName(state)}: “${isolateBidi(text)}”`,
    notes: [
      tab === "Compare" ? `Selected: ${run}` : run,
      trace.editNotes.length ? `Edited: ${trace.editNotes.join("; ")}` : "",
      ...trace.notices,
      ...notes,
    ],
  };
}

/** The browser lays the caption out off screen. @param {HTMLElement} part @param {State} state @param {number} width */
function drawCaption(part, state, width) {
  const { title, notes } = describeView(part, state);
  const caption = el(
    "div",
    { style: `position: fixed; left: -100000px; width: ${width}px; overflow-wrap: anywhere` },
    el("div", { style: "font-size: 20px; font-weight: 600" }, title),
    ...notes.map((note) => el("div", { class: "text-note", style: "font-size: 13px" }, note)),
  );
  part.closest(".attnviz")?.append(caption);
  const snapshot = takeSnapshot(caption);
  caption.remove();
  return snapshot;
}

/** @param {HTMLElement} part @param {State} state */
export function renderViewSvg(part, state) {
  const body = takeSnapshot(part);
  const caption = drawCaption(part, state, Math.max(MIN_WIDTH, body.bounds.width));
  const width = Math.ceil(Math.max(body.bounds.width, caption.bounds.width) + 2 * PADDING);
  const height = Math.ceil(caption.bounds.height + body.bounds.height + 3 * PADDING);
  const groups = [caption, body].map(({ shapes, bounds }, index) => {
    const top = PADDING + index * (caption.bounds.height + PADDING);
    const group = createSvgElement("g", {
      transform: `translate(${Math.round(PADDING - bounds.x)} ${Math.round(top - bounds.y)})`,
    });
    for (const shape of shapes) group.append(shape);
    return group;
  });
  const background = createSvgElement("rect", {
    width,
    height,
    fill: getComputedStyle(part).getPropertyValue("--paper"),
  });
  return createSvgElement("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, background, ...groups);
}

/** @param {string} url @param {(image: HTMLImageElement) => number[]} getScales @param {boolean} isSmoothed */
async function rasterizeImage(url, getScales, isSmoothed) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const [xScale, yScale] = getScales(image);
  const canvas = Object.assign(el("canvas"), { width: image.width * xScale, height: image.height * yScale });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.imageSmoothingEnabled = isSmoothed;
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/** A heatmap has one pixel for each cell, which slide programs would blur. @param {SVGImageElement} image */
async function enlargeBitmap(image) {
  const sides = [image.width, image.height].map(({ baseVal }) => Math.min(BITMAP_SIDE, PNG_SCALE * baseVal.value));
  const getScales = (/** @type {HTMLImageElement} */ { width, height }) =>
    [width, height].map((count, axis) => Math.ceil(sides[axis] / count) || 1);
  const url = (await rasterizeImage(image.href.baseVal, getScales, false)).toDataURL();
  image.removeAttribute("href");
  image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", url);
}

/** @param {HTMLElement} part @param {State} state */
export async function exportSvg(part, state) {
  const svg = renderViewSvg(part, state);
  await Promise.all(Array.from(svg.querySelectorAll("image"), enlargeBitmap));
  return new Blob([serializeSvg(svg)], { type: "image/svg+xml" });
}

/** @param {HTMLImageElement} image */
function choosePngScales({ width, height }) {
  const scale = Math.min(PNG_SCALE, MAX_PNG_SIDE / Math.max(width, height), Math.sqrt(MAX_PNG_AREA / width / height));
  if (scale < 1) throw new Error(`This view is ${width} × ${height} pixels, too large for a PNG. Export it as SVG.`);
  return [scale, scale];
}

/** @param {HTMLElement} part @param {State} state @returns {Promise<Blob>} */
export async function exportPng(part, state) {
  const url = `data:image/svg+xml,${encodeURIComponent(serializeSvg(renderViewSvg(part, state)))}`;
  const canvas = await rasterizeImage(url, choosePngScales, true);
  return new Promise((resolve, reject) =>
    canvas.toBlob((blob) =>
      blob ? resolve(blob) : reject(new Error("The browser could not encode the PNG. Export SVG.")),
    ),
  );
}
