// A guided lesson, in a strip above the explorer: set up, predict, and see the result.

import { reconcileChildren, createButton, el } from "../lib/dom.js";

/** The server rendered `html` from Markdown with raw HTML disabled. @param {string} html */
function renderPassage(html, tag = /** @type {"div" | "span"} */ ("div")) {
  return Object.assign(el(tag, { class: "passage" }), { innerHTML: html });
}

/** @param {Actions} actions @returns {View} */
export function createLessonView({ setState, showError, dataSource: { server } }) {
  const element = el("section", { class: "lesson", "data-testid": "lesson", "aria-label": "Lesson", hidden: "" });
  /** @type {Map<string, Api.Lesson>} */
  const lessonCache = new Map();
  /** @type {LessonPosition | null} */
  let current = null;

  /** @param {LessonPosition} position @param {string | null | undefined} link */
  const navigate = (position, link) =>
    link ? server?.followLink(link, { lesson: position }) : setState({ lesson: position });

  element.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest('a[href^="?"]')?.getAttribute("href");
    if (!link || !current || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    navigate(current, link.slice(1));
  });

  /** @param {Api.Lesson} lesson @param {LessonPosition} position */
  function renderLesson({ title, steps }, { name, step: stepIndex, answer, isPending }) {
    const step = steps[stepIndex];
    const goToStep = (/** @type {number} */ next) =>
      navigate({ name, step: next, answer: null }, steps[next].setup.link);
    if (isPending) return goToStep(stepIndex);
    const revealAnswer = (/** @type {number} */ optionIndex) =>
      navigate({ name, step: stepIndex, answer: optionIndex }, step.result?.link);
    const options = step.options.map((html, index) => {
      const text = renderPassage(html, "span");
      const option = createButton(text.textContent ?? "", text, () => revealAnswer(index));
      option.ariaPressed = String(index === answer);
      option.classList.toggle("correct", answer !== null && step.correct_options.includes(index));
      return option;
    });
    if (step.result && !options.length && answer === null)
      options.push(createButton("Show the result", "Show the result", () => revealAnswer(0)));
    const text = renderPassage((answer !== null && step.result ? step.result : step.setup).html);
    if (answer !== null && step.correct_options.length) {
      text.firstElementChild?.prepend(el("b", {}, step.correct_options.includes(answer) ? "Right. " : "Not quite. "));
    }
    const createExitHandler = (/** @type {Partial<State>} */ patch) => () => setState({ lesson: null, ...patch });
    const back = createButton("Back a step of the lesson", "Back", () =>
      goToStep(answer === null ? stepIndex - 1 : stepIndex),
    );
    back.disabled = stepIndex === 0 && answer === null;
    const next = steps[stepIndex + 1]
      ? createButton("Next in the lesson", "Next", () => goToStep(stepIndex + 1))
      : createButton("Finish the lesson", "Finish", createExitHandler({ tab: "Lessons", panel: "" }));
    next.classList.toggle("primary", answer !== null || !step.result);
    reconcileChildren(element, [
      el(
        "div",
        { class: "words", "aria-live": "polite" },
        el("h2", {}, `${title}, ${stepIndex + 1} of ${steps.length}: ${step.title}`),
        text,
      ),
      el("div", { class: "options", role: "group", "aria-label": "Your prediction" }, ...options),
      el(
        "div",
        { class: "navigation" },
        createButton("Leave the lesson", "✕", createExitHandler({})),
        el("div", {}, back, next),
      ),
    ]);
  }

  /** @param {LessonPosition} position */
  async function openLesson(position) {
    const lesson = lessonCache.get(position.name) ?? (await server?.fetchLesson(position.name));
    if (!lesson || position !== current) return;
    lessonCache.set(position.name, lesson);
    if (!lesson.steps[position.step])
      throw new Error(`The lesson ${position.name} has only ${lesson.steps.length} steps.`);
    element.hidden = Boolean(position.isPending) && element.hidden;
    renderLesson(lesson, position);
  }

  return {
    element,
    draw(state, hasChanged) {
      if (!hasChanged("lesson")) return;
      current = state.lesson;
      if (!current) element.hidden = true;
      else openLesson(current).catch((error) => (setState({ lesson: null }), showError(error.message)));
    },
  };
}
