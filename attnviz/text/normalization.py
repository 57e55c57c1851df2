"""Unicode and whitespace normalization of typed text."""

import re
import unicodedata

from attnviz.text.scripts import UNSPACED_CHARACTER

_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′´`", "'")
    | dict.fromkeys("“”„‟«»″", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | {"▁": " "}  # SentencePiece's own mark for a space
)
_INVISIBLE = {"Cc", "Cf", "Cs"}
_STRAY_SPACE = re.compile(r" (?=[.,;:!?)%](?!\w))|(?<=[¿¡(]) ")
_RAISED = "ªº²³¹¼-¾ʰ-ʸˠ-ˤᴬ-ᵪ⁰-ₜ™⅐-⅟㍸㍹㎟-㎨"  # superscripts, subscripts and fractions
_MEANINGFUL = re.compile(
    rf"([{_RAISED}]+"
    r"|(?<=[\u0600-\u0dff])[\u200c\u200d]"  # joiners are spelling in Arabic and Indic scripts
    rf"|(?<={UNSPACED_CHARACTER})[！？，：；（）]+)"
)


def clean_text(text: str) -> str:
    """`fold_text`, except for the characters whose meaning NFKC would change, as in 10²."""
    if text.isascii():
        return fold_text(text)
    parts = _MEANINGFUL.split(text)
    parts[::2] = map(_fold_characters, parts[::2])
    return " ".join("".join(parts).split())


def fold_text(text: str) -> str:
    """NFKC, straight quotes and dashes, single spaces and no invisible characters."""
    return " ".join(_fold_characters(text).split())


def _fold_characters(text: str) -> str:
    text = text.replace("`", "'") if text.isascii() else text.translate(_LOOKALIKES)
    if not text.isprintable():
        text = "".join(c for c in text if c.isspace() or unicodedata.category(c) not in _INVISIBLE)
    return unicodedata.normalize("NFKC", text)


def remove_stray_spaces(text: str) -> str:
    """Without stray spaces before closing punctuation or after opening punctuation."""
    return _STRAY_SPACE.sub("", text)
