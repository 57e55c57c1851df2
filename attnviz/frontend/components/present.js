// Present mode, which hides the controls and enlarges the type. Escape leaves it.

import { createButton } from "../lib/dom.js";

export function createPresentButton() {
  const { classList } = document.body;
  /** @param {boolean} isPresenting */
  function setPresenting(isPresenting) {
    classList.toggle("presenting", isPresenting);
    button.textContent = isPresenting ? "Exit" : "Present";
    button.title = button.ariaLabel = isPresenting ? "Exit Present mode" : "Present";
    button.blur(); // so that Space steps, and does not press it again
  }
  const button = createButton("Present", "Present", () => setPresenting(!classList.contains("presenting")));
  button.className = "present";
  document.addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && classList.contains("presenting") && setPresenting(false),
  );
  return button;
}
