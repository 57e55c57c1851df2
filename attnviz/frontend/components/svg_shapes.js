// Converts one element's box, text or graphic to SVG shapes, in viewport coordinates.

import { createSvgElement } from "../lib/dom.js";

const SVG_PROPERTIES =
  `fill fill-opacity stroke stroke-width stroke-opacity stroke-dasharray stroke-linecap stroke-linejoin
  paint-order font-family font-size font-weight font-style text-anchor dominant-baseline`.split(/\s+/);
const COLOR = /rgba?\([^)]*\)/g;
const TRANSPARENT = "rgba(0, 0, 0, 0)";
const SIDES = ["top", "right", "bottom", "left"];
// Not valid in XML.
// oxlint-disable-next-line no-control-regex
const CONTROL_CHARACTERS = /[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g;
const measurer = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
let gradientCount = 0;

/** @param {Node} node */
export function serializeSvg(node) {
  return new XMLSerializer().serializeToString(node).replaceAll(CONTROL_CHARACTERS, "\ufffd").toWellFormed();
}

/** @param {DOMRect} box @param {number} outset @param {number} radius @param {Record<string, string | number>} paint */
function createRectangle({ x, y, width, height }, outset, radius, paint) {
  const size = { width: Math.max(0, width + 2 * outset), height: Math.max(0, height + 2 * outset) };
  return createSvgElement("rect", { x: x - outset, y: y - outset, ...size, rx: radius, fill: "none", ...paint });
}

/** A legend's vertical gradient. @param {DOMRect} box @param {CSSStyleDeclaration} style */
function drawGradient(box, { backgroundImage, backgroundSize }) {
  const [colors, id] = [backgroundImage.match(COLOR) ?? [], `gradient-${gradientCount++}`];
  const stops = colors.map((color, i) =>
    createSvgElement("stop", { offset: i / (colors.length - 1), "stop-color": color }),
  );
  const width = /^[\d.]+px/.test(backgroundSize) ? parseFloat(backgroundSize) : box.width;
  return [
    createSvgElement("linearGradient", { id, x1: 0, y1: 1, x2: 0, y2: 0 }, ...stops),
    createRectangle(box, 0, 0, { width, fill: `url(#${id})` }),
  ];
}

/** @param {DOMRect} box @param {CSSStyleDeclaration} style @param {number} radius */
function drawBorders(box, style, radius) {
  const borders = SIDES.map((side) => ({
    stroke: style.getPropertyValue(`border-${side}-color`),
    "stroke-width": parseFloat(style.getPropertyValue(`border-${side}-width`)),
    "stroke-dasharray": style.getPropertyValue(`border-${side}-style`) === "dashed" ? "3 2" : "none",
  }));
  if (borders.every((border) => border["stroke-width"]))
    return [createRectangle(box, -borders[0]["stroke-width"] / 2, radius, borders[0])];
  const { left, top, right, bottom } = box;
  const corners = [`${left} ${top}`, `${right} ${top}`, `${right} ${bottom}`, `${left} ${bottom}`];
  return borders.flatMap((border, index) =>
    border["stroke-width"]
      ? createSvgElement("path", { d: `M${corners[index]} ${corners[(index + 1) % 4]}`, ...border })
      : [],
  );
}

/** The background, the borders, and the ring that marks a selection.
 * @param {DOMRect} box @param {CSSStyleDeclaration} style @param {boolean} hasOutline */
export function drawBox(box, style, hasOutline) {
  const radius = style.borderTopLeftRadius.endsWith("%") ? box.width / 2 : parseFloat(style.borderTopLeftRadius);
  const shapes = [];
  if (style.backgroundColor !== TRANSPARENT)
    shapes.push(createRectangle(box, 0, radius, { fill: style.backgroundColor }));
  if (style.backgroundImage.startsWith("linear-gradient(to top")) shapes.push(...drawGradient(box, style));
  shapes.push(...drawBorders(box, style, radius));
  const outline = hasOutline && style.outlineStyle !== "none" && ["", style.outlineColor, style.outlineWidth];
  const [, stroke, ringWidth] = outline || style.boxShadow.match(/^(rgba?\(.*?\)) 0px 0px 0px ([\d.]+)px/) || [];
  const width = parseFloat(ringWidth);
  if (width) shapes.push(createRectangle(box, width / 2, radius, { stroke, "stroke-width": width }));
  return shapes;
}

/** The rendered lines of the first `length` characters of a text node. @param {Text} node @param {number} length */
export function splitLines(node, length) {
  const range = new Range();
  const measure = (/** @type {number} */ start, /** @type {number} */ stop) => {
    range.setStart(node, start);
    range.setEnd(node, stop);
    return range.getBoundingClientRect();
  };
  range.selectNodeContents(node);
  const pattern = range.getClientRects().length > 1 ? /\S/gu : /\S(.*\S)?/gsu;
  /** @type {{start: number, stop: number, bottom: number}[]} */
  const lines = [];
  for (const { 0: text, index: start } of node.data.slice(0, length).matchAll(pattern)) {
    const [{ top, bottom, height }, last, stop] = [
      measure(start, start + text.length),
      lines.at(-1),
      start + text.length,
    ];
    if (last && top + height / 2 < last.bottom) last.stop = stop;
    else if (height) lines.push({ start, stop, bottom });
  }
  return lines.map(({ start, stop }) => ({
    text: node.data.slice(start, stop).replaceAll(/\s+/g, " "),
    box: measure(start, stop),
  }));
}

/** `textLength` keeps the layout where the viewer has other fonts.
 * @param {string} text @param {DOMRect} box @param {CSSStyleDeclaration} style */
export function drawText(text, box, { color, fontFamily, fontSize, fontStyle, fontWeight, writingMode }) {
  measurer.font = `${fontStyle} ${fontWeight} ${fontSize} ${fontFamily}`;
  const ascent = measurer.measureText(text).fontBoundingBoxAscent;
  const position = writingMode.startsWith("vertical")
    ? { transform: `translate(${box.left + ascent} ${box.bottom}) rotate(-90)`, textLength: box.height }
    : { x: box.left, y: box.top + ascent, textLength: box.width };
  const font = { "font-family": fontFamily, "font-size": fontSize, "font-style": fontStyle, "font-weight": fontWeight };
  const attributes = /** @type {Record<string, string | number>} */ (/** @type {unknown} */ (position));
  return createSvgElement("text", { ...attributes, lengthAdjust: "spacingAndGlyphs", fill: color, ...font }, text);
}

/** @param {HTMLCanvasElement} canvas @param {DOMRect} box */
export function drawCanvas(canvas, { x, y, width, height }) {
  const source = { href: canvas.toDataURL(), preserveAspectRatio: "none", style: "image-rendering: pixelated" };
  return createSvgElement("image", { x, y, width, height, ...source });
}

/** A copy of an inline SVG that needs no style sheet. @param {SVGSVGElement} svg @param {DOMRect} box */
export function copySvg(svg, { x, y, width, height }) {
  /** @param {Element} original @param {CSSStyleDeclaration | null} inherited @returns {Element[]} */
  function copyElement(original, inherited) {
    const style = getComputedStyle(original);
    if (original.matches(".hoverlayer, .draglayer, .zoomlayer")) return []; // Plotly's pointer feedback
    if (style.display === "none" && original instanceof SVGGraphicsElement) return [];
    const copy = /** @type {SVGElement} */ (original.cloneNode());
    for (const name of ["style", "tabindex", "role", "data-unformatted"]) copy.removeAttribute(name);
    for (const name of SVG_PROPERTIES) {
      const value = style.getPropertyValue(name);
      if (value === inherited?.getPropertyValue(name)) copy.removeAttribute(name);
      else copy.setAttribute(name, value);
    }
    // For printing, the copy is in the same document as the original, so it needs its own ids.
    if (copy.id) copy.id = `copy-${copy.id}`;
    for (const attribute of copy.attributes)
      attribute.value = attribute.value.replace(/^url\(["']?[^#]*#([^"')]*)["']?\)/, "url(#copy-$1)");
    if (style.opacity !== "1") copy.setAttribute("opacity", style.opacity);
    if (original.matches("image")) copy.style.imageRendering = "pixelated";
    for (const child of original.childNodes)
      copy.append(...(child instanceof Element ? copyElement(child, style) : [child.cloneNode()]));
    return [copy];
  }
  const copies = copyElement(svg, null);
  for (const [name, value] of Object.entries({ x, y, width, height })) copies[0].setAttribute(name, String(value));
  return copies;
}
