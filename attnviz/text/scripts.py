"""Writing systems that put no spaces between words."""

import re
from functools import cache
from typing import Any

UNSPACED_LANGUAGES = frozenset({"ja", "zh"})
# A regular expression for CJK punctuation, kana and Han characters.
UNSPACED_CHARACTER = r"[\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff]"
_UNSPACED, _KANA = re.compile(UNSPACED_CHARACTER), re.compile(r"[\u3040-\u30ff]")


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED.search(text))


@cache
def _load_parser(is_japanese: bool) -> Any:
    import budoux

    if is_japanese:
        return budoux.load_default_japanese_parser()
    return budoux.load_default_simplified_chinese_parser()


def split_phrases(text: str) -> list[str]:
    """Japanese into phrases (a word and its particles), and Chinese into words."""
    return (
        _load_parser(bool(_KANA.search(text))).parse(text) if has_unspaced_script(text) else [text]
    )


def split_display_words(text: str) -> list[str]:
    return [phrase for word in text.split() for phrase in split_phrases(word)]
