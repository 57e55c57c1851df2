// The numbers behind an element that draws them, for the CSV export.

/** @typedef {(string | number)[][]} Rows */

/** @type {WeakMap<Element, () => Rows>} */
const sources = new WeakMap();

/** `getRows` is called at export time. @param {Element} element @param {() => Rows} getRows */
export const setTableSource = (element, getRows) => void sources.set(element, getRows);

/** @param {Element} element */
export const readTableSource = (element) => sources.get(element)?.();

/** A header row, then one row for each record. @param {Record<string, any>[]} records @returns {Rows} */
export function convertRecordsToRows(records) {
  const keys = [...new Set(records.flatMap(Object.keys))];
  return [keys, ...records.map((record) => keys.map((key) => record[key] ?? ""))];
}

/** Arrays travel as float16, so further digits are noise. @param {Float32Array} values */
export const roundValues = (values) => Array.from(values, (value) => Number(value.toPrecision(4)));
