// The numbers of a view as CSV: one table for each heatmap, chart, diagram, list or table in it.

import { readTableSource } from "../lib/table_sources.js";

/** @typedef {import("../lib/table_sources.js").Rows} Rows */

const PRINTED_NUMBER = /^[−-]?\d+(\.\d+)?$/;

/** @param {Element} element */
function readText(element) {
  const text = element instanceof HTMLElement ? element.innerText : element.textContent;
  return text.replaceAll(/\s+/g, " ").trim();
}

/** @param {string} text */
const parseNumber = (text) => (PRINTED_NUMBER.test(text) ? Number(text.replace("−", "-")) : text);

/** A cell of a numeric column becomes a number. @param {Element} cell */
function readCell(cell) {
  const swatch = cell.querySelector(":scope > .swatch:first-child")?.textContent;
  const text = swatch ? readText(cell).replace(swatch, "$& ") : readText(cell);
  return cell.matches(".number") ? parseNumber(text) : text;
}

/** The tooltip and the labels of each group that has a <title> and shows a decimal number.
 * @param {Element} svg @returns {Rows} */
function readDiagram(svg) {
  const readGroup = (/** @type {Element} */ group) => Array.from(group.querySelectorAll("title, text"), readText);
  return Array.from(svg.querySelectorAll(":has(> title)"), readGroup)
    .filter((texts) => texts.some((text) => /\d\.\d/.test(text)))
    .map((texts) => texts.map((text) => (text.includes(".") ? parseNumber(text) : text)));
}

/** @param {Element} element @returns {Rows | undefined} */
function readMarkup(element) {
  if (element instanceof SVGSVGElement) return readDiagram(element);
  if (element instanceof HTMLTableElement) return Array.from(element.rows, ({ cells }) => Array.from(cells, readCell));
  if (!element.matches("ol")) return undefined;
  const readItem = (/** @type {Element} */ item) => Array.from(item.querySelectorAll("bdi, span"), readText);
  return Array.from(element.children, (item) => readItem(item).filter(Boolean));
}

/** The name of a thumbnail, the label of a table's row, or the heading of a card. @param {Element} element */
function findTitle(element) {
  const rowLabel = element.closest("tr")?.firstElementChild?.textContent;
  const heading = element.closest(".card")?.querySelector("h2")?.textContent;
  const thumbnailName = element.closest("button")?.title;
  if (thumbnailName) return `${thumbnailName} (a thumbnail: a large matrix is max-pooled)`;
  return rowLabel || heading || "";
}

/** @param {Element} element @returns {{title: string, rows: Rows}[]} */
function collectTables(element) {
  if (!element.checkVisibility()) return [];
  const [sourceRows, title] = [readTableSource(element), findTitle(element)];
  if (sourceRows) return [{ title, rows: sourceRows }];
  const rows = readMarkup(element);
  const nested = element instanceof SVGElement ? [] : [...element.children].flatMap(collectTables);
  return rows?.length ? [{ title, rows }, ...nested] : nested;
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in `csv_writer.py`.
 * @param {string | number} cell */
function formatCell(cell) {
  if (typeof cell === "number") return String(cell);
  const text = String(cell).replaceAll(/[\u2068\u2069]/g, "");
  return `"${/^(\s*[=+\-@]|[\t\r])/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** Several tables are each under a title, with a blank line between them. @param {Element} root */
export function exportCsv(root) {
  const tables = collectTables(root);
  if (!tables.length) throw new Error("This view has no numbers to save as CSV. Export it as SVG or PNG.");
  const sections = tables.map(({ title, rows }) =>
    [...(title && tables.length > 1 ? [[title]] : []), ...rows].map((row) => `${row.map(formatCell)}\r\n`).join(""),
  );
  return new Blob([`\ufeff${sections.join("\r\n")}`], { type: "text/csv" });
}
