"""Lessons are Markdown files with links into the app. docs/teaching.md gives the format."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from attnviz.errors import InputError
from attnviz.server.markdown import MARKDOWN, to_plain_text
from attnviz.utils.files import read_text

BUNDLED = Path(__file__).parents[1] / "lessons"
_OPTION = re.compile(r"^ *(?:[-*+]|\d+[.)]) +\[ ?([ xX]?) ?\] +(.*)\n?", re.MULTILINE)
_RESULT_HEADING = re.compile(r"(the )?(result|answer|solution)s?\b", re.IGNORECASE)
_ASIDE_HEADING = re.compile(r"hint|background|note|tip|question|context", re.IGNORECASE)
_LINK_PARAMETERS = {"text", "strategy", "score", "edit", "tab", "lesson"}


@dataclass(frozen=True)
class Passage:
    html: str
    link: str | None  # the query of its first link into the app, which opens with it
    models: tuple[str, ...]  # referenced by its links


@dataclass(frozen=True)
class LessonStep:
    title: str
    setup: Passage
    options: list[str]  # as HTML
    correct_options: list[int]
    result: Passage | None


@dataclass(frozen=True)
class Lesson:
    title: str
    summary: str
    steps: list[LessonStep]


def read_lessons(
    directory: Path | None = None, model_names: Collection[str] = ()
) -> dict[str, Lesson]:
    """By name: the file's stem without its numeric prefix. Those in `directory` come first.

    If `model_names` is not empty, their links may reference only those models.
    """
    files = (
        []
        if directory is None
        else sorted(f for f in directory.glob("*") if f.suffix.lower() == ".md")
    )
    if directory and not files:
        raise InputError(f"{directory} is not a directory with .md lessons. See docs/teaching.md.")
    lessons: dict[str, Lesson] = {}
    for file in (file for file in files if not file.name.startswith(".")):
        if (name := _get_lesson_name(file)) in lessons:
            raise InputError(f"Two lessons in {directory} are called {name!r}. Rename one.")
        lessons[name] = read_lesson(file)
        if model_names:
            _check_models(file, lessons[name], model_names)
    bundled_files = (
        file for file in sorted(BUNDLED.glob("*.md")) if _get_lesson_name(file) not in lessons
    )
    return lessons | {_get_lesson_name(file): read_lesson(file) for file in bundled_files}


def _check_models(file: Path, lesson: Lesson, model_names: Collection[str]) -> None:
    for step in lesson.steps:
        for model in step.setup.models + (step.result.models if step.result else ()):
            if model not in model_names:
                raise InputError(
                    f"{file}: the step {step.title!r} links to the model {model!r}, which is not "
                    "served. Add it with --model, or change the link."
                )


def _get_lesson_name(file: Path) -> str:
    return re.sub(r"^\d+[-_. ]+(?=.)", "", file.stem)[:80]


def read_lesson(file: Path) -> Lesson:
    preamble, *steps = _split_sections(read_text(file), "h2")
    title_sections = _split_sections(preamble[1], "h1")
    if len(title_sections) != 2 or not steps:
        raise InputError(
            f"{file} needs one '# Title' line, and then a '## ' heading for each step."
        )
    title, summary = title_sections[1]
    return Lesson(
        to_plain_text(title),
        to_plain_text(summary.strip()),
        [_parse_step(file, *step) for step in steps],
    )


def _split_sections(text: str, level: str) -> list[tuple[str, str]]:
    """(heading, body) for each heading of `level`, after ("", the text before the first)."""
    text = text if level == "h2" else f"\n{text}"  # only the file's start can be front matter
    lines, tokens = text.split("\n"), MARKDOWN.parse(text)
    headings = [("", 0, 0)] + [
        (tokens[index + 1].content, token.map[0], token.map[1])
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag == level and token.map
    ]
    ends = [start for _, start, _ in headings[1:]] + [len(lines)]
    return [(h[0], "\n".join(lines[h[2] : end])) for h, end in zip(headings, ends, strict=True)]


def _parse_step(file: Path, title: str, text: str) -> LessonStep:
    """A subheading other than the result's stays in the passage that it follows."""
    sections = _split_sections(text, "h3")
    headings = [to_plain_text(heading) for heading, _ in sections]
    results = [index for index, heading in enumerate(headings) if _RESULT_HEADING.match(heading)]
    if len(results) > 1:
        raise InputError(f"{file}: the step {title!r} has more than one '### Result'.")
    if not results and len(sections) > 1:  # it may be named in another language
        is_result = not (_ASIDE_HEADING.match(headings[-1]) or _OPTION.search(sections[-1][1]))
        results = [len(sections) - 1] * is_result
    start = results[0] if results else len(sections)
    setup, result = (
        "\n\n".join([part[0][1], *(f"**{heading}**\n\n{body}" for heading, body in part[1:])])
        for part in (sections[:start], sections[start:] or [("", "")])
    )
    options = _OPTION.findall(setup)
    return LessonStep(
        to_plain_text(title),
        _render_passage(_OPTION.sub("", setup)),
        [MARKDOWN.renderInline(option.strip()) for _, option in options],
        [index for index, (mark, _) in enumerate(options) if mark.strip()],
        _render_passage(result) if results else None,
    )


def _render_passage(text: str) -> Passage:
    """Links to any deployment of the app are rewritten as relative links."""
    tokens, queries, models = MARKDOWN.parse(f"\n{text}"), [], list[str]()
    for link in (c for token in tokens for c in token.children or () if c.type == "link_open"):
        address = urlsplit(str(link.attrs["href"]))
        parameters = parse_qs(address.query)
        is_root = address.path in ("", "/")
        is_app_link = is_root and (not address.netloc or _LINK_PARAMETERS & parameters.keys())
        if "model" in parameters or (parameters and is_app_link):
            queries.append(address.query)
            models += parameters.get("model", []) + parameters.get("o.model", [])
            link.attrs["href"] = f"?{address.query}"
        else:
            link.attrs |= {"target": "_blank", "rel": "noreferrer"}
    html = MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})
    return Passage(html, next(iter(queries), None), tuple(models))
