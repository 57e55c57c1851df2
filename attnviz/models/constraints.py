"""The tokens that a model's outputs must, and must not, have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GenerationConstraints:
    start: int
    ends: tuple[int, ...]
    banned: tuple[tuple[int, ...], ...] = ()  # sequences; the last token may not follow the rest
    banned_first: tuple[int, ...] = ()
    forced_first: int | None = None
    forced_last: int | None = None  # at max_length
    renormalize_scores: bool = (
        False  # after penalties and bans, so that scores are log-probabilities
    )
    context: tuple[int, ...] = ()  # before `start`, in a prompt; repetition rules count these too
