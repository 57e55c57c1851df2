// Every head as a small canvas. Plotly subplots would take several times as long.

import { getMatrix } from "../api/arrays.js";
import { renderCanvas } from "../lib/colors.js";
import { createButton, el } from "../lib/dom.js";
import { getSelectedMaps, getMapsInUnit, getSelectedHeatmap } from "../state/selection.js";

const MAX_VISIBLE_LAYERS = 12;

/** @param {Actions} actions @returns {View} */
export function createThumbnails({ setState }) {
  const grid = el("div", { class: "heads" });
  const element = el("div", { class: "card thumbnails", "data-testid": "thumbnails" }, grid);
  /** @type {Map<string, HTMLElement>} */
  const buttons = new Map();
  /** @type {Api.PackedArray | null} */
  let shown = null;

  /** @param {string} name @param {Head | null} head @param {Api.PackedArray} weights */
  function createThumbnail(name, head, weights) {
    const button = createButton(name, renderCanvas(getMatrix(weights, head ?? [])), () => setState({ head }));
    buttons.set(String(head), button);
    return button;
  }

  return {
    element,
    draw(state, hasChanged) {
      const [maps, { alignment }] = [getSelectedMaps(state), state.path];
      element.hidden = !state.trace.encoder || !maps;
      if (element.hidden || !maps || !alignment) return;
      const weights = maps.thumbnails ?? getMapsInUnit(maps, state.unit).weights;
      if (weights !== shown || hasChanged("layoutVersion")) {
        shown = null; // until all are drawn
        const [layers, heads] = weights.shape;
        buttons.clear();
        grid.style.gridTemplateColumns = `auto repeat(${heads}, minmax(12px, 1fr))`;
        grid.style.gap = heads > 4 ? "3px" : "";
        grid.replaceChildren(el("small", {}, heads > 4 ? "head" : ""));
        for (let head = 0; head < heads; head++) grid.append(el("small", {}, heads > 4 ? `${head}` : `head ${head}`));
        for (let layer = 0; layer < layers; layer++) {
          grid.append(el("small", {}, `layer ${layer}`));
          for (let head = 0; head < heads; head++) {
            grid.append(createThumbnail(`Layer ${layer}, head ${head}`, [layer, head], weights));
          }
        }
        if (state.kind === "cross") {
          // Below a grid that scrolls, the selected default would be out of sight.
          grid[layers > MAX_VISIBLE_LAYERS ? "prepend" : "append"](
            el("small", {}, "default"),
            createThumbnail(
              "Default picture",
              null,
              alignment.thumbnails ?? getMapsInUnit(alignment, state.unit).weights,
            ),
            el("small", { class: "about" }, state.trace.alignmentNote),
          );
        }
        shown = weights;
      }
      if (!hasChanged("path", "kind", "unit", "layoutVersion", "head")) return;
      const selected = String(getSelectedHeatmap(state)?.head);
      for (const [head, each] of buttons) each.ariaPressed = String(head === selected);
    },
  };
}
