// Play, pause, step and scrub, without requests to the server.

import { createButton, el } from "../lib/dom.js";

const STEP_MS = 800;
const PRESENTER_KEYS = { PageUp: -1, PageDown: 1, " ": 1 }; // a presentation remote sends the first two
const ARROW_KEY_TARGETS = "input:not([type=checkbox]), textarea, select, [contenteditable]";

/** @param {string} shape */
const createIcon = (shape) => el("i", { class: `icon ${shape}` });

/** @param {Actions} actions @returns {View} */
export function createPlayer({ setState }) {
  let [step, lastStep, playing, timer] = [0, 0, false, 0];
  const goToStep = (/** @type {number} */ target) =>
    setState({ step: Math.max(0, Math.min(lastStep, target)), playing: false, hover: null });
  const playButton = createButton("Play", createIcon("play"), () =>
    setState({ playing: !playing, step: !playing && step === lastStep ? 0 : step }),
  );
  const slider = el("input", { type: "range", min: "0", "aria-label": "Step" });
  const position = el("span", { "data-testid": "step" });
  slider.addEventListener("input", () => goToStep(slider.valueAsNumber));
  document.addEventListener("keydown", (event) => {
    /** @type {Record<string, number>} */
    const deltas = { ArrowLeft: -1, ArrowRight: 1, ...(document.body.matches(".presenting") && PRESENTER_KEYS) };
    const delta = deltas[event.key];
    const isEditable = event.target instanceof Element && event.target.matches(ARROW_KEY_TARGETS);
    if (!delta || isEditable || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    goToStep(step + delta);
  });

  return {
    element: el(
      "div",
      { class: "player" },
      createButton("First step", createIcon("first"), () => goToStep(0)),
      createButton("Previous step", createIcon("previous"), () => goToStep(step - 1)),
      playButton,
      createButton("Next step", createIcon("next"), () => goToStep(step + 1)),
      createButton("Last step", createIcon("last"), () => goToStep(lastStep)),
      slider,
      position,
    ),
    draw(state, hasChanged) {
      if (!hasChanged("step", "path", "playing")) return;
      ({ step, playing } = state);
      lastStep = state.path.steps.length - 1;
      slider.max = String(lastStep);
      slider.value = String(step);
      position.textContent = `step ${step} of 0–${lastStep}`;
      if (hasChanged("playing")) {
        playButton.title = playButton.ariaLabel = playing ? "Pause" : "Play";
        playButton.replaceChildren(createIcon(playing ? "pause" : "play"));
      }
      clearTimeout(timer);
      if (playing) {
        timer = setTimeout(() => setState(step < lastStep ? { step: step + 1 } : { playing: false }), STEP_MS);
      }
    },
  };
}
