"""Occlusion: the change in each output word's log-probability when a source word is removed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from attnviz.analysis.word_grid import WordGrid, count_shared_peaks
from attnviz.decoding.edits import EditHooks, Focus, HideSource
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.recorder import to_readonly_numpy
from attnviz.decoding.replay import get_replay_plan
from attnviz.errors import InputError
from attnviz.models.devices import run_inference
from attnviz.models.forward import run_teacher_forced
from attnviz.models.model import Model
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Hypothesis, Trace

BATCH_TOKENS = 2048  # a sentence's removals fit in one batch; an article's take several


@dataclass(frozen=True, eq=False)
class Occlusion:
    """Both frames are [output word, source word]."""

    fall: pd.DataFrame  # in the output word's log-probability, without that source word
    attention: pd.DataFrame | None  # None for a model that has none

    @property
    def peak_agreement(self) -> float:
        """The fraction of output words whose two rows peak on one source word, or else NaN."""
        if self.attention is None:
            return float("nan")
        return count_shared_peaks(self.fall, self.attention) / len(self.fall)

    @property
    def correlation(self) -> float:
        """Spearman's, between each output word's two rows, averaged. NaN if there are no ranks."""
        if self.attention is None:
            return float("nan")
        a, b = (frame.rank(axis=1).to_numpy() for frame in (self.fall, self.attention))
        a, b = (ranks - (ranks.shape[1] + 1) / 2 for ranks in (a, b))
        spread = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
        each = (a * b).sum(axis=1)[spread > 0] / spread[spread > 0]
        return float(each.mean()) if len(each) else float("nan")


def occlude(
    model: Model,
    trace: Trace,
    hypothesis: Hypothesis | None = None,
    sentences: bool = False,
    progress: Callable[[float], object] = float,
) -> Occlusion:
    """The output is held fixed. With `sentences`, whole source sentences are removed."""
    plan, path = get_replay_plan(model, trace, hypothesis)
    grid = WordGrid.from_hypothesis(path, sentences)
    spans = [(word.start, word.stop) for word in grid.columns]
    fall = grid.pool_rows(compute_log_prob_falls(plan, path.ids, spans, progress))
    if not trace.capabilities.cross_attention:
        return Occlusion(fall, None)
    return Occlusion(fall, grid.pool_cells(path.alignment_weights(), averages_rows=True))


def compute_log_prob_falls(
    plan: DecodingPlan,
    output: list[int],
    spans: Sequence[tuple[int, int]],
    progress: Callable[[float], object],
) -> Floats:
    """[target, span]: each token's log-probability, less that without the span of the source."""
    if any(isinstance(edit, HideSource | Focus) for edit in plan.edits):
        raise InputError("Removing a word would move the tokens that an edit names. Undo it first.")
    ids = plan.source.ids
    sources = [ids, *(ids[:start] + ids[stop:] for start, stop in spans)]
    if not all(sources):
        raise InputError("Removing the source's only word would leave no tokens. Type more words.")
    batch_size, batches = max(1, BATCH_TOKENS // max(len(ids), len(output))), []
    for start in range(0, len(sources), batch_size):
        progress(start / len(sources))
        batches.append(_compute_log_probs(plan, sources[start : start + batch_size], output))
    log_probs = np.concatenate(batches)
    return (log_probs[:1] - log_probs[1:]).T


@run_inference()
def _compute_log_probs(
    plan: DecodingPlan, sources: Sequence[list[int]], output: list[int]
) -> Floats:
    """Of each token of `output` after each source, [row, target]."""
    model, hooks = plan.model, EditHooks(plan.score, plan.edits)
    logits = run_teacher_forced(
        model.get_inference_network(), sources, output, model.constraints.start, hooks
    )
    return to_readonly_numpy(logits[:, range(len(output)), output] - logits.logsumexp(dim=-1))
