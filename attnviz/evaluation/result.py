"""The result of `evaluate_model`: plain tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from attnviz.trace.types import Trace

LOG_PROB = "log_prob_per_token"  # ranks the rows if there are no references
# A figure's display name, by the name of its column.
FIGURE_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
    "exact": "exact",
    LOG_PROB: "log-probability per token",
}


class Example(NamedTuple):
    """The decode of one row, for its heatmap."""

    row_index: int  # in `Evaluation.rows`
    trace: Trace


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A *system* is a strategy with a score function. `label` names it in all three tables."""

    model_name: str
    summary: pd.DataFrame = field(repr=False)  # a row for each system
    rows: pd.DataFrame = field(repr=False)  # a row for each source and system
    by_length: pd.DataFrame = field(repr=False)  # a row for each system and band of source lengths
    ranking: str  # the column of `rows` that says which output is better
    signatures: dict[str, str] = field(repr=False)  # sacreBLEU's
    worst_examples: tuple[Example, ...] = field(repr=False)
    skipped_count: int = 0  # of sources that a stopped run did not reach

    @property
    def figure_columns(self) -> list[str]:
        """Of `summary` and `by_length`: the metrics, or with no references the log-probability."""
        return [name for name in FIGURE_LABELS if name in self.by_length]

    @property
    def nbytes(self) -> int:
        traces = sum(example.trace.nbytes for example in self.worst_examples)
        return traces + int(self.rows.memory_usage(deep=True).sum())

    def save(self, path: str | Path) -> None:
        """A report as .html, or `rows` as .csv."""
        from attnviz.plotting.evaluation_report import save_evaluation

        save_evaluation(self, Path(path))

    def _repr_html_(self) -> str:
        return self.summary.to_html(index=False, float_format="{:.3g}".format, na_rep="")
