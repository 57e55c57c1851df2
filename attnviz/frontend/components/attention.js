// The Attention tab.

import { createCandidatesView } from "./candidates.js";
import { el, createSwitcher } from "../lib/dom.js";
import { getSelectedMaps } from "../state/selection.js";
import { createThumbnails } from "./thumbnails.js";
import { createAttentionHeatmap } from "./attention_heatmap.js";

/** @type {Api.AttentionKind[]} */
const KINDS = ["cross", "encoder", "decoder"];
/** @type {[string, Unit][]} */
const UNITS = [
  ["Pieces", "pieces"],
  ["Words", "words"],
  ["Sentences", "sentences"],
];

/** @param {Actions} actions @returns {View} */
export function createAttentionTab(actions) {
  const { setState } = actions;
  const kinds = createSwitcher("Kind", (/** @type {Api.AttentionKind} */ kind) => setState({ kind }));
  const units = createSwitcher("Unit", (/** @type {Unit} */ unit) => setState({ unit }));
  const [thumbnails, candidates, heatmap] = [
    createThumbnails(actions),
    createCandidatesView(actions),
    createAttentionHeatmap(actions, "attention"),
  ];
  const truth = el("input", { type: "checkbox" });
  const truthLabel = el("label", {}, truth, " True alignment");
  truth.addEventListener("change", () => setState({ truth: truth.checked, unit: "pieces" }));
  const formula = el("div", { class: "formula", "data-testid": "formula" });
  const toolbar = el("div", { class: "toolbar" }, units.element, kinds.element, truthLabel, formula);
  return {
    element: el(
      "div",
      { class: "tab" },
      el("div", { class: "card wide" }, toolbar, heatmap.element),
      thumbnails.element,
      candidates.element,
    ),
    draw(state, hasChanged) {
      const [{ trace, path }, maps] = [state, getSelectedMaps(state)];
      if (hasChanged("trace")) {
        formula.replaceChildren(el("b", {}, trace.request.score ?? ""), el("span", { class: "math" }, trace.formula));
      }
      formula.hidden = state.kind !== "cross"; // the others keep the model's own score function
      kinds.element.hidden = !trace.encoder || !maps;
      units.element.hidden = !maps;
      truthLabel.hidden = !path.trueAlignment;
      truth.checked = state.truth;
      kinds.show(
        KINDS.map((kind) => [trace.kindLabels[kind], kind]),
        state.kind,
      );
      units.show(
        UNITS.filter(([, unit]) => maps?.[unit]),
        maps?.[state.unit] ? state.unit : "words",
      );
      // The heatmap goes last: it fills the remaining space.
      for (const view of [thumbnails, candidates, heatmap]) view.draw(state, hasChanged);
    },
  };
}
