// The selection in a URL's query. `server/links.py` writes and reads the request.

import {
  getChoicesToNode,
  getSelectedMaps,
  DEFAULT_SELECTION,
  getLastNode,
  getPanelName,
  getTabNames,
} from "./selection.js";

const OPTION_PREFIX = "o."; // of a panel option's parameter
const PANEL_PARAMETER = "part"; // fixed by link format 1
const makeRange = (/** @type {number} */ size) => Array.from({ length: size }, (_, index) => index);

/** Serializes the selection, omitting default values. @param {State} state */
export function toQuery(state) {
  const { trace, result, path, lesson } = state;
  const query = new URLSearchParams();
  const panel = getPanelName(state);
  const shown = { ...state, panel: panel === trace.panels[state.tab]?.[0] ? "" : panel };
  for (const key of /** @type {const} */ ([
    "tab",
    "panel",
    "step",
    "kind",
    "head",
    "unit",
    "truth",
    "depth",
    "compare",
    "shade",
  ])) {
    if (shown[key] !== DEFAULT_SELECTION[key]) query.set(key === "panel" ? PANEL_PARAMETER : key, String(shown[key]));
  }
  if (result) query.set("result", String(result));
  if (getLastNode(path) !== trace.results[result].outputs[0].node)
    query.set("path", String(path.steps.map(({ id }) => id)));
  for (const [name, value] of Object.entries(state.options)) if (value) query.set(OPTION_PREFIX + name, value);
  if (lesson) query.set("lesson", lesson.name);
  if (lesson?.step) query.set("lesson_step", String(lesson.step));
  if (lesson && lesson.answer !== null) query.set("answer", String(lesson.answer));
  return query;
}

/** The node that these token ids lead to. @param {Api.Result} result @param {string} ids */
function findNode({ steps }, ids) {
  /** @type {number | undefined} */
  let node = 0;
  for (const [step, id] of ids.split(",").entries()) {
    node = steps[step]?.find((each) => each.parent === node && String(each.id) === id)?.node;
  }
  return node;
}

/** Parses the selection in `query`, with a message that lists its invalid parameters.
 * @param {URLSearchParams} query @param {Trace} trace */
export function fromQuery(query, trace) {
  /** @type {string[]} */
  const errors = [];

  /** @template T @param {string} key @param {T[]} allowed The first is the default. */
  function readChoice(key, allowed, choices = allowed.filter((each) => each !== "").join(", ")) {
    const choiceIndex = query.has(key) ? allowed.findIndex((each) => String(each) === query.get(key)) : 0;
    if (choiceIndex < 0)
      errors.push(`${key} is “${query.get(key)?.slice(0, 40)}”, but can be ${choices || "nothing here"}`);
    return allowed[Math.max(0, choiceIndex)];
  }
  const readIndex = (/** @type {string} */ key, /** @type {number} */ size) =>
    readChoice(key, makeRange(size), `0 to ${size - 1}`);

  const result = readIndex("result", trace.results.length);
  const linked = query.has("path") ? findNode(trace.results[result], query.get("path") ?? "") : null;
  if (linked === undefined) errors.push("path is not one that this strategy took");
  const node = linked ?? trace.results[result].outputs[0].node;
  const tab = readChoice("tab", getTabNames(trace));
  const kind = readChoice(
    "kind",
    /** @type {Api.AttentionKind[]} */ (trace.encoder ? ["cross", "encoder", "decoder"] : ["cross"]),
  );
  const maps = getSelectedMaps({ trace, path: trace.path, kind });
  const [layers, heads] = maps?.pieces.weights.shape ?? [0, 0];
  const pairs = makeRange(layers).flatMap((layer) =>
    makeRange(heads).map((head) => /** @type {Head} */ ([layer, head])),
  );
  const name = query.get("lesson");
  const options = [...query]
    .filter(([key]) => key.startsWith(OPTION_PREFIX))
    .map(([key, value]) => [key.slice(OPTION_PREFIX.length), value]);
  /** @type {SelectionPatch} */
  const selection = {
    result,
    node,
    tab,
    kind,
    panel: readChoice(PANEL_PARAMETER, ["", ...(trace.panels[tab] ?? [])]),
    step: readIndex("step", getChoicesToNode(trace.results[result], node).length),
    head: readChoice("head", [null, ...pairs], layers ? `0,0 to ${pairs.at(-1)}` : ""),
    unit: readChoice("unit", /** @type {Unit[]} */ (["pieces", "words", "sentences"])),
    truth: readChoice("truth", [false, true]),
    depth: readIndex("depth", Math.max(trace.states.values.shape[0], trace.path.states?.values.shape[0] ?? 0)),
    compare: readChoice("compare", ["decoder", "encoder", "both"]),
    shade: readChoice("shade", ["step", "all"]),
    options: Object.fromEntries(options),
    lesson:
      name === null
        ? null
        : {
            name,
            step: readIndex("lesson_step", 100),
            answer: readChoice("answer", [null, ...makeRange(20)], "0 to 19"),
            isPending: !query.has("model"),
          },
  };
  return {
    selection,
    errorMessage: errors.length ? `Part of this link was passed over: its ${errors.join("; its ")}.` : "",
  };
}
