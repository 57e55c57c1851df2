// The search as a tree: a column for each step, with its candidates in the order they ranked.

import { createButton, createSvgElement, el, createSwatch, getFontSize } from "../lib/dom.js";
import { quoteToken } from "../lib/format.js";
import { convertRecordsToRows, setTableSource } from "../lib/table_sources.js";
import { getChoicesToNode } from "../state/selection.js";

const [COLUMN_GAP, LEFT_PADDING, TOP_PADDING, MARGIN] = [40, 28, 22, 6]; // pixels
const [ROW_HEIGHT, NODE_HEIGHT, MIN_NODE_WIDTH, MAX_NODE_WIDTH, CAPTION_CHARACTER_WIDTH] = [3.15, 2.6, 6, 8.6, 0.49]; // ems

/** @param {Api.Choice} choice @param {number} step */
function describeChoice(choice, step) {
  const isTerminal = choice.fate === "finished" || choice.fate === "cut";
  return (
    `Step ${step}, ${quoteToken(choice)}, ${choice.fate}. Probability ${choice.percent}, ` +
    `sum of step scores ${choice.total}${isTerminal ? `, final score ${choice.score}` : ""}`
  );
}

/** One strategy's choices at each step, and under them the best path of each other strategy.
 * @param {Api.Result[]} results @param {number} selected */
function groupChoicesByStep(results, selected) {
  const columns = results[selected].steps.map((choices) => choices.map((choice) => ({ choice, result: selected })));
  results.forEach((other, result) => {
    getChoicesToNode(other, other.outputs[0].node).forEach((choice, step) => {
      const column = (columns[step] ??= []);
      if (!column.some((each) => each.choice.node === choice.node)) column.push({ choice, result });
    });
  });
  return columns;
}

/** @param {Actions} actions @returns {View} */
export function createSearchTree({ selectPath, setState }) {
  const element = el("div", { class: "tree", "data-testid": "tree" });
  /** @type {Map<number, {button: HTMLElement, edge: string, x: number, y: number}>} */
  const nodeViews = new Map();
  /** @type {Element[]} */
  let highlighted = [];
  /** @type {number[]} */
  let onPath = [];
  // All edges of one class share one SVG path, since a long search has hundreds.
  const edges = createSvgElement("svg");
  const [plain, pruned, taken] = ["kept", "pruned", "on-path"].map((className) =>
    edges.appendChild(createSvgElement("path", { class: className })),
  );
  const column = el("div", { class: "column" });
  let [nodeWidth, columnWidth, fontSize] = [0, 0, 0];

  /** @param {Api.Result[]} results @param {number} selected */
  function renderTree(results, selected) {
    const steps = groupChoicesByStep(results, selected);
    const captionLength = steps.flat().reduce((length, { choice }) => Math.max(length, choice.caption.length), 0);
    const nodeEms = Math.min(Math.max(CAPTION_CHARACTER_WIDTH * captionLength, MIN_NODE_WIDTH), MAX_NODE_WIDTH);
    const [rowHeight, nodeHeight] = [ROW_HEIGHT, NODE_HEIGHT].map((ems) => Math.round(ems * fontSize));
    nodeWidth = Math.round(nodeEms * fontSize);
    columnWidth = nodeWidth + COLUMN_GAP;
    column.style.width = `${nodeWidth + 2 * MARGIN}px`;
    const width = LEFT_PADDING + columnWidth * steps.length;
    setTableSource(element, () =>
      convertRecordsToRows(
        steps.flatMap((choices, step) =>
          choices.map(({ choice: { node, parent, label, fate, percent, total, score }, result }) => {
            const [sum, finalScore] = [total, score].map((text) =>
              Number(text.replace("−", "-").replace("∞", "Infinity")),
            );
            return {
              step,
              strategy: results[result].strategy,
              node,
              parent,
              token: label,
              fate,
              probability: percent,
              sum,
              score: fate === "finished" || fate === "cut" ? finalScore : "",
            };
          }),
        ),
      ),
    );
    const height = TOP_PADDING + rowHeight * Math.max(...steps.map((choices) => choices.length));
    const curves = { plain: "", pruned: "" };
    edges.setAttribute("width", String(width));
    edges.setAttribute("height", String(height));
    column.style.height = `${height}px`;
    element.replaceChildren(column, edges);
    nodeViews.clear();
    steps.forEach((choices, step) => {
      const x = LEFT_PADDING + columnWidth * step;
      const style = `left:${x - MARGIN}px;width:${columnWidth}px;height:${height}px`;
      const title = el("small", { style: `left: ${MARGIN}px; width: ${nodeWidth}px` }, `step ${step}`);
      const container = element.appendChild(el("div", { class: "choices", style }, title));
      choices.forEach(({ choice, result }, rank) => {
        const y = TOP_PADDING + rowHeight * rank + nodeHeight / 2;
        const from = nodeViews.get(choice.parent) ?? { x: -nodeWidth, y: TOP_PADDING + nodeHeight / 2 };
        const [start, middle] = [from.x + nodeWidth, (from.x + nodeWidth + x) / 2];
        const edge = `M${start} ${from.y}C${middle} ${from.y} ${middle} ${y} ${x} ${y}`;
        curves[choice.fate === "pruned" ? "pruned" : "plain"] += edge;
        const button = createButton(describeChoice(choice, step), el("bdi", {}, choice.label), () =>
          onPath[step] === choice.node ? setState({ step, playing: false }) : selectPath(result, choice.node),
        );
        button.append(" ", el("span", {}, choice.caption));
        button.className = `node ${choice.fate}`;
        if (result !== selected) button.append(" ", createSwatch(result));
        button.ariaLabel = `${button.textContent}. ${button.title}`;
        button.style.cssText = `left:${MARGIN}px;top:${y - nodeHeight / 2}px;width:${nodeWidth}px;height:${nodeHeight}px`;
        container.append(button);
        nodeViews.set(choice.node, { button, edge, x, y });
      });
    });
    plain.setAttribute("d", curves.plain);
    pruned.setAttribute("d", curves.pruned);
  }

  return {
    element,
    draw({ trace, result, path, step }, hasChanged) {
      const isRescaled = hasChanged("layoutVersion") && fontSize !== (fontSize = getFontSize(element));
      if (isRescaled || hasChanged("trace", "result")) renderTree(trace.results, result);
      if (isRescaled || hasChanged("trace", "result", "path")) {
        for (const each of highlighted) each.classList.remove("on-path");
        onPath = path.steps.map(({ node }) => node);
        const pathViews = onPath.flatMap((node) => nodeViews.get(node) ?? []);
        taken.setAttribute("d", pathViews.map(({ edge }) => edge).join(""));
        highlighted = pathViews.map(({ button }) => button);
        for (const each of highlighted) each.classList.add("on-path");
      }
      if (!isRescaled && !hasChanged("step", "path")) return;
      const x = LEFT_PADDING + columnWidth * step;
      column.style.left = `${x - MARGIN}px`;
      const minScroll = x + columnWidth - element.clientWidth;
      element.scrollLeft = Math.min(Math.max(element.scrollLeft, minScroll), x - LEFT_PADDING);
    },
  };
}
