"""How much of the source an output ever attended to."""

from dataclasses import dataclass

import numpy as np

from attnviz.errors import InputError
from attnviz.trace.pieces import Floats, Word, group_words
from attnviz.trace.types import Hypothesis, Trace
from attnviz.utils.formatting import shorten_text

MIN_ATTENDED_WEIGHT = 0.1  # of one step's attention
MIN_PEAK_RATIO = 0.2  # output tokens that peak in a sentence, for each of its tokens


@dataclass(frozen=True, eq=False)
class Coverage:
    labels: list[str]
    peaks: Floats  # the most attention that each part of the source got at any one step
    share: float  # the fraction of non-special parts whose peak reaches MIN_ATTENDED_WEIGHT


def coverage(hypothesis: Hypothesis, unit: str = "words") -> Coverage:
    """In the model's default alignment, by "pieces", "words" or "sentences"."""
    source = hypothesis.tree.source
    units = {
        "pieces": [
            Word(p.label, index, index + 1, p.special) for index, p in enumerate(source.pieces)
        ],
        "words": group_words(source.pieces),
        "sentences": source.sentences,
    }
    if (parts := units.get(unit)) is None:
        raise InputError(f"Unknown unit {unit!r}. Choose from {', '.join(units)}.")
    sums = np.add.reduceat(hypothesis.alignment_weights(), [part.start for part in parts], axis=1)
    peaks = sums.max(axis=0)
    is_counted = [not (part.special or part.start in source.set_aside) for part in parts]
    fraction = np.count_nonzero(peaks[is_counted] >= MIN_ATTENDED_WEIGHT) / max(1, sum(is_counted))
    return Coverage([part.text for part in parts], peaks, float(fraction))


def describe_dropped_source(trace: Trace) -> str:
    """A notice if a translation omits whole sentences, or else "".

    A translated sentence is the peak of about one output token for each of its own.
    """
    best, source = trace.best, trace.source
    is_given = all(choice.given for choice in best.choices)
    if (
        not trace.is_translation
        or not trace.capabilities.cross_attention
        or is_given
        or not best.finished
    ):
        return ""
    sentences = [s for s in source.sentences if not (s.special or s.start in source.set_aside)]
    peaks = best.alignment_weights().argmax(axis=1)
    dropped = [
        sentence
        for sentence in sentences
        if np.count_nonzero((sentence.start <= peaks) & (peaks < sentence.stop))
        < MIN_PEAK_RATIO * (sentence.stop - sentence.start)
    ]
    if len(sentences) < 2 or not dropped or trace.request.edits:
        return ""
    first = shorten_text(dropped[0].text, 40)
    return (
        f"The output seems to leave out {len(dropped)} of the {len(sentences)} source sentences, "
        f"the first being “{first}”. Translate fewer at a time."
    )
