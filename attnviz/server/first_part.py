"""The part of an over-long source that the page offers to decode instead."""

import re
from bisect import bisect_left
from dataclasses import replace
from typing import TypedDict

from attnviz.limits import MAX_CHARACTERS
from attnviz.models.model import Model
from attnviz.server.form import Form
from attnviz.text.scripts import UNSPACED_CHARACTER
from attnviz.trace.sentences import find_sentence_ends

_WORD = re.compile(rf"{UNSPACED_CHARACTER}|(?:(?!{UNSPACED_CHARACTER})\S)+")


class FirstPart(TypedDict):
    label: str
    text: str


def find_first_part(form: Form, model: Model) -> FirstPart | None:
    """The most sentences that `model` can read, or else the most words. None if all of it fits."""
    text = form.text[:MAX_CHARACTERS]

    def is_too_long(end: int) -> bool:
        source = replace(form, text=text[:end]).get_source(model)
        return len(model.select_languages(source).source.encode(source)) > model.config.max_source

    if not is_too_long(len(text)):
        return None
    character_ends = [match.end() for match in re.finditer(r"\S", text)]
    ends_by_unit = {
        "sentence": [character_ends[end - 1] for end in find_sentence_ends(text)],
        "word": [match.end() for match in _WORD.finditer(text)],
    }
    for unit, ends in ends_by_unit.items():
        if count := bisect_left(ends, True, key=is_too_long):
            label = f"Use the first {count:,} {unit}s" if count > 1 else f"Use the first {unit}"
            return {"label": label, "text": text[: ends[count - 1]]}
    return None
