// The best output, and a dropdown of all outputs.

import { el } from "../lib/dom.js";
import { describeRequest, isolateBidi, joinTokens } from "../lib/format.js";
import { getLastNode } from "../state/selection.js";

/** @param {Actions} actions @returns {View} */
export function createOutputsView({ selectPath }) {
  const [origin, heading] = [el("b", { "data-testid": "origin" }), el("span")];
  const best = el("div", { class: "best", "data-testid": "output", dir: "auto", tabindex: "0" });
  const list = el("select", { "aria-label": "Path shown" });
  const warning = el("small", { class: "warning" });
  list.addEventListener("change", () => {
    const [result, node] = list.value.split(" ").map(Number);
    selectPath(result, node);
  });

  return {
    element: el("div", { class: "outputs" }, el("small", {}, origin, " · ", heading), best, list, warning),
    draw({ trace, result, path }, hasChanged) {
      if (!hasChanged("trace", "path")) return;
      const [first] = trace.results;
      const given = first.hasPrefix ? trace.path.steps.filter((each) => each.given) : [];
      heading.textContent = first.isForced
        ? "Forced output: given to the model, not chosen by it"
        : given.length
          ? `Best output after the given “${isolateBidi(joinTokens(given).slice(-40))}”`
          : `Best output of ${first.strategy}`;
      origin.textContent = describeRequest(trace.request);
      best.textContent = first.outputs[0].text;
      best.classList.toggle("long", first.outputs[0].text.length > 100);

      const groups = trace.results.map((each, index) =>
        el(
          "optgroup",
          { label: `${each.strategy}: rank, score and text` },
          ...each.outputs.map(
            ({ node, text, score }, rank) =>
              new Option(`${rank + 1}. (${score}) ${isolateBidi(text)}`, `${index} ${node}`),
          ),
        ),
      );
      const node = getLastNode(path);
      const isOutput = trace.results[result].outputs.some((each) => each.node === node);
      if (!isOutput) {
        const name = `${path.fate === "pruned" ? "Pruned" : "Other"} branch: ${isolateBidi(path.text)}`;
        groups[result].append(new Option(name, `${result} ${node}`));
      }
      list.replaceChildren(...groups);
      list.value = `${result} ${node}`;
      list.hidden = list.options.length === 1;

      warning.hidden = path.fate !== "cut";
      warning.textContent = trace.results[result].isForced
        ? "This output stops before the end token."
        : `Cut off at the length limit of ${trace.request.max_length} tokens, before the end token.`;
    },
  };
}
