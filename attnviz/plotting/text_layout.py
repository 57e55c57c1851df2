"""Text widths and line wrapping, which neither Plotly nor Vega does for a title."""

import re
import unicodedata

FONT_FAMILY = "Arial, Liberation Sans, Helvetica, Noto Sans CJK JP, sans-serif"
LINE_HEIGHT = 1.3  # in font sizes, as in Plotly


def _estimate_character_width(character: str) -> float:
    """In font sizes. Slightly more than Arial's, so that estimated text always fits."""
    if unicodedata.east_asian_width(character) in "WF" or character in "MW@%…—→":
        return 1.02
    if character in " .,:;'!|·ijlftrI()[]/-":
        return 0.34
    return 0.84 if character.isupper() or character in "mw&" else 0.59


def estimate_width(text: str, font_size: float) -> float:
    return font_size * sum(map(_estimate_character_width, text))


def replace_control_characters(text: str) -> str:
    """Control characters are invalid in XML."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def wrap_text(text: str, font_size: float, max_width: float) -> list[str]:
    """Breaks at spaces, and between the characters of a word that is wider than `max_width`."""
    lines: list[str] = []
    for word in map(replace_control_characters, text.split()):
        parts = [word] if estimate_width(word, font_size) <= max_width else list(word)
        for index, part in enumerate(parts):
            joined = f"{lines[-1]}{' ' * (index == 0)}{part}" if lines else ""
            if lines and estimate_width(joined, font_size) <= max_width:
                lines[-1] = joined
            else:
                lines.append(part)
    return lines
