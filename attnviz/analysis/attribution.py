"""`attnviz.compute_attribution`: each source token's part in each output log-probability."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from attnviz.analysis import integration
from attnviz.analysis.gradients import EmbeddingPath
from attnviz.analysis.occlusion import compute_log_prob_falls
from attnviz.analysis.rollout import compute_rollout
from attnviz.analysis.word_grid import WordGrid, count_shared_peaks
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.replay import get_replay_plan
from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.model import Model
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Hypothesis, Trace

METHODS = ("input_x_gradient", "integrated_gradients", "occlusion", "attention_rollout")
_MIN_JUMP = 0.5  # in a token's log-probability
_PADDING_TEXTS = ("<pad>", "[PAD]")
_PADDING_ID_LIMIT = 4  # vocabularies put the padding token within this many ids of an end


@dataclass(frozen=True, eq=False)
class Attribution:
    method: str
    hypothesis: Hypothesis = field(repr=False)
    values: Floats = field(repr=False)  # [target, source]
    # Only for integrated gradients:
    log_prob_changes: Floats | None = field(default=None, repr=False)  # [target], from the baseline
    baseline_ids: list[int] | None = field(default=None, repr=False)  # None for zero embeddings
    step_count: int | None = None

    @property
    def completeness_error(self) -> float | None:
        """The largest relative difference between a row's sum and its `log_prob_changes`."""
        if self.log_prob_changes is None:
            return None
        return float(integration.compute_relative_errors(self.values, self.log_prob_changes).max())

    @property
    def peak_agreement(self) -> float:
        """The fraction of output words that peak on the same source word as in the default
        alignment. NaN for a model with no attention."""
        if self.hypothesis.records[0].cross is None:
            return float("nan")
        grid = WordGrid.from_hypothesis(self.hypothesis)
        attention = grid.pool_cells(self.hypothesis.alignment_weights(), averages_rows=True)
        return count_shared_peaks(self.to_frame("words"), attention) / len(attention)

    def to_frame(self, unit: str = "pieces") -> pd.DataFrame:
        """By "pieces", or without special tokens by "words" or source "sentences"."""
        path = self.hypothesis
        if unit == "pieces":
            return pd.DataFrame(self.values, path.tokens, path.tree.source.tokens)
        if unit not in ("words", "sentences"):
            raise InputError(f"unit must be pieces, words or sentences, not {str(unit)[:40]!r}.")
        grid = WordGrid.from_hypothesis(path, unit == "sentences")
        return grid.pool_cells(self.values, averages_rows=self.method == "attention_rollout")


def list_methods(model: Model) -> list[str]:
    """Those of `METHODS` that `model` supports."""
    has_gradients, has_heads = model.capabilities.gradients, model.capabilities.self_attention
    supported = has_gradients, has_gradients, True, has_heads
    return [method for method, is_supported in zip(METHODS, supported, strict=True) if is_supported]


def compute_attribution(
    model: Model,
    trace: Trace,
    method: str = "integrated_gradients",
    hypothesis: Hypothesis | None = None,
    *,
    baseline: str | None = None,
    step_count: int | None = None,
    progress: Callable[[float], object] = float,
) -> Attribution:
    """The output is held fixed, with the trace's score function and edits.

    For integrated gradients, `baseline` is "zeros" or "padding"; the default is the first unless
    the model jumps at zero. Without `step_count`, steps are added until the sums are within 5%.
    """
    plan, path = get_replay_plan(model, trace, hypothesis)
    if method not in (methods := list_methods(model)):
        cause = f"{model.name} does not support" if method in METHODS else "Unknown method"
        raise InputError(f"{cause} {str(method)[:40]!r}. Choose from {', '.join(methods)}.")
    if method == "integrated_gradients":
        return _integrate_gradients(plan, path, baseline, step_count, progress)
    if baseline is not None or step_count is not None:
        raise InputError(f"baseline and step_count apply to integrated_gradients, not to {method}.")
    if method == "input_x_gradient":
        (values,) = EmbeddingPath(plan, path.ids, None).compute_gradients([1], progress)
    elif method == "occlusion":
        spans = [(position, position + 1) for position in range(len(plan.source.ids))]
        values = compute_log_prob_falls(plan, path.ids, spans, progress)
    else:
        encoder, decoder, cross = (
            trace.attention(k, path) for k in ("encoder", "decoder", "cross")
        )
        values = compute_rollout(encoder, decoder, cross, model.capabilities.decoder_only)
    return Attribution(method, path, values)


def _integrate_gradients(
    plan: DecodingPlan,
    path: Hypothesis,
    baseline: str | None,
    step_count: int | None,
    progress: Callable[[float], object],
) -> Attribution:
    if step_count is not None:
        allowed = Range(1, integration.MAX_STEP_COUNT, whole=True)
        step_count = int(allowed.check("step_count", step_count))
    baseline_ids = _choose_baseline_ids(plan, path, baseline)
    line = EmbeddingPath(plan, path.ids, baseline_ids)
    if step_count is None:
        values, count = integration.integrate_adaptively(line, progress)
    else:
        values, count = integration.integrate_fixed(line, step_count, progress)
    start, end = line.compute_log_probs([0, 1])
    result = Attribution("integrated_gradients", path, values, end - start, baseline_ids, count)
    if (
        step_count is None
        and not (error := result.completeness_error or 0) <= integration.TOLERANCE
    ):
        message = f"After {count} steps, a row misses its change in log-probability by {error:.0%}."
        cause = "The model may jump along the path, as a local window or hard attention does."
        warnings.warn(f"{message} {cause}", RuntimeWarning, stacklevel=3)
    return result


def _choose_baseline_ids(
    plan: DecodingPlan, path: Hypothesis, baseline: str | None
) -> list[int] | None:
    """None for zeros, or the source with padding in place of all but special and prefix tokens."""
    if baseline not in (None, "padding", "zeros"):
        raise InputError(f"baseline must be 'padding' or 'zeros', not {str(baseline)[:40]!r}.")
    source, padding_id = plan.source, _find_padding_id(plan.model)
    if baseline == "padding" and padding_id is None:
        raise InputError(f"{plan.model.name} has no padding token. Use baseline='zeros'.")
    if baseline == "zeros" or padding_id is None:
        return None
    if baseline is None:
        # T5 normalizes embeddings with no position added, so 0.001 of one acts like all of it.
        # The gradients across that jump are noise, and would dominate the integral.
        zero, near_zero = EmbeddingPath(plan, path.ids, None).compute_log_probs([0, 0.001])
        if abs(near_zero - zero).max() < _MIN_JUMP:
            return None
    return [
        piece.id if piece.special or position in source.set_aside else padding_id
        for position, piece in enumerate(source.pieces)
    ]


def _find_padding_id(model: Model) -> int | None:
    ids = range(len(model.source))
    pieces = map(model.source.get_piece, (*ids[:_PADDING_ID_LIMIT], *ids[-_PADDING_ID_LIMIT:]))
    # A decoder-only model with no padding token is customarily padded with its end token.
    ends = model.constraints.ends if model.capabilities.decoder_only else ()
    return next(iter([*(p.id for p in pieces if p.text in _PADDING_TEXTS), *ends]), None)
