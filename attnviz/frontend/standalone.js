// The entry point of a standalone file or a notebook frame. `plotting/standalone_html.py` embeds its data.

import { getMatrix, storeArray } from "./api/arrays.js";
import { createExplorer } from "./components/explorer.js";
import { joinTokens } from "./lib/format.js";
import { findActiveView, renderViewSvg } from "./components/view_image.js";
import { fromQuery } from "./state/link.js";
import { getChoicesToNode, getLastNode } from "./state/selection.js";

/** @param {string} id */
function decompressElement(id) {
  const zipped = new Blob([Uint8Array.fromBase64(document.getElementById(id)?.textContent ?? "")]);
  return new Response(zipped.stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** @param {string} id @param {string} type @returns {Promise<void>} */
async function runScript(id, type) {
  const src = URL.createObjectURL(new Blob([await decompressElement(id)], { type: "text/javascript" }));
  const script = document.head.appendChild(Object.assign(document.createElement("script"), { src, type }));
  return new Promise((resolve) => script.addEventListener("load", () => resolve()));
}

/** Rebuilds a path that is not in `paths` from its nodes' candidates and attention rows.
 * @param {Api.StandalonePayload} payload @param {number} result @param {number} node @returns {Api.Path} */
function reconstructPath({ trace, records, choices: embeddedChoices }, result, node) {
  const [choices, embedded] = [getChoicesToNode(trace.results[result], node), embeddedChoices[result]];
  const steps = choices.map((choice) => ({
    ...embedded[choice.node].step,
    copied: null,
    candidates: records[choice.parent].candidates,
  }));
  const [{ fate }, { total, score }] = [choices[choices.length - 1], embedded[node].scores];
  const weights = { shape: [steps.length, trace.source.length] };
  const rows = choices.flatMap(({ parent }) => records[parent].row ?? []);
  storeArray(weights, [], new Float32Array(rows.flatMap((row) => [...getMatrix(row)[0]])));
  const [rowIndices, columnIndices] = [[...steps.keys()], [...trace.source.keys()]];
  const pieces = { weights, rows: steps, columns: trace.source, rowIndices, columnIndices };
  const omitted = {
    cross: null,
    decoder: null,
    states: null,
    trueAlignment: null,
    maskedPercent: null,
    coverage: null,
    unattendedPositions: [],
    repeatedSteps: [],
  };
  const alignment = trace.path.alignment && { pieces, thumbnails: null, axisTitles: trace.path.alignment.axisTitles };
  return {
    text: joinTokens(steps.filter(({ special }) => !special)),
    fate,
    total,
    score,
    steps,
    alignment,
    ...omitted,
  };
}

const darkQuery = matchMedia("(prefers-color-scheme: dark)");
const applyColorScheme = () => document.body.classList.toggle("dark", darkQuery.matches);
darkQuery.addEventListener("change", applyColorScheme);
applyColorScheme();

const [text] = await Promise.all([decompressElement("contents"), runScript("plotly", "text/javascript")]);
/** @type {Api.StandalonePayload} */
const payload = JSON.parse(text);
/** @type {Promise<void> | null} */
let vega = null;

const { result: savedResult, node: savedNode, kind, head, unit } = payload.selection;
const savedSelection = /** @type {SelectionPatch} */ ({
  ...fromQuery(new URLSearchParams(payload.query), payload.trace).selection,
  result: savedResult,
  node: savedNode,
  kind,
  head,
  unit,
});

/** The saved panel was rendered for one selection, and would misrepresent any other.
 * @param {string} name @param {State} state @returns {Promise<Api.PanelLayout>} */
async function fetchPanel(name, state) {
  if (name !== payload.savedPanel?.name) return payload.panel;
  const { layout } = payload.savedPanel;
  const isSamePath = state.result === savedResult && getLastNode(state.path) === savedNode;
  const isSaved = isSamePath && layout.dependencies.every((key) => String(state[key]) === String(savedSelection[key]));
  if (isSaved)
    return { ...layout, controls: layout.controls.filter((each) => each.type === "text" && each.style === "note") };
  if (name === "Strategies") return payload.panel;
  const { step = 0 } = savedSelection;
  /** @type {Api.Action} */
  const action = isSamePath
    ? { set: /** @type {Api.SelectionUpdate} */ ({ step, kind, head }) }
    : { path: [savedResult ?? 0, savedNode ?? 0] };
  const parts = [
    "This file has this view only for the output, step and head that it was saved with. ",
    { text: "Go back to it", action },
  ];
  return { ...layout, controls: [], body: { type: "text", name: "", size: 0, style: "body", parts } };
}

const root = /** @type {HTMLElement} */ (document.querySelector(".root"));
const explorer = createExplorer(root, {
  fetchPath: async (_, result, node) => payload.paths[`${result} ${node}`] ?? reconstructPath(payload, result, node),
  async fetchArray(_, { result, node, name }) {
    const data = payload.arrays[`${result} ${node} ${name}`];
    if (!data) throw new Error("This part was too large to put in the file. The app and the .npz export have it.");
    return { data: Uint8Array.fromBase64(data), isComplete: true };
  },
  fetchChart: async () => payload.chart,
  loadVega: () => (vega ??= runScript("vega", "module")),
  fetchPanel,
  server: null,
});
explorer.showTrace(payload.trace, savedSelection);

// The views redraw in the light theme between these two listeners.
addEventListener("beforeprint", () => document.body.classList.remove("dark"));
addEventListener("beforeprint", () => {
  const state = explorer.getState();
  if (state) document.body.appendChild(renderViewSvg(findActiveView(root), state)).classList.add("printed");
});
addEventListener("afterprint", () => {
  document.querySelector(".printed")?.remove();
  applyColorScheme();
});
