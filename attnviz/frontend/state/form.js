// Reads and writes the Gradio controls of `server/controls.py`.

/** In the order of `ControlValues` in `server/form.py`. @type {(keyof Api.ControlValues)[]} */
const NAMES = [
  "model",
  "prefix",
  "text",
  "strategy",
  "score",
  "forced",
  "max_length",
  "hold",
  "source_language",
  "target_language",
];
/** A reply does not overwrite these if the user has edited them since its request. */
const TYPED_NAMES = ["text", "forced", "strategy", "max_length"];

/** @param {unknown[]} inputs @returns {ControlValues} */
export function readValues(inputs) {
  const values = Object.fromEntries(NAMES.map((name, index) => [name, inputs[index] ?? ""]));
  return { ...values, max_length: values.max_length === "" ? null : values.max_length, hold: Boolean(values.hold) };
}

/** The entries of `values` that differ from `base`. @param {ControlValues} values @param {ControlValues | null} base */
export function diffValues(values, base) {
  return Object.fromEntries(Object.entries(values).filter(([name, value]) => !base || base[name] !== value));
}

/**
 * The values that the controls should have after a reply.
 * @param {ControlValues} current
 * @param {ControlValues} replied
 * @param {(name: string) => boolean} isTypedSince
 */
export function mergeValues(current, replied, isTypedSince) {
  const kept = TYPED_NAMES.filter(isTypedSince).map((name) => [name, current[name]]);
  return /** @type {ControlValues} */ ({ ...replied, ...Object.fromEntries(kept) });
}

/** For Gradio: `updates`, one for each control, with the values that differ from `current`.
 * @param {Api.ControlUpdate[]} updates @param {ControlValues} values @param {ControlValues} current */
export function toGradioUpdates(updates, values, current) {
  return updates.map((update, index) => {
    const name = NAMES[index];
    const isNew = name && (values[name] !== current[name] || "choices" in update);
    return {
      __type__: "update",
      ...update,
      ...(isNew && { value: name === "score" ? values[name] || null : values[name] }),
    };
  });
}
