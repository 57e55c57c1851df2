"""Language names and codes, from CLDR, and language identification."""

from collections.abc import Collection
from functools import cache
from threading import Lock
from typing import Any

# The languages in which a column or a task prefix may name a language, besides that language.
_NAMING_LOCALES = "en es de fr it pt nl ru zh ja ko ar hi tr pl".split()
_identifier_lock = Lock()


@cache
def _get_english_names() -> dict[str, str]:
    """By ISO 639-1 code. The rarer languages have names such as "Even" and "Are"."""
    from babel import Locale

    return {code: name for code, name in Locale("en").languages.items() if len(code) == 2}


@cache
def _get_english_index() -> dict[str, str]:
    from babel.core import get_global

    names = _get_english_names()
    aliases = get_global("language_aliases").items()
    index = {alias: code for alias, code in aliases if len(alias) == 3 and code in names}
    return index | {name.casefold(): code for code, name in names.items()} | {c: c for c in names}


@cache
def _get_foreign_index() -> dict[str, str]:
    from babel import Locale

    locales, codes = [Locale(code) for code in _NAMING_LOCALES], _get_english_names()
    return {
        name.casefold(): code
        for locale in reversed(locales)
        for code, name in locale.languages.items()
        if code in codes
    }


def find_language(name: str) -> str | None:
    """The ISO 639-1 code for "es", "spa", "Spanish" or "Español"."""
    key = name.casefold()
    return _get_english_index().get(key) or _get_foreign_index().get(key)


def get_language_name(code: str) -> str:
    return _get_english_names().get(code, code)


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def identify_language(text: str, candidates: Collection[str], min_probability: float) -> str | None:
    """The most probable of `candidates`, if its probability among them is `min_probability`."""
    with _identifier_lock:
        ranking = [(code, p) for code, p in _load_identifier().rank(text) if code in candidates]
    total = sum(probability for _, probability in ranking)
    return ranking[0][0] if total and ranking[0][1] >= min_probability * total else None
