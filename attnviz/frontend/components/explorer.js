// Holds the selection state that all views share, and redraws them when it changes.

import { MissingArrayError, findMissingSlices, storeArray } from "../api/arrays.js";
import { createAttentionTab } from "./attention.js";
import { el, createSwitcher, downloadFile } from "../lib/dom.js";
import { createLessonView } from "./lesson.js";
import { createNoticesView } from "./notices.js";
import { createOutputsView } from "./outputs.js";
import { createPlayer } from "./player.js";
import { createPresentButton } from "./present.js";
import { createSearchTab } from "./search.js";
import { carryOverSelection, hasHead, getPanelName, getTabNames } from "../state/selection.js";
import { createTokenRows } from "./token_rows.js";
import { createShareMenus } from "./share.js";
import { createStatesTab } from "./states.js";
import { createPanelTab } from "./panel.js";

const PREFETCH_DELAY_MS = 400;

/** @param {HTMLElement} root @param {DataSource} dataSource @param {(state: State) => void} onChange */
export function createExplorer(root, dataSource, onChange = () => {}) {
  /** @type {State | null} */
  let state = null;
  /** For each view, the state of its last complete draw, then those of any partial draws. A hidden
   * tab is drawn when it is opened. @type {Map<View, (State | undefined)[]>} */
  const drawnStates = new Map();
  let [selectionCount, isFetching, layoutKey] = [0, false, ""];
  /** `status` lasts until the next decode, and `transient` until the next action. */
  const messages = { status: "", transient: "" };
  /** A button that resolves `status`. @type {HTMLElement | undefined} */
  let statusButton;
  /** Options that queued events have set, which later events must include. @type {Record<string, string>} */
  let eventOptions = {};
  const onError = (/** @type {Error} */ error) => actions.showError(error.message);

  /** @type {Actions} */
  const actions = {
    dataSource,
    setState(patch) {
      if (state) draw({ ...state, ...patch });
    },
    showError(text) {
      messages.transient = text;
      showMessages();
    },
    selectPath(result, node) {
      if (state) showTrace(state.trace, { result, node, ...(state.tab === "Search" && { step: Infinity }) });
    },
    dispatch({ set: patch = {}, options, path, upload, download, lesson: name }) {
      if (!state) return;
      if (download) return downloadFile(download.filename, new Blob([download.content]));
      if (path) return actions.selectPath(...path);
      actions.showError("");
      actions.setState({
        ...patch,
        ...(options && { options: { ...state.options, ...options } }),
        ...(upload !== undefined && { uploads: { ...state.uploads, [getPanelName(state)]: upload } }),
        ...(name && { lesson: { name, step: 0, answer: null, isPending: true } }),
        playing: false,
      });
    },
    async sendEvent(name, event) {
      const { server } = dataSource;
      if (!state || !server) return;
      const [stateAtClick, optionsAtClick] = [state, eventOptions];
      await server.editRequest(async (latest) => {
        const added = Object.entries(eventOptions).filter(([key, value]) => optionsAtClick[key] !== value);
        const options = { ...stateAtClick.options, ...Object.fromEntries(added) };
        const { action = {} } = await server.sendEvent(name, { ...stateAtClick, options }, event, latest);
        if (action.request !== undefined) return action;
        eventOptions = { ...eventOptions, ...action.options };
        if (stateAtClick.trace === state?.trace) actions.dispatch(action);
      });
    },
  };

  const message = el("div", { class: "message", role: "alert", hidden: "" });
  function showMessages() {
    message.textContent = [messages.status, messages.transient].filter(Boolean).join(" ");
    message.hidden = !message.textContent;
    if (statusButton) message.append(statusButton);
  }
  const tabBar = createSwitcher("View", (/** @type {string} */ tab) => actions.dispatch({ set: { tab } }));
  const persistentViews = [
    createLessonView,
    createTokenRows,
    createOutputsView,
    createNoticesView,
    createPlayer,
    createShareMenus,
  ].map((createView) => createView(actions));
  const [lessonBar, tokens, results, notices, controls, menus] = persistentViews.map(({ element }) => element);
  /** @type {Record<string, View>} */
  const tabs = {
    Attention: createAttentionTab(actions),
    Search: createSearchTab(actions),
    States: createStatesTab(actions),
    other: createPanelTab(actions),
  };
  const stage = el("div", { class: "stage" }, ...Object.values(tabs).map(({ element }) => element));
  const body = el(
    "div",
    { class: "body", hidden: "" },
    lessonBar,
    el("div", { class: "middle" }, tabBar.element, controls, menus, createPresentButton()),
    el("div", { class: "top" }, tokens, results),
    notices,
    stage,
  );
  root.replaceChildren(message, body);
  const getLayoutKey = () => `${stage.clientWidth} ${stage.clientHeight} ${document.body.className}`;

  /** @param {State} next */
  function draw(next) {
    // For a pruned path, a standalone file has only the default alignment.
    state = next.path.states ? next : { ...next, kind: "cross", head: null, unit: "pieces" };
    if (!hasHead(state)) state = { ...state, head: null };
    const current = state;
    const activeView = tabs[current.tab] ?? tabs.other;
    if (body.dataset.tab !== current.tab) body.dataset.tab = current.tab;
    body.classList.toggle("with-article", current.trace.isArticle);
    root.classList.toggle("in-lesson", current.lesson !== null);
    tabBar.show(
      getTabNames(current.trace).map((name) => [name, name]),
      current.tab,
    );
    for (const view of Object.values(tabs)) view.element.hidden = view !== activeView;
    for (const view of [...persistentViews, activeView]) {
      if (view === activeView && layoutKey !== (layoutKey = getLayoutKey())) current.layoutVersion++; // the preceding views changed height
      const previousStates = drawnStates.get(view) ?? [undefined];
      try {
        view.draw(current, (...keys) =>
          previousStates.some((old) => !old || keys.some((key) => old[key] !== current[key])),
        );
        drawnStates.set(view, [current]);
      } catch (error) {
        if (!(error instanceof MissingArrayError)) throw error;
        drawnStates.set(view, [...previousStates, current]);
        fetchMissingSlices(current.trace, error, previousStates[0]);
      }
      view.element.classList.toggle("waiting", drawnStates.get(view)?.length !== 1);
    }
    onChange(current);
  }

  /** @param {Trace} trace @param {ArraySlice} slice */
  async function fetchSlice({ request }, [packed, index]) {
    if (!packed.location) return;
    const { data, isComplete } = await dataSource.fetchArray(request, packed.location, index);
    storeArray(packed, isComplete ? [] : index, data);
  }

  /** @param {Trace} trace @param {MissingArrayError} error @param {State} [shown] the state that the view still displays */
  async function fetchMissingSlices(trace, { slices }, shown) {
    if (isFetching) return; // the redraw after the pending fetch requests the rest
    isFetching = true;
    const fetched = await Promise.all(slices.map((slice) => fetchSlice(trace, slice))).catch(onError);
    isFetching = false;
    if (fetched) return actions.setState({});
    if (!shown || shown.path !== state?.path || shown.tab !== state.tab) return;
    const { kind, head, unit, depth, compare } = shown; // revert the controls to the displayed heatmap
    actions.setState({ kind, head, unit, depth, compare });
  }

  /** Display `trace`. `selection` overrides the selection that is carried over.
   * @param {Trace} trace @param {SelectionPatch} selection @param {string} errorMessage */
  async function showTrace(trace, { result = 0, node, ...selection } = {}, errorMessage = "") {
    const ticket = ++selectionCount;
    if (!trace.results[result]) result = 0;
    node ??= trace.results[result].outputs[0].node;
    const isBestPath = result === 0 && node === trace.results[0].outputs[0].node;
    const path = isBestPath ? trace.path : await dataSource.fetchPath(trace.request, result, node).catch(onError);
    if (!path || ticket !== selectionCount) return;
    const next = {
      ...carryOverSelection(state, trace, result),
      ...selection,
      trace,
      result,
      path,
      playing: false,
      hover: null,
    };
    actions.showError(errorMessage);
    body.hidden = false;
    draw({ ...next, step: Math.min(next.step, path.steps.length - 1) });
    setTimeout(() => ticket === selectionCount && prefetchArrays(trace, path), PREFETCH_DELAY_MS);
  }

  /** Avoids a fetch on the first click on a head or a kind. @param {Trace} trace @param {Api.Path} path */
  async function prefetchArrays(trace, { cross, decoder }) {
    for (const packed of [
      cross?.pieces.weights,
      decoder?.pieces.weights,
      decoder?.thumbnails,
      trace.encoder?.thumbnails,
      trace.encoder?.pieces.weights,
    ]) {
      for (const slice of findMissingSlices(packed ? [[packed, [0, 0]]] : []))
        await fetchSlice(trace, slice).catch(() => {});
    }
  }

  const updateLayout = () => layoutKey !== getLayoutKey() && actions.setState({});
  new ResizeObserver(updateLayout).observe(stage);
  new MutationObserver(updateLayout).observe(document.body, { attributeFilter: ["class"] });
  /** @param {string} text @param {HTMLElement} [button] */
  function setStatus(text, button) {
    statusButton = button;
    Object.assign(messages, { status: text, transient: "" });
    showMessages();
  }
  return { showError: actions.showError, setState: actions.setState, setStatus, getState: () => state, showTrace };
}
