// The source and output tokens, shaded by attention weight.

import { shadeElement } from "../lib/colors.js";
import { el, createSwitcher } from "../lib/dom.js";
import { toCrossSelection, getSelectedHeatmap } from "../state/selection.js";

const MIN_SCROLLED_TOKENS = 22;
const SPECIAL_TITLES = {
  source: "A marker that the tokenizer adds, such as </s> for the end of the text.",
  output: "A marker that the model writes, such as </s> to say that it has finished.",
};
/** @type {[string, string][]} */
const SHADES = [
  ["This step", "step"],
  ["Whole output", "all"],
];

/** Scroll a long text so that this token is in view. @param {HTMLElement} container @param {HTMLElement} token */
function scrollTokenIntoView(container, token) {
  if (container.children.length < MIN_SCROLLED_TOKENS) return;
  // Reading offsets synchronously would force a reflow.
  requestAnimationFrame(() => {
    const top = token.offsetTop - container.scrollTop;
    if (top < 0 || top + token.offsetHeight > container.clientHeight)
      container.scrollTop = token.offsetTop - container.clientHeight / 3;
  });
}

/** @param {HTMLElement[]} tokens @param {number[]} indices @param {string} reason */
function markTokens(tokens, indices, reason) {
  tokens.forEach((token, index) => {
    const label = /** @type {HTMLElement} */ (token.firstElementChild);
    if (label.classList.toggle("flagged", indices.includes(index))) label.title = reason;
    else label.removeAttribute("title");
  });
}

/** @param {Actions} actions @returns {View} */
export function createTokenRows({ setState }) {
  const source = el("div", { class: "tokens", "data-testid": "source-tokens", tabindex: "0" });
  const output = el("div", { class: "tokens", "data-testid": "output-tokens", tabindex: "0" });
  const [sourceNote, outputNote] = [el("small"), el("small")];
  const shades = createSwitcher("Shade the source by", (/** @type {string} */ shade) => setState({ shade }));
  const coverageNote = el("small", { "data-testid": "coverage" });
  const heading = el("div", { class: "side" }, el("b", {}, "Source"), shades.element, sourceNote, coverageNote);
  const element = el(
    "div",
    { class: "sentences" },
    heading,
    source,
    el("div", { class: "side" }, el("b", {}, "Output"), outputNote),
    output,
  );
  /** @type {HTMLElement[]} */
  let sourceTokens = [];
  /** @type {HTMLElement[]} */
  let outputTokens = [];

  /** @param {Api.Token} token @param {"source" | "output"} side @param {number} index */
  function createTokenElement(token, side, index) {
    const element = el("span", { class: "token" }, el("bdi", {}, token.text));
    element.classList.toggle("joined", token.joined && index > 0);
    element.classList.toggle("blank", token.text === "␣");
    element.classList.toggle("special", token.special);
    element.classList.toggle("unknown", token.unknown);
    if (token.special) element.title = SPECIAL_TITLES[side];
    else if (token.joined && index > 0) element.title = "A piece that continues a word. The heatmap marks it with ·";
    if (token.unknown) element.title = "Unknown to the model: it has no token for this.";
    element.addEventListener("pointerenter", () => setState({ hover: { side, index } }));
    element.addEventListener("pointerleave", () => setState({ hover: null }));
    return element;
  }

  /** @param {Api.Step} step @param {number} index */
  function renderOutputToken(step, index) {
    const element = createTokenElement(step, "output", index);
    element.title = `Step ${index}: probability ${step.percent}. ${element.title}`.trim();
    const copied = el("i", { class: "copied", style: `width: ${100 * (step.copied?.fraction ?? 0)}%` });
    element.append(el("i", { style: `width: ${100 * step.probability}%` }, copied));
    element.addEventListener("click", () => setState({ step: index, playing: false }));
    return element;
  }

  return {
    element,
    draw(state, hasChanged) {
      const { trace, path, step, hover } = state;
      if (!hasChanged("path", "step", "hover", "head", "kind", "unit", "shade", "playing", "layoutVersion")) return;
      const { isArticle } = trace;
      if (hasChanged("trace")) {
        sourceTokens = trace.source.map((token, index) => createTokenElement(token, "source", index));
        source.replaceChildren(...sourceTokens);
        source.classList.toggle("long", sourceTokens.length >= MIN_SCROLLED_TOKENS);
        element.classList.toggle("article", isArticle);
      }
      if (hasChanged("path")) {
        outputTokens = path.steps.map(renderOutputToken);
        output.replaceChildren(...outputTokens);
        markTokens(
          sourceTokens,
          path.unattendedPositions,
          "Got almost no attention at any step, in the default picture.",
        );
        markTokens(outputTokens, path.repeatedSteps, "Repeats earlier output.");
        output.classList.toggle("long", outputTokens.length >= MIN_SCROLLED_TOKENS);
      }
      const unit = !isArticle ? "pieces" : path.alignment?.[state.unit] ? state.unit : "words";
      const map = getSelectedHeatmap({ ...toCrossSelection(state), unit });
      const getWeight = (/** @type {number} */ index, /** @type {number} */ sourceIndex) =>
        map && map.z[map.rowIndices[index]][map.columnIndices[sourceIndex]];
      const column = map && hover?.side === "source" ? hover.index : null;
      const row = hover?.side === "output" ? hover.index : step;
      const coverage = isArticle ? path.coverage?.[unit] : null;
      const peaks = state.shade === "all" && hover?.side !== "output" && coverage?.peaks;
      const shading = sourceTokens.map((_, index) =>
        peaks && map ? peaks[map.columnIndices[index]] : getWeight(row, index),
      );
      sourceTokens.forEach((each, index) => {
        // Most of an article's weights are too faint to see, and restyling them all is slow.
        const isShaded = isArticle ? Number(shading[index]) > 0.005 : column === null;
        shadeElement(each, isShaded ? shading[index] : null);
        each.classList.toggle("selected", index === column);
      });
      outputTokens.forEach((each, index) => {
        shadeElement(each, column === null ? null : getWeight(index, column));
        each.classList.toggle("selected", column === null && index === row);
        each.classList.toggle("ahead", state.playing && index > step);
      });
      shades.element.hidden = coverageNote.hidden = !coverage;
      shades.show(SHADES, state.shade);
      if (coverage) {
        coverageNote.textContent = `${coverage.percent} of the source's ${unit} got at least ${coverage.threshold} of some step's attention, in the default picture.`;
      }
      const quantity = state.kind === "cross" || trace.isDecoderOnly ? "attention" : "cross-attention";
      const qualifier =
        unit === "pieces" ? `, step ${row}` : ` summed by ${unit.slice(0, -1)}, for the output word at step ${row}`;
      const description = peaks ? "the most attention at any step, in the default picture" : quantity + qualifier;
      const bars = path.steps[0].copied === null ? "bars: probability" : "green: copied share";
      sourceNote.textContent = map && (column === null || isArticle) ? description : "\u00a0";
      outputNote.textContent = column === null ? bars : "attention to that token";
      if (!hasChanged("step", "path", "head")) return;
      scrollTokenIntoView(output, outputTokens[step]);
      if (map) scrollTokenIntoView(source, sourceTokens[shading.indexOf(Math.max(...shading.map(Number)))]);
    },
  };
}
