// Connects the store, the explorer, the address bar and the Gradio controls.

import { toggleCardDialog } from "./components/card_dialog.js";
import { createButton } from "./lib/dom.js";
import { createExplorer } from "./components/explorer.js";
import { diffValues, mergeValues, readValues, toGradioUpdates } from "./state/form.js";
import { describeRequest, isolateBidi } from "./lib/format.js";
import { createAddressBar } from "./state/history.js";
import { fromQuery } from "./state/link.js";
import { createProgressView } from "./components/progress.js";
import { getLastNode } from "./state/selection.js";
import { createServerDataSource, requestDecode } from "./api/server.js";
import { createStore } from "./state/store.js";

const PRELOAD_MS = 3000;

/** @param {HTMLElement} element @param {(name: string) => void} trigger */
export function mount(element, trigger) {
  const [root, caveat] = /** @type {HTMLElement[]} */ ([...element.querySelectorAll(".attnviz > *")]);
  // With a <base>, Plotly writes the address into its clip paths, which break when that changes.
  document.querySelector("base")?.remove();
  let [offered, isNavigating] = ["", false];
  /** The controls' values for the result on screen, and as they were last sent or written.
   * @type {(ControlValues | null)[]} */
  let [shownValues, knownValues] = [null, null];
  /** Maps the controls' current values to Gradio updates. @type {(inputs: unknown[]) => object[]} */
  let computeUpdates = () => [];
  /** @type {WeakMap<Trace, import("./state/store.js").Entry>} */
  const entries = new WeakMap();

  const store = createStore(
    (call) => {
      progress.start();
      return requestDecode({ ...call, offered });
    },
    showReply,
    (error) => explorer.showError(error.message),
  );
  const address = createAddressBar();
  const dataSource = createServerDataSource({ ...store, getAddress: address.getAddress });
  /** @param {State | null} state */
  function showAddress(state) {
    const entry = state && entries.get(state.trace);
    if (state && entry && !isNavigating) address.update(entry, state);
  }
  const explorer = createExplorer(root, dataSource, showAddress);
  const progress = createProgressView(dataSource.server, "decode", explorer.showError);
  root.prepend(progress.element);

  /** @param {Api.FirstPart} firstPart */
  function createFirstPartButton({ label, text }) {
    return createButton(label, label, () => {
      if (!knownValues) return;
      const changes = { ...diffValues(knownValues, shownValues), text };
      store.applyChanges({ action: "submit", changes }, knownValues);
    });
  }

  /** @param {string} cause @param {Api.FirstPart} [firstPart] */
  function reportMismatch(cause, firstPart) {
    const request = explorer.getState()?.trace.request;
    const text = request && isolateBidi(request.text.length > 50 ? `${request.text.slice(0, 50)}…` : request.text);
    explorer.setStatus(
      request ? `${cause} Still shown: ${describeRequest(request)} on “${text}”.` : cause,
      firstPart && createFirstPartButton(firstPart),
    );
  }

  /** @param {Api.DecodeReply} reply @param {import("./state/store.js").DecodeOptions} options */
  function writeControls({ updates, error, ...reply }, { values: sent, withSelection }) {
    if (!reply.values || !updates) return Promise.resolve();
    /** @type {ControlValues} */
    const values = { ...reply.values };
    const previous = shownValues;
    offered = reply.offered ?? offered;
    if (!error) shownValues = values;
    const { promise, resolve } = Promise.withResolvers();
    computeUpdates = (inputs) => {
      const current = readValues(inputs);
      const isTypedSince = (/** @type {string} */ name) =>
        sent ? current[name] !== sent[name] : !withSelection && previous?.[name] === values[name];
      knownValues = mergeValues(current, values, isTypedSince);
      resolve(!error && Object.keys(diffValues(knownValues, values)).length > 0);
      return toGradioUpdates(updates, knownValues, current);
    };
    trigger("select");
    return promise;
  }

  /** @param {Api.DecodeReply} reply @param {import("./state/store.js").Entry} entry @param {import("./state/store.js").DecodeOptions} options */
  async function showReply(reply, entry, options) {
    /** @type {Trace | undefined} */
    const trace = reply.trace;
    const before = explorer.getState();
    progress.end();
    const written = writeControls(reply, options);
    if (!trace) {
      isNavigating = false;
      if (options.selection?.lesson) explorer.setState({ lesson: options.selection.lesson }); // so that Next still advances
      return reportMismatch(reply.error ?? "", reply.firstPart);
    }
    trace.canUndo = trace.editNotes.length > 0 || /(^|&)edit=/.test(entry.undoLinks.at(-1) ?? "");
    entries.set(trace, entry);
    caveat.textContent = reply.caveat ?? "";
    const isSameRequest = before && entries.get(before.trace)?.link === entry.link;
    const kept = isSameRequest ? { result: before.result, node: getLastNode(before.path) } : {};
    const { selection = kept, errorMessage = "" } = options.withSelection
      ? fromQuery(new URLSearchParams(reply.selection), trace)
      : {};
    explorer.setStatus("");
    await explorer.showTrace(trace, { ...selection, ...options.selection }, errorMessage);
    if (isNavigating) {
      isNavigating = false;
      showAddress(explorer.getState());
    }
    written.then(
      (isMismatch) =>
        isMismatch &&
        trace === explorer.getState()?.trace &&
        reportMismatch("What is typed above has not been decoded."),
    );
  }

  /** The URL is not rewritten until its result is displayed. */
  function openCurrentAddress() {
    isNavigating = true;
    address.resetEntry();
    store.followLink(location.search.slice(1), {}, history.state?.undoLinks ?? []);
  }

  /** Called by the Gradio event handlers of `server/page.py`. */
  const hooks = {
    /** @param {"change" | "submit" | "example" | "numbers"} kind @param {unknown[]} inputs @param {any[]} extra */
    onControl(kind, inputs, extra) {
      const values = readValues(inputs);
      // A dropdown also fires on blur.
      const newValues = diffValues(values, knownValues);
      if (kind === "change" ? !Object.keys(newValues).length : kind === "example" && !extra[0]) return;
      knownValues = values;
      // A source box that has grown covers the result until it loses the focus.
      const sourceBox = document.querySelector("#source textarea");
      if (sourceBox instanceof HTMLElement && sourceBox.offsetHeight > (sourceBox.parentElement?.offsetHeight ?? 0))
        sourceBox.blur();
      const call = {
        action: /** @type {"change" | "submit"} */ (kind === "submit" ? "submit" : "change"),
        changes: { ...diffValues(values, shownValues), ...newValues },
        shown_ids: explorer.getState()?.path.steps.map(({ id }) => id),
        ...(kind === "example" && { example: extra[0] }),
        ...(kind === "numbers" && { numbers: extra }),
      };
      store.applyChanges(call, values);
    },
    computeUpdates: (/** @type {unknown[]} */ inputs) => computeUpdates(inputs),
    isBusy: store.isBusy,
    toggleCardDialog,
  };
  Object.assign(window, { attnviz: hooks });
  addEventListener("popstate", openCurrentAddress);
  openCurrentAddress();
  setTimeout(() => dataSource.loadVega().catch(() => {}), PRELOAD_MS);
}
