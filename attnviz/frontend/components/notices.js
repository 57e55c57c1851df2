// The warning bar: an untrained score function, active edits, and the server's notices.

import { createButton, el } from "../lib/dom.js";
import { isolateBidi } from "../lib/format.js";

/** @param {Actions} actions @returns {View} */
export function createNoticesView({ dataSource }) {
  const element = el("div", { class: "notices", "data-testid": "notices", role: "status" });
  let shownResult = 0;
  const undo = createButton("Undo", "Undo", () => dataSource.server?.undo({ result: shownResult }));
  return {
    element,
    draw({ trace, result }, hasChanged) {
      shownResult = result;
      if (!hasChanged("trace")) return;
      const experiment = `Experiment: this model was not trained with the ${trace.request.score} score.`;
      element.replaceChildren(
        ...(trace.isScoreTrained ? [] : [el("span", {}, experiment)]),
        ...trace.notices.map((notice) => el("span", {}, notice)),
        ...(trace.editNotes.length
          ? [el("span", {}, el("b", {}, "Edited: "), trace.editNotes.map(isolateBidi).join("; "))]
          : trace.canUndo
            ? [el("span", {}, "No edits.")]
            : []),
        ...(trace.canUndo ? [undo] : []),
      );
      element.hidden = !element.firstChild;
    },
  };
}
