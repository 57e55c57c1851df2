"""What an evaluation keeps of one output, so that its trace can be freed."""

from typing import NamedTuple

from attnviz.evaluation.diversity import compute_repetition
from attnviz.evaluation.flags import find_flags
from attnviz.text.normalization import clean_text
from attnviz.trace.types import Hypothesis, Trace, apply_length_penalty

SEARCH_ERROR, MODEL_ERROR = "search error", "model error"


class Measurement(NamedTuple):
    output: str
    length: int  # in tokens, with the end token
    log_prob_per_token: float
    repetition: float
    # The model's log-probability, with the strategy's length penalty.
    output_score: float
    reference_score: float  # NaN with no reference, or with one beyond max_length
    error: str
    flags: tuple[str, ...]


def measure_output(
    trace: Trace, path: Hypothesis, reference: str, forced: Hypothesis | None
) -> Measurement:
    """`forced` is the path of `reference`. If the model prefers it to `path`, a better search would
    have found a better-scoring output; otherwise the model is at fault (Stahlberg and Byrne 2019).
    """
    text, ids, total = path.text, path.ids, float(path.log_probs.sum())
    output_score = apply_length_penalty(total, len(ids), path.length_penalty)
    reference_score, error = float("nan"), ""
    if forced is not None:
        forced_total = float(forced.log_probs.sum())
        reference_score = apply_length_penalty(forced_total, len(forced.ids), path.length_penalty)
        # A cut output has not paid for its remaining tokens, so the scores are not comparable.
        if path.finished and forced.ids != ids and clean_text(text) != clean_text(reference):
            error = SEARCH_ERROR if reference_score > output_score else MODEL_ERROR
    return Measurement(
        text,
        len(ids),
        total / len(ids),
        compute_repetition(ids),
        output_score,
        reference_score,
        error,
        tuple(find_flags(trace, path)),
    )
