"""Limits that hold for every model and every interface. A model adds its own on source tokens."""

from dataclasses import dataclass
from numbers import Integral, Real

from attnviz.errors import InputError

MAX_CHARACTERS = 100_000
MAX_SOURCE = 1024  # tokens
MAX_LENGTH = 512
MAX_WIDTH = 64
MAX_SAMPLES = 32
MAX_STRATEGIES = 8
MAX_ROWS = 96  # beams and samples of all strategies together
MAX_EDITS = 32


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool = False

    def check(self, name: str, value: object) -> float:
        """`value` as a plain int or float, or an error that gives the range."""
        if isinstance(value, Real) and not isinstance(value, bool):
            within = self.low <= value <= self.high  # type: ignore[operator]
            if within and not self.whole:
                return float(value)
            if within and (isinstance(value, Integral) or float(value).is_integer()):
                return int(float(value))
        raise InputError(f"{name} must be {self}, not {str(value)[:40]!r}.")

    def __str__(self) -> str:
        return f"a {'whole ' * self.whole}number from {self.low} to {self.high}"


def check_characters(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The {name} must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The {name} has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}. "
            "Shorten it."
        )
    return text
