// Renders the inline elements of a text block or a table cell.

import { getMatrix } from "../api/arrays.js";
import { renderCanvas } from "../lib/colors.js";
import { createBar, createButton, downloadFile, el, createSwatch } from "../lib/dom.js";

/** @param {Api.Button} button @param {Dispatch} dispatch */
function renderButton({ text, name = text, action, pressed, thumbnail }, dispatch) {
  const element = createButton(name, el("bdi", {}, text), () => dispatch(action));
  if (typeof pressed === "boolean") element.ariaPressed = String(pressed);
  if (thumbnail) {
    element.className = "thumbnail";
    element.prepend(renderCanvas(getMatrix(thumbnail)));
  }
  return element;
}

/** @param {Api.Inline} part @param {Dispatch} dispatch @returns {HTMLElement | string} */
export function renderInline(part, dispatch) {
  if (typeof part === "string") return part;
  if ("swatch" in part) return createSwatch(part.swatch);
  if ("action" in part) return renderButton(part, dispatch);
  if ("bar" in part)
    return el("span", { class: `measure ${part.style}` }, createBar(part.bar), el("bdi", {}, part.text));
  if ("strip" in part)
    return el("span", { class: "strip" }, renderCanvas(getMatrix(part.strip), part.scale), el("small", {}, part.text));
  if ("filename" in part) {
    const saveFile = () => downloadFile(part.filename, new Blob([part.content]));
    return Object.assign(createButton(part.text, part.text, saveFile), { className: "download" });
  }
  return el(part.style === "marked" ? "mark" : "bdi", { class: part.style }, part.text);
}

/** @param {Api.TextBlock} block @param {Dispatch} dispatch */
export function renderText({ parts, style, name }, dispatch) {
  const element = el(
    style === "heading" ? "h2" : "div",
    { class: `text-${style}` },
    ...parts.map((part) => renderInline(part, dispatch)),
  );
  if (name) element.dataset.testid = name;
  if (style === "heading") element.title = element.textContent ?? "";
  if (style === "output") element.tabIndex = 0;
  return element;
}
