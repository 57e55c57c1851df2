"""From the measurements of every output to an evaluation's tables."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from attnviz.decoding.batching import decode_plans_in_order
from attnviz.decoding.plan import DecodingPlan
from attnviz.evaluation.diversity import compute_distinct_bigrams
from attnviz.evaluation.flags import DISAGREEMENT, FLAG_SEPARATOR
from attnviz.evaluation.intervals import estimate_figures
from attnviz.evaluation.lengths import get_length_label, group_by_length
from attnviz.evaluation.measurements import MODEL_ERROR, SEARCH_ERROR, Measurement
from attnviz.evaluation.metrics import Figures, Scorer, Statistics
from attnviz.evaluation.result import FIGURE_LABELS, LOG_PROB, Evaluation, Example
from attnviz.models.model import Model

EXAMPLE_COUNT = 8
RANKING_COLUMNS = ("chrf", "rougeL", "bleu", "exact", LOG_PROB)  # the first that was measured
_COLUMN_NAMES = {label: name for name, label in FIGURE_LABELS.items()}


class System(NamedTuple):
    strategy: str
    score: str


class MeasuredCorpus(NamedTuple):
    systems: Sequence[System]
    indices: Sequence[int]  # of the sources, among those that were given
    sources: Sequence[str]
    references: Sequence[str]  # empty if there are none
    measurements: Sequence[Sequence[Measurement]]  # by system, then by source
    statistics: Sequence[Statistics]  # by system; empty with no references


def build_evaluation(
    model: Model, corpus: MeasuredCorpus, scorer: Scorer | None, max_length: int
) -> Evaluation:
    frames = [_build_rows(corpus, index, scorer) for index in range(len(corpus.systems))]
    ranking = next(name for name in RANKING_COLUMNS if name in frames[0])
    rows = pd.concat(frames, ignore_index=True).sort_values(
        "source_index", kind="stable", ignore_index=True
    )
    return Evaluation(
        model.name,
        _build_summary(corpus, frames, scorer, ranking),
        rows,
        _build_length_table(model, corpus, frames, scorer),
        ranking,
        scorer.get_signatures() if scorer else {},
        _decode_worst_rows(model, rows, ranking, max_length),
    )


def _name_system(systems: Sequence[System], index: int) -> dict[str, str]:
    """The label has the score function only if the systems differ in it."""
    (strategy, score), has_scores = systems[index], len({each.score for each in systems}) > 1
    label = f"{strategy} · {score}" if has_scores else strategy
    return {"strategy": strategy, "score_function": score, "label": label}


def _to_columns(figures: Figures) -> Figures:
    return {_COLUMN_NAMES[label]: value for label, value in figures.items()}


def _build_rows(corpus: MeasuredCorpus, index: int, scorer: Scorer | None) -> pd.DataFrame:
    measurements = pd.DataFrame(corpus.measurements[index], columns=list(Measurement._fields))
    disagreements = (
        [DISAGREEMENT] * (len({each.output for each in same_source}) > 1)
        for same_source in zip(*corpus.measurements, strict=True)
    )
    measurements["flags"] = [
        FLAG_SEPARATOR.join([*own, *shared])
        for own, shared in zip(measurements["flags"], disagreements, strict=True)
    ]
    columns = {"source_index": corpus.indices, "source": corpus.sources}
    frame = pd.DataFrame(columns).assign(**_name_system(corpus.systems, index))
    frame["output"], frame["reference"] = measurements.pop("output"), corpus.references or None
    if scorer:
        figures = (_to_columns(scorer.compute_figures(row)) for row in corpus.statistics[index])
        frame = frame.join(pd.DataFrame(figures))
    return frame.join(measurements)


def _build_summary(
    corpus: MeasuredCorpus, frames: Sequence[pd.DataFrame], scorer: Scorer | None, ranking: str
) -> pd.DataFrame:
    estimates = estimate_figures(scorer, corpus.statistics) if scorer else [{}] * len(frames)
    # In characters, so that it means the same in every script.
    baseline_length = sum(map(len, corpus.references or corpus.sources))
    summary = []
    for index, frame in enumerate(frames):
        row: dict[str, object] = {**_name_system(corpus.systems, index), "rows": len(frame)}
        for label, estimate in estimates[index].items():
            names = (f"{_COLUMN_NAMES[label]}{end}" for end in ("", "_low", "_high", "_p_value"))
            row |= dict(zip(names, estimate, strict=True))
        gains = (frame[ranking] - frames[0][ranking]).where(frame.output != frames[0].output, 0)
        row |= {
            "wins": int((gains > 0).sum()),
            "losses": int((gains < 0).sum()),
            LOG_PROB: frame[LOG_PROB].mean(),
            "length_ratio": frame.output.str.len().sum() / baseline_length,
            "repetition": frame.repetition.mean(),
            "diversity": compute_distinct_bigrams(frame.output),
        }
        if scorer:
            row["search_errors"] = int((frame.error == SEARCH_ERROR).sum())
            row["model_errors"] = int((frame.error == MODEL_ERROR).sum())
        summary.append(row)
    return pd.DataFrame(summary)


def _build_length_table(
    model: Model, corpus: MeasuredCorpus, frames: Sequence[pd.DataFrame], scorer: Scorer | None
) -> pd.DataFrame:
    bands, rows = group_by_length(model, corpus.sources), list[dict[str, object]]()
    for index, frame in enumerate(frames):
        for band, members in bands.items():
            if scorer:
                totals = corpus.statistics[index][members].sum(axis=0)
                figures = _to_columns(scorer.compute_figures(totals))
            else:
                figures = {LOG_PROB: frame[LOG_PROB].iloc[members].mean()}
            names = {"label": frame.label.iloc[0], get_length_label(model): band}
            rows.append({**names, "rows": len(members), **figures})
    return pd.DataFrame(rows)


def _decode_worst_rows(
    model: Model, rows: pd.DataFrame, ranking: str, max_length: int
) -> tuple[Example, ...]:
    """Each source once. Decoding a few again costs less than keeping every row's attention."""
    worst = rows.sort_values(ranking, kind="stable").drop_duplicates("source")[:EXAMPLE_COUNT]
    plans = (
        DecodingPlan.of(model, source, [strategy], score, (), max_length)
        for source, strategy, score in worst[["source", "strategy", "score_function"]].to_numpy()
    )
    traces = decode_plans_in_order(plans, is_brief=True)
    return tuple(map(Example, worst.index, traces))
