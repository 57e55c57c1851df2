// The heatmap of the selected attention, with the current step's row highlighted.

import { getMatrix } from "../api/arrays.js";
import { el, isTouchScreen } from "../lib/dom.js";
import { Heatmap, makeUnitGrid } from "./heatmap.js";
import { formatHeadName, getSelectedHeatmap } from "../state/selection.js";

const CAPTIONS = {
  cross: "Each row is the attention that produced that output token, and sums to 1.",
  encoder: "Each row is where one source token looks. This happens once, before any step.",
  decoder: "Each row is the attention that produced that token, so it sees only earlier ones.",
};
const DECODER_ONLY_CAPTIONS = {
  cross: "Each row is the prompt's part of the attention that produced that token. The rest went to earlier output.",
  encoder: "Each row is where one prompt token looks. It sees only itself and earlier tokens.",
  decoder: "Each row is the output's part of the attention that produced that token. The rest went to the prompt.",
};

/** @param {State} state @param {number[] | null} head */
function describeRows(state, head) {
  const { trace, path, kind } = state;
  if (!trace.isDecoderOnly) {
    return CAPTIONS[kind] + (head || !trace.maskedPositions.length ? "" : describeMaskedWeight(state));
  }
  if (head) return DECODER_ONLY_CAPTIONS[kind];
  const note = path.maskNote ?? "The first token, any template and earlier output are left out, and the rest rescaled.";
  return `Each row is the attention that produced that token. ${note}`;
}

/** @param {State} state */
function describeMaskedWeight({ trace, path }) {
  if (path.maskedPercent === null) return " Special tokens and any task prefix are set aside.";
  const hasPrefix = trace.maskedPositions.some((index) => !trace.source[index].special);
  const subject = hasPrefix ? "The task prefix and special tokens" : "Special tokens";
  return ` ${subject} held ${path.maskedPercent} of the weight. They are set aside here, and the rest rescaled.`;
}

/** @param {Actions} actions @param {string} name @returns {View} */
export function createAttentionHeatmap({ setState }, name) {
  /** The row of each step; empty where rows are not steps. @type {number[]} */
  let rowIndices = [];
  const heatmap = new Heatmap(name, (row) => {
    if (rowIndices.includes(row)) setState({ step: rowIndices.indexOf(row), playing: false });
  });
  const caption = el("small", { class: "caption" });

  /** @param {Trace} trace */
  function drawVector({ vector }) {
    if (!vector) return;
    const z = getMatrix(vector.values);
    rowIndices = [];
    caption.replaceChildren(
      el("b", {}, "There is no heatmap, because this model has no attention. "),
      `The encoder packs any source, short or long, into these ${z.length * z[0].length} numbers. `,
      "They are all that the decoder gets, the same at every step. That is the bottleneck.",
    );
    heatmap.draw(makeUnitGrid(z, vector.rows, vector.scale), null);
  }

  return {
    element: el("div", { class: "figure" }, heatmap.element, caption),
    draw(state, hasChanged) {
      if (!hasChanged("path", "kind", "head", "unit", "truth", "layoutVersion")) {
        return heatmap.highlightRow(rowIndices[state.step] ?? null);
      }
      const map = getSelectedHeatmap(state);
      if (!map) return drawVector(state.trace);
      const { rows, head, axisTitles } = map;
      // A chat template's columns are all zero in the default picture, and would fill most of it.
      const isDrawn = map.columns.map(({ special }) => !(special && state.trace.isDecoderOnly && !head));
      const columns = map.columns.filter((_, index) => isDrawn[index]);
      const z = isDrawn.every(Boolean) ? map.z : map.z.map((row) => row.filter((_, index) => isDrawn[index]));
      const markers =
        state.truth && state.kind === "cross" && state.unit === "pieces" ? state.path.trueAlignment : null;
      const heads = formatHeadName(state, head);
      rowIndices = state.kind === "encoder" ? [] : map.rowIndices;
      caption.replaceChildren(
        el("b", {}, heads && `${heads[0].toUpperCase()}${heads.slice(1)}. `),
        describeRows(state, head),
        state.unit === "pieces" ? "" : " Pieces are summed across and averaged down.",
        markers ? " Dots mark the true alignment, for as long as the output is right." : "",
        isTouchScreen() ? "" : " Drag to zoom.",
      );
      heatmap.draw(
        { z, rows, columns, axisTitles, markers, valueName: "attention", scale: state.trace.attentionScale },
        rowIndices[state.step] ?? null,
      );
    },
  };
}
