"""Signs that an output is bad, which need no reference."""

from itertools import pairwise

from attnviz.evaluation.coverage import MIN_ATTENDED_WEIGHT, coverage
from attnviz.evaluation.diversity import compute_repetition
from attnviz.trace.pieces import group_words
from attnviz.trace.types import Hypothesis, Trace

REPEATED, UNATTENDED = "repeated output", "source left unattended"
CUT_OFF, DISAGREEMENT = "cut off", "strategies disagree"
FLAGS = (REPEATED, UNATTENDED, CUT_OFF, DISAGREEMENT)
FLAG_SEPARATOR = "; "

MAX_REPETITION = 0.05  # of an output's token bigrams, beyond the source's own in a translation
MIN_COVERAGE = 0.7  # of the source's words; good translations also skip pronouns and articles


def find_repeated_steps(trace: Trace, path: Hypothesis) -> list[int]:
    """The steps of the bigrams that repeat an earlier one, if there are too many."""
    allowed = compute_repetition(trace.source.ids) if trace.is_translation else 0
    # A toy task's right answer may repeat digits or letters.
    if trace.task or compute_repetition(path.ids) <= allowed + MAX_REPETITION:
        return []
    first_steps, steps = dict[tuple[int, int], int](), set[int]()
    for step, bigram in enumerate(pairwise(path.ids)):
        if first_steps.setdefault(bigram, step) != step:
            steps |= {step, step + 1}
    return sorted(steps)


def find_unattended_positions(trace: Trace, path: Hypothesis) -> list[int]:
    """Of the source words to which a finished translation gave almost no attention at any step."""
    if not (trace.is_translation and trace.capabilities.cross_attention and path.finished):
        return []
    source = trace.source
    return [
        position
        for word, peak in zip(group_words(source.pieces), coverage(path).peaks, strict=True)
        if peak < MIN_ATTENDED_WEIGHT and not (word.special or word.start in source.set_aside)
        for position in range(word.start, word.stop)
    ]


def find_flags(trace: Trace, path: Hypothesis) -> list[str]:
    flags = [REPEATED] if find_repeated_steps(trace, path) else []
    is_aligned = trace.is_translation and trace.capabilities.cross_attention
    if is_aligned and coverage(path).share < MIN_COVERAGE:
        flags.append(UNATTENDED)
    if not path.finished:
        flags.append(CUT_OFF)
    return flags
