"""Task prefixes, such as T5's "translate English to German: "."""

import re
from collections.abc import Sequence

from attnviz.errors import InputError
from attnviz.models.config import DecoderOnlyInfo
from attnviz.models.model import Model
from attnviz.models.multilingual import format_language_prefix, split_language_prefix, to_iso_code
from attnviz.text.languages import find_language

NO_TASK = "none"
# A source with this many words, or with fewer in three sentences, gets a summary by default.
ARTICLE_WORDS, SHORT_ARTICLE_WORDS = 70, 30


def parse_prefix_languages(prefix: str) -> tuple[str, str] | None:
    match = re.match(r"translate (\w+) to (\w+)", prefix, re.IGNORECASE)
    source, target = map(find_language, match.groups()) if match else (None, None)
    if codes := split_language_prefix(prefix)[0]:
        source, target = map(to_iso_code, codes)
    return (source, target) if source and target else None


def is_summary_prefix(prefix: str) -> bool:
    return prefix.lower().startswith("summari")


def is_translation(model: Model, text: str) -> bool:
    has_languages = bool(model.config.language_pair or model.languages)
    return has_languages or model.split_prefix(text)[0].startswith("translate")


def is_article(text: str) -> bool:
    has_three_sentences = len(re.findall(r"[.!?]\W*\s[A-Z]", text)) >= 2
    return len(text.split()) >= (SHORT_ARTICLE_WORDS if has_three_sentences else ARTICLE_WORDS)


def choose_default_prefix(model: Model, text: str) -> str:
    """An article is summarized, since a translation prefix would drop all but its first lines."""
    prefixes = model.config.prefixes
    summaries = filter(is_summary_prefix, prefixes if is_article(text) else ())
    return next(summaries, next(iter(prefixes), ""))


def add_prefix(model: Model, prefix: str, text: str) -> str:
    """A prefix that `text` already has takes precedence."""
    return text if model.split_prefix(text)[0] else prefix + text


def space_continuation(model: Model, prompt: str, output: str) -> str:
    """With the space that separates a word from the prompt that a base model continues."""
    is_base = isinstance(model.config, DecoderOnlyInfo) and not model.config.is_chat
    return " " * (is_base and output[:1].isalnum() and not prompt[-1:].isspace()) + output


def find_language_prefix(model: Model, source: str | None, target: str | None) -> str:
    """For a multilingual model. A language that is None is the model's default."""
    if not model.languages:
        raise InputError(f"{model.name} is not multilingual, so it has no languages to select.")
    defaults = split_language_prefix(model.config.prefixes[0])[0] or ("", "")
    names = (str(name or default) for name, default in zip((source, target), defaults, strict=True))
    return format_language_prefix(*map(model.languages.find_code, names))


def add_languages(model: Model, text: str, source: str | None, target: str | None) -> str:
    """`text` with the prefix that selects these languages, if either is given."""
    if (source is None and target is None) or not isinstance(text, str):
        return text
    return find_language_prefix(model, source, target) + text


def find_prefix(model: Model, task: str) -> str:
    """`task` is a prefix, its first word, a language pair such as en-de, or a target language."""
    key = task.strip().lower().removesuffix(":")
    names = re.split(r"\s+to\s+|\s*[-,>]+\s*", task.strip().removesuffix(":"), flags=re.I)
    if model.languages and key != NO_TASK:
        return find_language_prefix(model, "-".join(names[:-1]), names[-1])
    codes = tuple(map(find_language, names))
    matches = []
    for prefix in model.config.prefixes:
        name, languages = prefix.strip().lower().removesuffix(":"), parse_prefix_languages(prefix)
        is_summary = is_summary_prefix(prefix) and key.startswith("summar")
        if key == name or is_summary or (languages and codes in (languages, languages[1:])):
            matches.append(prefix)
    if matches or key == NO_TASK:
        return next(iter(matches), "")
    if task.strip().endswith(":"):
        return f"{task.strip()} "
    raise InputError(f"{model.name} has no task {task[:60]!r}. {_list_tasks(model)}")


def infer_prefix(
    model: Model, texts: Sequence[str], languages: tuple[str, str] | None = None
) -> str:
    """With no task given: the one for a file's `languages`, or none if the texts have their own."""
    has_own_task = re.compile(
        r"\s*[a-z][\w ]{2,40}:|\s*(?:Translate|Summari)[\w ]*:|.*<extra_id_", re.DOTALL
    ).match
    if model.languages and not all(model.split_prefix(text)[0] for text in texts):
        if languages:
            return find_language_prefix(model, *languages)
        raise InputError(
            f"{model.name} is multilingual. Give its two languages, as in --task en-fr."
        )
    if not model.config.prefixes or all(model.split_prefix(t)[0] or has_own_task(t) for t in texts):
        return ""
    for prefix in model.config.prefixes:
        if languages and parse_prefix_languages(prefix) == languages:
            return prefix
    raise InputError(f"{model.name} needs a task before each source. {_list_tasks(model)}")


def _list_tasks(model: Model) -> str:
    tasks = [f'"{prefix.strip()}"' for prefix in model.config.prefixes]
    return (
        f"Give --task with one of {', '.join([*tasks, NO_TASK])}, or a prefix that ends in a colon."
    )
