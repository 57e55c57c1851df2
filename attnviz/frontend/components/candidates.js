// One step's top candidates, its selected token, and the path's score.

import { reconcileChildren, createBar, createButton, el } from "../lib/dom.js";
import { quoteToken } from "../lib/format.js";

const VISIBLE_CANDIDATE_COUNT = 8;

/** @param {string} name @param {string} value */
const renderStatistic = (name, value) => el("div", { class: "statistic" }, el("span", {}, name), el("b", {}, value));

/** @param {Api.Path} path @param {Api.Result} result */
function renderTotal(path, { lengthPenalty, hasUtility }) {
  const sum = el("b", {}, path.total);
  const explanation = el("small", {}, "The sum of its step scores.");
  if (hasUtility && path.fate !== "kept") {
    sum.textContent = path.score;
    explanation.textContent = `Its mean chrF against the other samples. Its step scores sum to ${path.total}.`;
  } else if (lengthPenalty) {
    const exponent = el("sup", {}, lengthPenalty);
    sum.append(` / ${path.steps.length}`, exponent, ` = ${path.score}`);
    explanation.replaceChildren(
      "Sum of step scores / length",
      el("sup", {}, "penalty"),
      ". A larger length penalty favours longer outputs.",
    );
  }
  return [
    el("div", { class: "statistic total", "data-testid": "score" }, el("span", {}, "Score of the whole path"), sum),
    explanation,
  ];
}

/** @param {Actions} actions @returns {View} */
export function createCandidatesView({ sendEvent, dataSource }) {
  const element = el("div", { class: "card candidates", "data-testid": "candidates", tabindex: "0" });
  const startBranch = (/** @type {number | string} */ value) => sendEvent("branch", { name: "branch", value });
  const wordInput = el("input", {
    type: "text",
    "aria-label": "Go on from a word of your own",
    placeholder: "Click one to go on from it, or type a word",
  });
  wordInput.hidden = !dataSource.server;
  wordInput.addEventListener(
    "keydown",
    ({ key, isComposing }) => key === "Enter" && !isComposing && startBranch(wordInput.value),
  );

  /** @param {Api.Candidate} candidate @param {boolean} taken */
  function renderCandidate(candidate, taken) {
    const { percent } = candidate;
    const row =
      dataSource.server && !taken
        ? createButton(`Go on from ${candidate.label} ${percent}`, "", () => startBranch(candidate.id))
        : el("div");
    row.replaceChildren(el("bdi", {}, candidate.label), createBar(candidate.probability), " ", el("span", {}, percent));
    return el("li", taken ? { class: "taken" } : {}, row);
  }

  return {
    element,
    draw({ trace, result, path, step }, hasChanged) {
      if (!hasChanged("path", "step")) return;
      const taken = path.steps[step];
      const top = taken.candidates.slice(0, VISIBLE_CANDIDATE_COUNT);
      const items = top.map((each) => renderCandidate(each, each.id === taken.id));
      if (!top.some((each) => each.id === taken.id)) {
        items.splice(-2, 2, el("li", {}, el("div", {}, "⋮")), renderCandidate(taken, true));
      }
      if (hasChanged("trace")) wordInput.value = "";
      reconcileChildren(element, [
        el("h2", {}, `Step ${step}: the model's probabilities`),
        el("ol", {}, ...items),
        wordInput,
        renderStatistic(`Model's log-probability of ${quoteToken(taken)}`, taken.logProb),
        ...(taken.copied === null
          ? []
          : [
              renderStatistic("Copied · generated", `${taken.copied.copiedPercent} · ${taken.copied.generatedPercent}`),
            ]),
        renderStatistic(`Strategy's step score${taken.given ? " (given, not chosen)" : ""}`, taken.stepScore),
        ...renderTotal(path, trace.results[result]),
      ]);
    },
  };
}
