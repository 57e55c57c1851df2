// Decodes packed arrays: float16, or float32 if a value exceeds the range of float16.

/** The decoded slices of each array, by index. @type {WeakMap<Api.PackedArray, Map<string, Float32Array>>} */
const decodedSlices = new WeakMap();

/** Thrown for slices of large arrays that are not loaded. The explorer fetches them and redraws. */
export class MissingArrayError extends Error {
  /** @param {ArraySlice[]} slices */
  constructor(slices) {
    super(`${slices.length} array slices are not loaded.`);
    this.slices = slices;
  }
}

/** @param {Api.PackedArray} packed @param {number[]} index @param {Uint8Array | Float32Array} data */
export function storeArray(packed, index, { buffer }) {
  const count = packed.shape.slice(index.length).reduce((all, size) => all * size, 1);
  const isHalf = buffer.byteLength === 2 * count;
  const floats = isHalf ? new Float32Array(new Float16Array(buffer)) : new Float32Array(buffer);
  decodedSlices.set(packed, (decodedSlices.get(packed) ?? new Map()).set(String(index), floats));
  return floats;
}

/** The slices to fetch before `slices` can be read. @param {ArraySlice[]} slices @returns {ArraySlice[]} */
export function findMissingSlices(slices) {
  return slices
    .filter(
      ([packed, index]) => !packed.data && !["", String(index)].some((key) => decodedSlices.get(packed)?.has(key)),
    )
    .map(([packed, index]) => [packed, packed.isBulkFetched ? [] : index]);
}

/** Reads several matrices, so that one error lists every missing slice. @param {ArraySlice[]} slices */
export function getMatrices(...slices) {
  const missing = findMissingSlices(slices);
  if (missing.length) throw new MissingArrayError(missing);
  return slices.map(getMatrixRows);
}

/** The rows of the matrix at `index`. @param {Api.PackedArray} packed @param {number[]} index */
export function getMatrix(packed, index = []) {
  return getMatrices([packed, index])[0];
}

/** @param {ArraySlice} slice must be loaded */
function getMatrixRows([packed, index]) {
  const allValues =
    decodedSlices.get(packed)?.get("") ?? (packed.data && storeArray(packed, [], Uint8Array.fromBase64(packed.data)));
  const values = /** @type {Float32Array} */ (allValues || decodedSlices.get(packed)?.get(String(index)));
  const [height, width] = packed.shape.slice(-2);
  const offset = allValues ? index.reduce((flat, i, axis) => flat * packed.shape[axis] + i, 0) : 0;
  return Array.from({ length: height }, (_, row) =>
    values.subarray((offset * height + row) * width, (offset * height + row + 1) * width),
  );
}
