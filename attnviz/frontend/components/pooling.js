// Max-pools a matrix to its size in pixels. The browser's own downscaling skips rows and columns, and so
// loses peaks. Pooling depends on the zoom, so a standalone file cannot leave it to Python.

const MIN_MARK_PIXELS = 2; // per side of a pooled block

/** An index range on one axis, in blocks of `stride`. @typedef {{first: number, stop: number, stride: number}} Span */

/** The row span and the column span that are visible in `ranges`.
 * @param {number[]} counts @param {number[]} pixels @param {(number[] | undefined)[]} ranges @returns {Span[]} */
function computeSpans(counts, pixels, ranges) {
  const bounds = counts.map((count, axis) => {
    const clamped = (ranges[axis] ?? [0, count]).map((end) => Math.max(0, Math.min(count - 1, Math.round(end))));
    return { first: Math.min(...clamped), stop: Math.max(...clamped) + 1 };
  });
  const densities = bounds.map(({ first, stop }, axis) => (stop - first) / pixels[axis]);
  const isPooled = Math.max(...densities) > 1;
  return bounds.map((each, axis) => ({ ...each, stride: isPooled ? Math.ceil(MIN_MARK_PIXELS * densities[axis]) : 1 }));
}

/** For each block, the cell that is furthest from `neutral`, as row × width + column.
 * @param {Float32Array[]} z @param {Span} rowSpan @param {Span} columnSpan @param {number} neutral */
export function maxPool(z, rowSpan, columnSpan, neutral) {
  const [width, count] = [z[0].length, Math.ceil((columnSpan.stop - columnSpan.first) / columnSpan.stride)];
  const blocks = [];
  for (let top = rowSpan.first; top < rowSpan.stop; top += rowSpan.stride) {
    const [cells, magnitudes] = [new Int32Array(count), new Float32Array(count).fill(-1)];
    for (let row = top; row < Math.min(rowSpan.stop, top + rowSpan.stride); row++) {
      const values = z[row];
      for (let column = columnSpan.first; column < columnSpan.stop; column++) {
        const block = ((column - columnSpan.first) / columnSpan.stride) | 0;
        const magnitude = Math.abs(values[column] - neutral);
        if (magnitude <= magnitudes[block]) continue;
        magnitudes[block] = magnitude;
        cells[block] = row * width + column;
      }
    }
    blocks.push(cells);
  }
  return blocks;
}

export class PooledMatrix {
  /** @param {Float32Array[]} z @param {(string | number)[][]} labels of the rows and the columns
   * @param {number[]} pixels height and width @param {number} neutral see `maxPool` */
  constructor(z, labels, pixels, neutral) {
    this.z = z;
    this.labels = labels;
    this.pixels = pixels;
    this.neutral = neutral;
    this.isPooled = labels.some((side, axis) => side.length > pixels[axis]);
    /** For each pooled block, the flat index of its cell. @type {Int32Array[]} */
    this.sourceCells = [];
  }

  /** A Plotly trace's data, and the number of cells per block. @param {number[][]} ranges if zoomed */
  getVisibleData(ranges) {
    const [{ z }, [rows, columns]] = [this, this.labels];
    const count = columns.length;
    if (!this.isPooled) {
      const text = rows.map((name) => Array(count).fill(name));
      return { data: { z, text, customdata: Array(rows.length).fill(columns) }, blockSize: 1 };
    }
    const [rowSpan, columnSpan] = computeSpans([rows.length, count], this.pixels, ranges);
    this.sourceCells = maxPool(z, rowSpan, columnSpan, this.neutral);
    const lines = this.sourceCells.map((line) => {
      const [values, text, customdata] = [new Float32Array(line.length), Array(line.length), Array(line.length)];
      for (let index = 0; index < line.length; index++) {
        const row = (line[index] / count) | 0;
        values[index] = z[row][line[index] % count];
        text[index] = rows[row];
        customdata[index] = columns[line[index] % count];
      }
      return { values, text, customdata };
    });
    const data = {
      z: lines.map(({ values }) => values),
      text: lines.map(({ text }) => text),
      customdata: lines.map(({ customdata }) => customdata),
      x0: columnSpan.first + (columnSpan.stride - 1) / 2,
      dx: columnSpan.stride,
      y0: rowSpan.first + (rowSpan.stride - 1) / 2,
      dy: rowSpan.stride,
    };
    return { data, blockSize: rowSpan.stride * columnSpan.stride };
  }

  /** The row and column of the cell that a mark shows. @param {number[]} mark @returns {[number, number]} */
  getCellIndex([row, column]) {
    if (!this.isPooled) return [row, column];
    const [cell, count] = [this.sourceCells[row][column], this.labels[1].length];
    return [Math.floor(cell / count), cell % count];
  }
}
