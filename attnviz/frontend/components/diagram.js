// Draws a diagram of `plotting/diagram.py` as SVG.

import { getMatrix } from "../api/arrays.js";
import { renderCanvas } from "../lib/colors.js";
import { createSvgElement, el } from "../lib/dom.js";

/** @param {Api.Shape} shape */
function renderShape({ tag, style, attributes, text = "", values, scale }) {
  const image = values && { href: renderCanvas(getMatrix(values), scale).toDataURL(), preserveAspectRatio: "none" };
  return createSvgElement(
    tag,
    { .../** @type {Record<string, string | number>} */ (attributes), ...image, class: style },
    text,
  );
}

/** @param {Api.DiagramGroup} group @param {Dispatch} dispatch */
function renderGroup({ title, action, shapes }, dispatch) {
  const visibleText = shapes
    .map(({ text = "" }) => text)
    .filter(Boolean)
    .join(" ");
  const attributes = action ? { role: "button", tabindex: 0, "aria-label": `${visibleText} ${title}` } : undefined;
  const element = createSvgElement("g", attributes ?? {}, ...shapes.flatMap((shape) => [renderShape(shape), " "]));
  if (title) element.prepend(createSvgElement("title", {}, title));
  if (!action) return element;
  element.addEventListener("click", () => dispatch(action));
  element.addEventListener("keydown", ({ key }) => key === "Enter" && dispatch(action));
  return element;
}

/** @param {Api.DiagramBlock} block @param {Dispatch} dispatch */
export function renderDiagram({ name, width, height, description, groups }, dispatch) {
  const attributes = { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": description };
  const svg = createSvgElement("svg", attributes, ...groups.map((group) => renderGroup(group, dispatch)));
  svg.style.setProperty("--width", `${width}px`);
  return el("div", { class: "plot diagram", "data-testid": name }, svg);
}
