// Shows the model card, which Gradio renders, in a modal dialog.

import { el } from "../lib/dom.js";

export function toggleCardDialog() {
  const card = /** @type {HTMLElement} */ (document.getElementById("about"));
  let dialog = card.closest("dialog");
  if (!dialog) {
    dialog = el("dialog", { id: "card-dialog", "aria-label": "About this model", closedby: "any" });
    card.before(dialog);
    dialog.append(card);
  }
  if (dialog.open) dialog.close();
  else dialog.showModal();
}
