// The tabs whose panels Python renders: Compare, What if, Inside, Dataset and Lessons.

import { Blocks } from "./blocks.js";
import { createPanelControls } from "./panel_controls.js";
import { el, createSwitcher } from "../lib/dom.js";
import { createProgressView } from "./progress.js";
import { getPanelName } from "../state/selection.js";

/** Shown after an error, which an option from a link or an invalid upload may have caused.
 * @param {State} state @param {string} name the panel whose options are reset @returns {Api.Block} */
function renderRecoveryButtons({ trace, options, uploads }, name) {
  const ownNames = trace.panelOptions[name] ?? [];
  const otherOptions = Object.fromEntries(Object.entries(options).filter(([key]) => !ownNames.includes(key)));
  const hasUpload = Boolean(uploads[name]);
  const retry = { text: "Try again", action: { options: {} } };
  const reset = {
    text: "Reset the settings",
    action: { set: { options: otherOptions }, ...(hasUpload && { upload: null }) },
  };
  const parts = hasUpload || ownNames.some((key) => options[key]) ? [retry, " ", reset] : [retry];
  return { type: "text", name: "", size: 0, style: "body", parts };
}

/** @param {Actions} actions @returns {View} */
export function createPanelTab(actions) {
  const { dataSource, showError } = actions;
  /** @type {State} */
  let state;
  /** @type {(keyof State)[]} */
  let dependencies = [];
  let [name, latestTicket, renderedTicket] = ["", 0, 0];

  /** @param {Action} action */
  function dispatch(action) {
    if (!action.event) actions.dispatch(action);
    else if (action.event.redraws) requestLayout(action.event);
    else actions.sendEvent(name, action.event).then(() => controls.reset(false));
  }
  const panelSwitcher = createSwitcher("Panel", (/** @type {string} */ panel) => dispatch({ set: { panel } }));
  const [controls, body] = [createPanelControls(dispatch, showError), new Blocks(dispatch, actions)];
  const progress =
    dataSource.server &&
    createProgressView(
      dataSource.server,
      "panel",
      showError,
      (job) => job.preview && body.show(job.preview, state.step),
    );
  const toolbar = el("div", { class: "toolbar" }, panelSwitcher.element, controls.element, progress?.element ?? "");

  /** @param {Api.PanelEvent} [event] */
  async function requestLayout(event) {
    const [ticket, requestedName, { trace }] = [++latestTicket, name, state];
    body.element.classList.toggle("waiting", !event);
    controls.disableDownloads();
    progress?.start();
    try {
      const reply = await dataSource.fetchPanel(requestedName, state, event);
      // While a slider moves, render every reply that is newer than the displayed one.
      if (requestedName !== name || trace !== state.trace || ticket < renderedTicket) return;
      renderedTicket = ticket;
      if (event) showError("");
      dependencies = reply.dependencies;
      controls.show(reply.controls);
      body.show(reply.body, state.step);
    } catch (error) {
      if (ticket !== latestTicket) return;
      showError(/** @type {Error} */ (error).message);
      if (!event) body.show(renderRecoveryButtons(state, name), 0); // replace the stale layout
      controls.reset(!event);
    } finally {
      if (ticket === latestTicket) {
        progress?.end();
        body.element.classList.remove("waiting");
        if (!event) body.updateLayout();
      }
    }
  }

  return {
    element: el("div", { class: "tab panel-tab", "data-testid": "panel" }, toolbar, body.element),
    draw(next, hasChanged) {
      const previousName = name;
      [state, name] = [next, getPanelName(next)];
      panelSwitcher.show(
        next.trace.panels[next.tab].map((each) => [each, each]),
        name,
      );
      panelSwitcher.element.hidden = next.trace.panels[next.tab].length === 1;
      if (name !== previousName) {
        dependencies = ["step", "kind", "head"]; // until the first reply declares them
        controls.show([]);
        body.show(null, 0);
      }
      if (name !== previousName || hasChanged("trace", "path", "options", "uploads", ...dependencies))
        return void requestLayout();
      if (hasChanged("layoutVersion")) body.updateLayout(true);
      if (hasChanged("step")) body.highlightStep(next.step);
    },
  };
}
