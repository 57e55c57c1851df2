// The selection that all views share, and selectors for its weights.

import { getMatrix } from "../api/arrays.js";

/** All heads of the selected kind. @param {Pick<State, "trace" | "path" | "kind">} state */
export function getSelectedMaps({ trace, path, kind }) {
  return { cross: path.cross, encoder: trace.encoder, decoder: path.decoder }[kind];
}

/** Whether the selected head exists in the selected kind of attention. @param {State} state */
export function hasHead(state) {
  const shape = getSelectedMaps(state)?.pieces.weights.shape ?? [0, 0];
  return state.head?.every((index, axis) => index < shape[axis]) ?? true;
}

/** Only some sources have sentences, and only cross-attention is summed by them.
 * @param {Api.AttentionMaps} maps @param {Unit} unit */
export function getMapsInUnit(maps, unit) {
  return maps[unit] ?? maps.words ?? maps.pieces;
}

/** The heatmap on screen, or null if the model has no attention. Only cross-attention has a
 * default; the other kinds start at the first head. @param {State} state */
export function getSelectedHeatmap(state) {
  const byDefault = state.kind === "cross" && !state.head;
  const maps = byDefault ? state.path.alignment : getSelectedMaps(state);
  const map = maps && getMapsInUnit(maps, state.unit);
  const head = byDefault ? null : (state.head ?? [0, 0]);
  return map ? { ...map, head, axisTitles: maps.axisTitles, z: getMatrix(map.weights, head ?? []) } : null;
}

/** The selection as it applies to cross-attention, whichever kind is selected.
 * @param {State} state @returns {State} */
export function toCrossSelection(state) {
  return { ...state, kind: "cross", head: state.kind === "cross" ? state.head : null };
}

/** @param {State} state @param {number[] | null} head */
export function formatHeadName({ trace }, head) {
  if (!trace.encoder) return "";
  const heads = head ? [head] : trace.alignmentHeads;
  const names = heads.map(([layer, index]) => `layer ${layer} head ${index}`).join(", ");
  return heads.length > 1 ? `mean of ${names}` : names;
}

/** A strategy's choices from the root to one node. @param {Api.Result} result @param {number} node */
export function getChoicesToNode({ steps }, node) {
  /** @type {Api.Choice[]} */
  const path = [];
  for (const choices of steps.toReversed()) {
    const found = choices.find((each) => each.node === (path[0]?.parent ?? node));
    if (found) path.unshift(found);
  }
  return path;
}

/** @param {Api.Path} path */
export function getLastNode({ steps }) {
  return steps[steps.length - 1].node;
}

/** The selection as an `Api.Selection`. @param {State} state */
export function serializeSelection({ result, path, kind, head, unit }) {
  return { result, node: getLastNode(path), kind, head, unit };
}

/** @param {Trace} trace */
export function getTabNames(trace) {
  const names = Object.keys(trace.panels);
  const [network, states] = [names.includes("Network") ? ["Network"] : [], trace.hasStates ? ["States"] : []];
  return [...new Set(["Attention", ...network, "Search", ...states, ...names])];
}

/** The panel that is open, if the tab has panels. @param {Pick<State, "trace" | "tab" | "panel">} state */
export function getPanelName({ trace, tab, panel }) {
  const names = trace.panels[tab] ?? [];
  return names.includes(panel) ? panel : names[0];
}

/** @type {ViewSelection} */
export const DEFAULT_SELECTION = {
  tab: "Attention",
  panel: "",
  step: 0,
  kind: "cross",
  head: null,
  unit: "pieces",
  truth: false,
  depth: 0,
  compare: "decoder",
  shade: "step",
  options: {},
  uploads: {},
  lesson: null,
};

/** The part of the selection that remains valid for a new trace.
 * @param {State | null} state @param {Trace} trace @param {number} result @returns {ViewSelection & {layoutVersion: number}} */
export function carryOverSelection(state, { request, panelOptions, hasStates }, result) {
  if (!state) return { ...DEFAULT_SELECTION, layoutVersion: 0 };
  const [sameModel, sameText] = /** @type {const} */ (["model", "text"]).map(
    (key) => state.trace.request[key] === request[key],
  );
  const stale = [...(sameText ? [] : ["reference", "cell"]), ...(sameModel ? [] : ["model", "cell"])];
  // The sampling sliders start from the selected strategy's values.
  if (state.trace.request.strategies[state.result] !== request.strategies[result])
    stale.push(...(panelOptions.Sampling ?? []));
  const options = Object.fromEntries(Object.entries(state.options).filter(([name]) => !stale.includes(name)));
  return {
    ...state,
    ...(!hasStates && state.tab === "States" && { tab: "Attention" }),
    ...(!sameText && { step: 0 }),
    ...(!sameModel && { kind: "cross", head: null, depth: 0 }),
    ...(stale.length && { options }),
  };
}
