// The States tab: hidden states by layer, their similarities, and their path in two dimensions.

import { getMatrices } from "../api/arrays.js";
import { el, createSwitcher } from "../lib/dom.js";
import { Heatmap, makeUnitGrid } from "./heatmap.js";
import { createTrajectoryView } from "./trajectory.js";

const MAX_LAYER_BUTTONS = 6;
/** @type {[string, string][]} */
const PAIRS = [
  ["Decoder", "decoder"],
  ["Encoder", "encoder"],
  ["Decoder × encoder", "both"],
];
/** @type {[string, string][]} */
const DECODER_ONLY_PAIRS = [
  ["Output", "decoder"],
  ["Prompt", "encoder"],
  ["Output × prompt", "both"],
];

/** @param {Actions} actions @returns {View} */
export function createStatesTab(actions) {
  const { setState } = actions;
  let compare = "";
  const selectStep = (/** @type {number} */ step) => setState({ step, playing: false });
  const encoder = new Heatmap("encoder-states");
  const decoder = new Heatmap("decoder-states", selectStep);
  const similarity = new Heatmap("similarities", (row) => compare !== "encoder" && selectStep(row));
  const steps = createTrajectoryView(actions);
  const layers = createSwitcher("Layer", (/** @type {number} */ depth) => setState({ depth }));
  const layerList = el("select", { "aria-label": "Layer shown" });
  layerList.addEventListener("change", () => setState({ depth: Number(layerList.value) }));
  const pairs = createSwitcher("States compared", (/** @type {string} */ compare) => setState({ compare }));
  const [encoderTitle, decoderTitle, similarNote, variance] = [el("h2"), el("h2"), el("small"), el("small")];

  /** @param {HTMLElement} plot @param {HTMLElement[]} heading */
  const createCard = (plot, ...heading) =>
    el("div", { class: "card" }, el("div", { class: "toolbar" }, ...heading), plot);

  const missingNotice = el("p", {}, "This file holds states only for finished outputs. Choose one above.");
  return {
    element: el(
      "div",
      { class: "tab states" },
      missingNotice,
      createCard(encoder.element, encoderTitle, layers.element, layerList),
      createCard(similarity.element, el("h2", {}, "Cosine similarity"), pairs.element, similarNote),
      createCard(decoder.element, decoderTitle, el("small", {}, "Each row is the state that produced that token.")),
      createCard(steps.element, el("h2", {}, "The decoder's path"), variance),
    ),
    draw(state, hasChanged) {
      const { trace, path, step } = state;
      if (!hasChanged("path", "depth", "compare", "layoutVersion", "step")) return;
      missingNotice.hidden = Boolean(path.states);
      if (!path.states) return;
      const { values, scales, similarities, sourceSimilarities, projections } = path.states;
      compare = state.compare;
      const counts = [trace.states.values.shape[0], values.shape[0]];
      const layerCount = Math.max(...counts);
      const depth = Math.min(state.depth, layerCount - 1);
      const [encoderLayer, layer] = counts.map((count) => Math.min(count - 1, layerCount - 1 - depth));
      const needsRedraw = hasChanged("path", "depth", "layoutVersion");
      const similarRow = compare === "encoder" ? null : step;

      /** @type {[string, number][]} */
      const depths = Array.from({ length: layerCount }, (_, index) => [`Layer ${index}`, layerCount - 1 - index]);
      layers.element.hidden = layerCount > MAX_LAYER_BUTTONS;
      layerList.hidden = !layers.element.hidden;
      layers.show(depths, depth);
      if (layerList.length !== layerCount) {
        layerList.replaceChildren(...depths.map(([label, value]) => new Option(label, `${value}`)));
      }
      layerList.value = `${depth}`;
      const names = trace.isDecoderOnly ? DECODER_ONLY_PAIRS : PAIRS;
      const [[decoderName], [encoderName]] = names;
      pairs.show(names, compare);
      /** @type {ArraySlice} */
      const cosines =
        compare === "encoder"
          ? [trace.states.similarities, [encoderLayer]]
          : [compare === "both" ? sourceSimilarities : similarities, [layer]];
      const [encoderValues, decoderValues, z] = getMatrices(
        [trace.states.values, [encoderLayer]],
        [values, [layer]],
        cosines,
      );
      if (needsRedraw) {
        encoderTitle.textContent = `${encoderName} states, layer ${encoderLayer}`;
        decoderTitle.textContent = `${decoderName} states, layer ${layer}`;
        variance.textContent = `Two principal components, which keep ${projections[layer].variancePercent} of the variance.`;
        encoder.draw(makeUnitGrid(encoderValues, trace.source, trace.states.scales[encoderLayer]), null);
        decoder.draw(makeUnitGrid(decoderValues, path.steps, scales[layer]), step);
      }
      if (needsRedraw || hasChanged("compare")) {
        const rows = compare === "encoder" ? trace.source : path.steps;
        const columns = compare === "decoder" ? path.steps : trace.source;
        similarNote.textContent = compare === "both" ? `${encoderName}'s last layer. Not attention.` : "";
        similarity.draw({ z, rows, columns, valueName: "cosine", scale: trace.similarityScale }, similarRow);
      }
      decoder.highlightRow(step);
      similarity.highlightRow(similarRow);
      steps.draw(state, projections[layer].points, needsRedraw);
    },
  };
}
