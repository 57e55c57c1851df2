// The strategies' outputs as one tree. Clicking a fork explains the divergence.

import { createButton, el, createSwatch } from "../lib/dom.js";
import { joinTokens } from "../lib/format.js";

const EDGE_TOKEN_COUNT = 3; // tokens displayed at each end of an abbreviated run

/** @param {Api.Token[]} tokens */
function renderTokenRun(tokens) {
  const formatRun = (/** @type {Api.Token[]} */ run) => `${run[0].label.startsWith("·") ? "·" : ""}${joinTokens(run)}`;
  const abbreviated =
    tokens.length > 3 * EDGE_TOKEN_COUNT
      ? `${formatRun(tokens.slice(0, EDGE_TOKEN_COUNT))} … ${formatRun(tokens.slice(-EDGE_TOKEN_COUNT))}`
      : formatRun(tokens);
  return el("bdi", { title: formatRun(tokens) }, abbreviated || "␣");
}

/** @param {Api.ForksBlock} block @param {Dispatch} dispatch */
export function renderForks({ root }, dispatch) {
  const explanation = el("div", {
    class: "card explanation",
    "data-testid": "explanation",
    "aria-live": "polite",
    tabindex: "0",
  });
  /** @type {{button: HTMLElement, fork: Api.Fork}[]} */
  const forkButtons = [];

  /** @param {Api.Fork} selected */
  function explainFork(selected) {
    for (const { button, fork } of forkButtons) button.ariaPressed = String(fork === selected);
    const reasons = selected.reasons.map(([result, reason]) => el("p", {}, createSwatch(result), reason));
    explanation.replaceChildren(el("h2", {}, `Why they part at step ${selected.step}`), ...reasons);
  }

  /** @param {Api.Segment} segment @returns {HTMLElement} */
  function renderSegment({ tokens, results, children, fork }) {
    const stripes = [...new Set(results)].map((index) => el("i", { style: `background: var(--strategy-${index})` }));
    const words = el(
      "span",
      { class: "run" },
      tokens.length ? renderTokenRun(tokens) : fork ? "start" : "stops",
      ...stripes,
    );
    if (!fork)
      return el(
        "div",
        { class: "branch" },
        words,
        ...(children.length ? children.map(renderSegment) : results.map(createSwatch)),
      );
    const button = createButton(`Why they part at step ${fork.step}`, "?", () => {
      explainFork(fork);
      dispatch({ set: { step: fork.step } });
    });
    forkButtons.push({ button, fork });
    return el(
      "div",
      { class: "branch" },
      words,
      button,
      el("div", { class: "branches" }, ...children.map(renderSegment)),
    );
  }

  const tree = el("div", { class: "card merged", "data-testid": "forks", tabindex: "0" }, renderSegment(root));
  const singleStrategyText = "One strategy has no forks. Add another, or press Compare six.";
  if (forkButtons.length) explainFork(forkButtons[0].fork);
  else
    explanation.append(
      el("p", {}, root.results.length > 1 ? "These outputs all agree, so there is no fork." : singleStrategyText),
    );
  return el("div", { class: "block-row" }, tree, explanation);
}
