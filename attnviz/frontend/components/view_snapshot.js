// Draws a part of the page as SVG, as it is laid out, except that scrolled content is shown whole.

import { createSvgElement } from "../lib/dom.js";
import { copySvg, drawBox, drawCanvas, drawText, splitLines } from "./svg_shapes.js";

const CONTROLS = "input, select, label, .switcher, .panel-controls, .progress, .plot > button, button.download";
const POINTER_HINT = /(?<=^\s*|\. )(Click|Drag|Hover) [^.“”]*\.\s*$/;

/**
 * @typedef {object} Drawing
 * @property {Element[]} shapes
 * @property {DOMRect[]} boxes the bounds of the shapes
 * @property {number[]} growth the pixels added to the element's width and height
 */

/** @param {DOMRect[]} boxes */
function mergeBoxes(boxes) {
  if (!boxes.length) return [];
  return [
    boxes.reduce((a, b) => {
      const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
      return new DOMRect(x, y, Math.max(a.right, b.right) - x, Math.max(a.bottom, b.bottom) - y);
    }),
  ];
}

/** Scrolls every container to its origin, and wraps shortened headings within their present height, so that
 * nothing else moves. Returns a function that undoes both. @param {HTMLElement} root */
function revealOverflow(root) {
  const scrolled = [root, ...root.querySelectorAll("*")]
    .filter((element) => element instanceof HTMLElement && (element.scrollLeft || element.scrollTop))
    .map((element) => ({ element, left: element.scrollLeft, top: element.scrollTop }));
  const headings = [...root.querySelectorAll("h2")]
    .filter((element) => element.scrollWidth > element.clientWidth)
    .map((element) => ({ element, css: element.style.cssText, box: element.getBoundingClientRect() }));
  for (const { element } of scrolled) element.scrollTo(0, 0);
  for (const { element, box } of headings) {
    const size = `width: ${box.width}px; height: ${box.height}px`;
    element.style.cssText += `;${size}; white-space: normal; overflow: auto; overflow-wrap: anywhere; scrollbar-width: none`;
  }
  return () => {
    for (const { element, css } of headings) element.style.cssText = css;
    for (const { element, left, top } of scrolled) element.scrollTo(left, top);
  };
}

/** A line that is clipped on screen is condensed to end at `maxRight`.
 * @param {Text} node @param {Element} parent @param {number} maxRight @returns {Drawing} */
function drawTextNode(node, parent, maxRight) {
  const hint = parent.matches("small, .text-note") && POINTER_HINT.exec(node.data);
  const lines = splitLines(node, hint ? hint.index : node.length);
  for (const { box } of lines) if (box.left < maxRight) box.width = Math.min(box.width, maxRight - box.left);
  const shapes = lines.map(({ text, box }) => drawText(text, box, getComputedStyle(parent)));
  return { shapes, boxes: lines.map(({ box }) => box), growth: [0, 0] };
}

/** A child that grew moves the later children that are right of it or below it.
 * @param {Element} element @param {number} maxRight @returns {Drawing} */
function drawChildren(element, maxRight) {
  /** @type {Drawing} */
  const drawing = { shapes: [], boxes: [], growth: [0, 0] };
  /** @type {{box: DOMRect, shift: number[]}[]} */
  const grown = [];
  const [oldEnd, newEnd] = [
    [-Infinity, -Infinity],
    [-Infinity, -Infinity],
  ];
  for (const child of element.childNodes) {
    if (!(child instanceof Element || child instanceof Text)) continue;
    const isText = child instanceof Text;
    const { shapes, boxes, growth } = isText ? drawTextNode(child, element, maxRight) : drawElement(child, maxRight);
    if (!shapes.length) continue;
    const box = isText ? boxes[0] : child.getBoundingClientRect();
    const [x, y] = [
      Math.max(0, ...grown.filter((each) => each.box.right <= box.left + 1).map(({ shift }) => shift[0])),
      Math.max(0, ...grown.filter((each) => each.box.bottom <= box.top + 1).map(({ shift }) => shift[1])),
    ];
    const shift = [x + growth[0], y + growth[1]];
    if (growth.some(Boolean)) grown.push({ box, shift });
    [box.right, box.bottom].forEach((end, axis) => {
      oldEnd[axis] = Math.max(oldEnd[axis], end);
      newEnd[axis] = Math.max(newEnd[axis], end + shift[axis]);
      drawing.growth[axis] = newEnd[axis] - oldEnd[axis];
    });
    drawing.shapes.push(
      ...(x || y ? [createSvgElement("g", { transform: `translate(${x} ${y})` }, ...shapes)] : shapes),
    );
    drawing.boxes.push(...boxes.map((each) => new DOMRect(each.x + x, each.y + y, each.width, each.height)));
  }
  return drawing;
}

/** @param {Element} element @param {number} maxRight @param {boolean} hasBox @returns {Drawing} */
function drawElement(element, maxRight, hasBox = true) {
  const [style, box] = [getComputedStyle(element), element.getBoundingClientRect()];
  const isHidden = style.display === "none" || style.visibility === "hidden" || element.matches(CONTROLS);
  if (isHidden) return { shapes: [], boxes: [], growth: [0, 0] };
  if (element instanceof SVGSVGElement) return { shapes: copySvg(element, box), boxes: [box], growth: [0, 0] };

  const isScrollable = [style.overflowX, style.overflowY].map((value) => /auto|scroll/.test(value));
  const contentRight = isScrollable[0] ? Infinity : style.overflowX === "hidden" ? box.right : maxRight;
  const content =
    element instanceof HTMLCanvasElement
      ? { shapes: [drawCanvas(element, box)], boxes: [box], growth: [0, 0] }
      : drawChildren(element, contentRight);
  const overflow = [element.scrollWidth - element.clientWidth, element.scrollHeight - element.clientHeight];
  const growth = content.growth.map((pixels, axis) => pixels + (isScrollable[axis] ? overflow[axis] : 0));
  const fragments = hasBox ? [...element.getClientRects()] : [];
  const boxes = fragments.map(({ x, y, width, height }) => new DOMRect(x, y, width + growth[0], height + growth[1]));
  const background = boxes.flatMap((each) => drawBox(each, style, !element.matches(":focus-visible")));
  const shapes = [...background, ...content.shapes];
  return {
    shapes: style.opacity === "1" ? shapes : [createSvgElement("g", { opacity: style.opacity }, ...shapes)],
    boxes: mergeBoxes([...(background.length ? boxes : []), ...content.boxes]),
    growth,
  };
}

/** The shapes of `root` without its own border or any control, and their bounds. @param {HTMLElement} root */
export function takeSnapshot(root) {
  const restore = revealOverflow(root);
  try {
    const { shapes, boxes } = drawElement(root, Infinity, false);
    return { shapes, bounds: boxes[0] ?? new DOMRect() };
  } finally {
    restore();
  }
}
