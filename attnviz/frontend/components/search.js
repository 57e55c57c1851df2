// The Search tab: the tree, and the attention of the selected path.

import { el } from "../lib/dom.js";
import { isolateBidi } from "../lib/format.js";
import { toCrossSelection } from "../state/selection.js";
import { createSearchTree } from "./search_tree.js";
import { createAttentionHeatmap } from "./attention_heatmap.js";

const LEGEND_LABELS = { kept: "kept", pruned: "pruned", finished: "finished", cut: "cut off" };
const PATH_TITLES = { kept: "Prefix", pruned: "Pruned", finished: "Finished", cut: "Cut off" };

/** @param {Actions} actions @returns {View} */
export function createSearchTab(actions) {
  const [tree, heatmap] = [createSearchTree(actions), createAttentionHeatmap(actions, "path-attention")];
  const legend = el(
    "div",
    { class: "toolbar" },
    ...Object.entries(LEGEND_LABELS).map(([fate, name]) => el("span", { class: `key ${fate}` }, name)),
    el("small", {}, "Click any node to follow its path."),
  );
  const [caption, heading] = [el("small", { class: "caption" }), el("h2")];
  return {
    element: el(
      "div",
      { class: "tab" },
      el("div", { class: "card wide" }, legend, tree.element, caption),
      el("div", { class: "card path" }, heading, heatmap.element),
    ),
    draw(state, hasChanged) {
      const { lengthPenalty, captionNote, steps } = state.trace.results[state.result];
      if (hasChanged("trace", "path")) {
        const hasUnfinishedBeams = steps[steps.length - 1].some(({ fate }) => fate === "kept");
        caption.textContent =
          captionNote +
          (lengthPenalty ? " After → is the final score, with the length penalty." : "") +
          (state.trace.results.length > 1 ? " A numbered node is on another strategy's best path." : "") +
          (hasUnfinishedBeams ? " The search stopped with enough finished outputs, leaving the last kept ones." : "");
        heading.textContent = `${PATH_TITLES[state.path.fate]}: ${isolateBidi(state.path.text)}`;
      }
      tree.draw(state, hasChanged);
      heatmap.draw(toCrossSelection(state), hasChanged);
    },
  };
}
