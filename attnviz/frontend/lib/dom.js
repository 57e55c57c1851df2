// DOM helpers. Strings are inserted as text nodes, so user input is never parsed as markup.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, String(typeof value === "number" ? Math.round(1000 * value) / 1000 : value));
  element.append(...children);
  return element;
}

/** @param {string} name @param {Node | string} content @param {() => void} onClick */
export function createButton(name, content, onClick) {
  const element = el("button", { type: "button", "aria-label": name, title: name }, content);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * A row of buttons of which one is pressed.
 * @template T
 * @param {string} name
 * @param {(value: T) => void} onPick
 */
export function createSwitcher(name, onPick) {
  const element = el("span", { class: "switcher", role: "group", "aria-label": name });
  let labels = "";
  return {
    element,
    /** @param {[string, T][]} options @param {T} selected */
    show(options, selected) {
      if (labels !== JSON.stringify(options)) {
        labels = JSON.stringify(options);
        element.replaceChildren(...options.map(([label, value]) => createButton(label, label, () => onPick(value))));
      }
      options.forEach(([, value], index) => {
        const [each, pressed] = [element.children[index], String(value === selected)];
        if (each.ariaPressed !== pressed) each.ariaPressed = pressed;
      });
    },
  };
}

/** A strategy's number, in its color. @param {number} index */
export function createSwatch(index) {
  return el("b", { class: "swatch", style: `background: var(--strategy-${index})` }, String(index + 1));
}

/** @param {number} fraction */
export function createBar(fraction) {
  return el("span", { class: "bar" }, el("i", { style: `width: ${100 * fraction}%` }));
}

/** Set the children of `parent` without detaching existing ones, which would end a slider's drag.
 * Focus moves to a replacement control with the same aria-label.
 * @param {Element} parent @param {Element[]} children */
export function reconcileChildren(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.ariaLabel;
  for (const old of Array.from(parent.children)) if (!children.includes(old)) old.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (!focused || parent.contains(document.activeElement)) return;
  const replacement = parent.querySelector(`[aria-label="${CSS.escape(focused)}"]`);
  if (replacement instanceof HTMLElement) replacement.focus({ preventScroll: true });
}

/** @param {string} name @param {Blob} content */
export function downloadFile(name, content) {
  const href = URL.createObjectURL(content);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** In pixels. The style sheets enlarge it for large screens and Present mode. @param {Element} element */
export const getFontSize = (element) => Math.round(Number.parseFloat(getComputedStyle(element).fontSize)) || 13;
