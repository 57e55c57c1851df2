// The controls of a panel, in a toolbar above it.

import { reconcileChildren, createButton, el } from "../lib/dom.js";
import { renderText } from "./inline_blocks.js";

/** @param {Api.ChoiceControl} control @param {Dispatch} dispatch */
function renderChoice({ type, label, options }, dispatch) {
  if (type === "dropdown") {
    const list = el(
      "select",
      { "aria-label": label },
      ...options.map(([text, , isSelected]) => new Option(text, text, isSelected, isSelected)),
    );
    list.addEventListener("change", () => dispatch(options[list.selectedIndex][1]));
    return list;
  }
  const buttons = options.map(([text, action, isSelected]) =>
    Object.assign(
      createButton(text, text, () => dispatch(action)),
      { ariaPressed: String(isSelected) },
    ),
  );
  return el("span", { class: "switcher", role: "group", "aria-label": label }, ...buttons);
}

/** A huge file would freeze the tab before the server could reject it.
 * @param {File[]} files one table, or two parallel files @param {number} maxBytes @returns {Promise<Api.Upload[]>} */
async function readFiles(files, maxBytes) {
  const [names, byteCount] = [
    files.map(({ name }) => name).join(" and "),
    files.reduce((sum, { size }) => sum + size, 0),
  ];
  if (byteCount > maxBytes) {
    const [size, limit] = [byteCount, maxBytes].map((bytes) => bytes.toLocaleString("en"));
    throw new Error(`${names} has ${size} bytes and the limit is ${limit}. Split it.`);
  }
  return Promise.all(files.map(async (file) => ({ name: file.name, content: (await file.bytes()).toBase64() })));
}

/** @param {Api.FieldControl} field @param {Dispatch} dispatch @param {(message: string) => void} showError */
function createField(field, dispatch, showError) {
  const { kind, label, name, description, emits } = field;
  const input = el("input", {
    type: kind,
    "aria-label": kind === "text" ? (description ?? label) : label,
    step: "any",
  });
  input.multiple = kind === "file";
  const valueOutput = el("output", { "aria-hidden": "true" });
  const element = el(
    "label",
    { class: `field ${kind}`, title: description ?? "" },
    label,
    input,
    kind === "range" ? valueOutput : "",
  );
  const showValue = () => (valueOutput.value = input.valueAsNumber === field.off ? "off" : input.value);
  const submit = () => dispatch(emits ? { event: { name, value: input.value } } : { options: { [name]: input.value } });
  let isEditing = false;

  input.addEventListener("input", () => {
    isEditing = true;
    showValue();
    if (kind === "range" && !emits) submit();
  });
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    isEditing = false;
    if (kind !== "file") return submit();
    input.value = ""; // so that the same file can be chosen again, once corrected
    if (!files.length) return;
    readFiles(files, Number(field.max)).then(
      (upload) => dispatch({ upload, options: { [name]: "" } }),
      (error) => showError(error.message),
    );
  });
  return {
    element,
    /** @param {Api.FieldControl} next */
    update(next) {
      for (const key of /** @type {const} */ (["min", "max", "step", "placeholder"])) {
        if (next[key] !== undefined) input.setAttribute(key, String(next[key]));
      }
      if (kind === "number") input.placeholder = "off";
      if (!isEditing && kind !== "file") input.value = String(next.value ?? "");
      showValue();
    },
  };
}

/** @param {Dispatch} dispatch @param {(message: string) => void} showError */
export function createPanelControls(dispatch, showError) {
  const element = el("div", { class: "panel-controls" });
  /** @type {Map<string, ReturnType<typeof createField>>} */
  const fields = new Map();
  /** @type {Api.Control[]} */
  let shown = [];

  /** @param {Api.Control} control */
  function renderControl(control) {
    if (control.type === "text") return renderText(control, dispatch);
    if (control.type !== "field") return renderChoice(control, dispatch);
    const key = `${control.kind} ${control.name} ${control.placeholder}`;
    const field = fields.get(key) ?? createField(control, dispatch, showError);
    fields.set(key, field);
    field.update(control);
    return field.element;
  }

  return {
    element,
    /** @param {Api.Control[]} next */
    show: (next) => reconcileChildren(element, (shown = next).map(renderControl)),
    /** Their content is from the previous reply, which is about to be replaced. */
    disableDownloads: () =>
      element.querySelectorAll("button.download").forEach((each) => each.setAttribute("disabled", "")),
    /** After an error, dropdowns revert to the current options. Text inputs keep their values.
     * @param {boolean} isStale the text blocks describe a result that is no longer shown */
    reset(isStale) {
      const children = shown.map((each, index) =>
        each.type === "dropdown" ? renderControl(each) : element.children[index],
      );
      const isKept = (/** @type {unknown} */ _, /** @type {number} */ index) =>
        !isStale || shown[index].type !== "text";
      reconcileChildren(element, children.filter(isKept));
      shown = shown.filter(isKept);
    },
  };
}
