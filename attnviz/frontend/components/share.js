// The Share and Export menus. A standalone file shows the model's name in place of Share.

import { createButton, downloadFile, el } from "../lib/dom.js";
import { exportCsv } from "./view_csv.js";
import { exportPng, exportSvg, findActiveView, getViewName } from "./view_image.js";

/** @typedef {(part: HTMLElement, state: State) => Blob | Promise<Blob>} Exporter */

/** @type {[string, string, Exporter][]} */
const VIEW_FORMATS = [
  ["svg", "As on screen, for a slide or a paper", exportSvg],
  ["png", "As on screen, for a slide", exportPng],
  ["csv", "Its numbers, for a spreadsheet", exportCsv],
];
const TRACE_FORMATS = [
  ["html", "Opens offline, on this view"],
  ["json", "The whole trace"],
  ["npz", "The whole trace, for NumPy"],
];

/** @param {string} name @param {HTMLElement[]} content */
function createMenu(name, ...content) {
  const element = el("details", { class: "menu" }, el("summary", {}, name), el("div", {}, ...content));
  document.addEventListener("click", (event) => (element.open &&= event.composedPath().includes(element)));
  element.addEventListener("keydown", ({ key }) => (element.open &&= key !== "Escape"));
  return element;
}

/** @param {() => string} getAddress */
function createShareMenu(getAddress) {
  const [address, note] = [el("input", { readonly: "", "aria-label": "Link to this view" }), el("small")];
  const element = createMenu("Share", address, note);
  element.addEventListener("toggle", async () => {
    if (!element.open) return;
    address.value = getAddress();
    address.select();
    const copied = await navigator.clipboard?.writeText(address.value).then(
      () => true,
      () => false,
    );
    note.textContent = `${copied ? "Copied." : "Copy this."} It opens this view at this step.`;
    if (/^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname)) {
      note.append(
        " This address works only on this computer. For others, start with --host 0.0.0.0 and use the address that it prints, or export HTML.",
      );
    }
  });
  function refreshAddress() {
    if (!element.open || address.value === getAddress()) return;
    address.value = getAddress();
    note.textContent = note.textContent.replace("Copied.", "Copy this.");
  }
  return { element, refreshAddress };
}

/** The whole view and each of its cards. A view's one wide card comes first.
 * @param {HTMLElement} view @returns {[string, HTMLElement][]} */
function listParts(view) {
  const cards = [.../** @type {NodeListOf<HTMLElement>} */ (view.querySelectorAll(".card"))].filter((card) =>
    card.checkVisibility(),
  );
  /** @type {[string, HTMLElement][]} */
  const parts = cards.map((card, index) => [
    card.matches(".wide")
      ? "The main picture"
      : card.querySelector("h2")?.textContent || `Only the ${card.dataset.testid ?? `card ${index + 1}`}`,
    card,
  ]);
  parts.splice(cards[0]?.matches(".wide") ? 1 : 0, 0, ["The whole view", view]);
  return parts;
}

/** @param {State} state @param {string[]} labels */
function makeFileName({ trace: { request } }, ...labels) {
  const splitWords = (/** @type {string} */ text) => text.match(/[\p{L}\p{N}]+/gu) ?? [];
  const words = [...splitWords(request.text).slice(0, 5), ...labels.flatMap(splitWords)];
  return [request.model.split("/").pop(), ...words].join("-").slice(0, 100);
}

/** @param {Actions} actions @param {() => State} getState */
function createExportMenu({ dataSource: { server }, showError }, getState) {
  const partPicker = el("select", { "aria-label": "Part to export" });

  /** @param {string} suffix @param {string} description @param {(state: State) => Promise<[string, Blob]>} makeFile */
  function createChoice(suffix, description, makeFile) {
    const choice = createButton(`Export ${suffix.toUpperCase()}`, el("b", {}, suffix.toUpperCase()), async () => {
      choice.classList.add("waiting");
      await makeFile(getState()).then(
        ([name, content]) => downloadFile(`${name}.${suffix}`, content),
        (error) => showError(error.message),
      );
      choice.classList.remove("waiting");
      element.open = false;
    });
    choice.append(el("small", {}, description));
    choice.removeAttribute("aria-label");
    return choice;
  }

  const viewChoices = VIEW_FORMATS.map(([suffix, description, exportPart]) =>
    createChoice(suffix, description, async (state) => {
      const view = findActiveView(element);
      if (view.matches(".waiting, :has(.waiting)")) throw new Error("This view is still loading. Export it again.");
      const parts = listParts(view);
      const [, part] = parts[partPicker.selectedIndex] ?? parts[0];
      const name = state.tab === "Attention" ? makeFileName(state) : makeFileName(state, getViewName(state));
      return [name, await exportPart(part, state)];
    }),
  );
  const traceChoices = TRACE_FORMATS.flatMap(([suffix, description]) =>
    server
      ? createChoice(suffix, description, async (state) => [
          makeFileName(state),
          await server.exportFile(`.${suffix}`, state),
        ])
      : [],
  );
  const element = createMenu("Export", partPicker, ...viewChoices, ...traceChoices);
  element.querySelector("summary")?.addEventListener("click", () => {
    const [selected, names] = [partPicker.value, listParts(findActiveView(element)).map(([name]) => name)];
    const isUnchanged = String(names) === String(Array.from(partPicker.options, ({ value }) => value));
    partPicker.replaceChildren(...names.map((name) => new Option(name, name, false, isUnchanged && name === selected)));
  });
  return element;
}

/** @param {Actions} actions @returns {View} */
export function createShareMenus(actions) {
  /** @type {State} */
  let currentState;
  const { server } = actions.dataSource;
  const [link, modelName] = [server && createShareMenu(server.getAddress), el("b", { style: "align-self: center" })];
  const exportMenu = createExportMenu(actions, () => currentState);
  return {
    element: el("div", { class: "menus" }, link?.element ?? modelName, exportMenu),
    draw(state) {
      currentState = state;
      if (link)
        queueMicrotask(link.refreshAddress); // the address is updated after the views
      else modelName.textContent = state.trace.request.model;
    },
  };
}
