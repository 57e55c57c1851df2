"""Warnings for a source that is outside the model's language or vocabulary."""

from attnviz.models.catalog import TRANSLATOR_BY_SOURCE
from attnviz.models.model import Model
from attnviz.models.tokenizer import SentencePieceTokenizer
from attnviz.text.languages import get_language_name, identify_language
from attnviz.trace.pieces import group_words
from attnviz.trace.types import Trace

MIN_UNKNOWN_FRACTION = 0.4
MIN_LANGUAGE_PROBABILITY = 0.6
LANGUAGES = "en es de fr it pt nl pl ru uk tr ar fa hi zh ja ko el he sv vi id th".split()


def describe_source(model: Model, trace: Trace) -> str:
    """A notice if the source is in another language or is full of unknown words, or else ""."""
    if model.config.unit == "character":
        return ""
    source = trace.source
    text = model.split_prefix(trace.request.text)[1]
    words = [
        word
        for word in group_words(source.pieces)
        if not word.special
        and word.start not in source.set_aside
        and any(map(str.isalpha, word.text))
    ]
    unknown = [
        word.text
        for word in words
        if any(piece.unknown for piece in source.pieces[word.start : word.stop])
        or (
            isinstance(model.source, SentencePieceTokenizer)
            and not model.source.has_spelling(word.text)
        )
    ]
    if not unknown or len(unknown) < MIN_UNKNOWN_FRACTION * len(words):
        return ""
    # Unknown capitalised words among known ones are names, which a model copies.
    if len(unknown) < len(words) and all(word[0].isupper() and word.isascii() for word in unknown):
        return ""
    languages = model.config.language_pair
    detected = languages and identify_language(text, LANGUAGES, MIN_LANGUAGE_PROBABILITY)
    if (
        languages
        and detected
        and detected != languages[0]
        and (len(words) > 1 or not text.isascii())
    ):
        names = get_language_name(detected), get_language_name(languages[0])
        other = TRANSLATOR_BY_SOURCE.get(detected)
        suggestion = f" {other} reads {names[0]}." if other else ""
        return f"This looks like {names[0]}, and {model.name} reads {names[1]}.{suggestion}"
    quoted = ", ".join(f"“{word[:20].strip('.,!?')}”" for word in list(dict.fromkeys(unknown))[:4])
    language_note = f" It reads {get_language_name(languages[0])}." if languages else ""
    notice = f"{model.name} never saw {quoted} in training, so it may copy or garble the text."
    return notice + language_note
