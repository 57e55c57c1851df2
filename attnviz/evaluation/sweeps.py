"""How outputs change over a range of one strategy's settings."""

from collections.abc import Callable, Sequence
from itertools import batched, product
from statistics import fmean
from typing import Any

import pandas as pd

from attnviz.decoding.batching import decode_plans
from attnviz.decoding.plan import DecodingPlan, Edits, check_source_list, validate_texts
from attnviz.decoding.strategies.beam_search import Beam
from attnviz.decoding.strategies.sampling import Sample
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.evaluation.diversity import compute_diversity
from attnviz.evaluation.metrics import Scorer
from attnviz.limits import MAX_STRATEGIES
from attnviz.models.model import Model
from attnviz.trace.types import Result

SAMPLE_COUNT = 8
WIDTHS, PENALTIES = (1, 2, 4, 8), (-1.0, 0.0, 1.0, 2.0)
SAMPLING_VALUES: dict[str, tuple[Any, ...]] = {
    "temperature": (0.2, 0.5, 0.8, 1.0, 1.2, 1.5, 2.0),
    "top_p": (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0),
    "top_k": (1, 2, 3, 5, 10, 50, 500),
}
SWEEPS: dict[str, list[Strategy]] = {
    name: [Sample(count=SAMPLE_COUNT, **{name: value}) for value in values]
    for name, values in SAMPLING_VALUES.items()
}
SWEEPS["beam"] = [Beam(width, penalty) for penalty, width in product(PENALTIES, WIDTHS)]


def sweep(
    model: Model,
    texts: str | Sequence[str],
    over: str = "temperature",
    references: str | Sequence[str] | None = None,
    *,
    score: str | None = None,
    edits: Edits = (),
    max_length: int | None = None,
    progress: Callable[[float], object] = float,
) -> pd.DataFrame:
    """A row for each text and setting. `over` is "temperature", "top_p", "top_k" or "beam"."""
    if over not in SWEEPS:
        raise InputError(f"Unknown sweep {over!r}. Choose from {', '.join(SWEEPS)}.")
    texts = [texts] if isinstance(texts, str) else validate_texts("texts", texts)
    references = [references] if isinstance(references, str) else references
    references = [] if references is None else validate_texts("references", references)
    if references and len(references) != len(texts):
        raise InputError(f"There are {len(texts)} texts but {len(references)} references.")
    check_source_list(model, "texts", texts)
    groups, scorer = list(batched(SWEEPS[over], MAX_STRATEGIES)), Scorer(["chrf"])
    plans = (
        DecodingPlan.of(model, text, group, score, edits, max_length)
        for text in texts
        for group in groups
    )
    rows: dict[int, list[dict[str, object]]] = {}
    plan_count = len(texts) * len(groups)
    for index, trace in decode_plans(plans, True, lambda: progress(len(rows) / plan_count)):
        reference = references[index // len(groups)] if references else ""
        rows[index] = [
            {"text": trace.request.text}
            | _measure_result(over, result, strategy, reference, scorer)
            for strategy, result in zip(groups[index % len(groups)], trace.results, strict=True)
        ]
    return pd.DataFrame(row for index in sorted(rows) for row in rows[index])


def _measure_result(
    over: str, result: Result, strategy: Strategy, reference: str, scorer: Scorer
) -> dict[str, object]:
    row: dict[str, object]
    outputs = result.outputs
    if isinstance(strategy, Beam):
        row = {"width": strategy.width, "length_penalty": strategy.length_penalty}
        row |= {"score": result.best.score, "log-probability": float(result.best.log_probs.sum())}
    else:
        row = {over: getattr(strategy, over), "diversity": compute_diversity(outputs)}
        row["log-probability per token"] = fmean(each.log_probs.mean() for each in outputs)
    row["length"] = fmean(len(each.ids) for each in outputs)
    row["cut off"] = fmean(not each.finished for each in outputs)
    if reference:
        texts = [each.text for each in outputs]
        statistics = scorer.extract_statistics(texts, [reference] * len(texts))
        row["chrF"] = fmean(scorer.compute_figures(each)["chrF"] for each in statistics)
    return row | {"best output": result.best.text}
