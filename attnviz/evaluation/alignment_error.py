"""How well attention agrees with a corpus's word alignments."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from attnviz.data.corpus import Corpus, Row
from attnviz.decoding.batching import decode_plans_in_order
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.evaluation.lengths import get_length_label, group_by_length
from attnviz.models.model import Model
from attnviz.trace.pieces import group_words, pool_by_word
from attnviz.trace.types import Trace

Links = set[tuple[int, int]]  # source word, target word


def evaluate_alignment(model: Model, corpus: Corpus, score: str | None = None) -> pd.DataFrame:
    """A row for the whole corpus, then one for each band of source lengths."""
    rows = corpus.filter_rows(lambda row: _find_fault(model, row)).rows
    plans = (DecodingPlan.of(model, r.source, [Forced(r.target)], score, (), None) for r in rows)
    found = [_find_strongest_links(model, trace) for trace in decode_plans_in_order(plans, True)]
    gold = [parse_links(row.links or "") for row in rows]
    return pd.DataFrame(
        {
            get_length_label(model): band,
            "rows": len(indices),
            "alignment error": compute_alignment_error(
                [found[index] for index in indices], [gold[index] for index in indices]
            ),
        }
        for band, indices in group_by_length(model, [row.source for row in rows]).items()
    )


def parse_links(text: str) -> Links:
    return {(int(i), int(j)) for i, j in re.findall(r"(\d+)-(\d+)", text)}


def compute_alignment_error(found: Sequence[Links], gold: Sequence[Links]) -> float:
    """100 (1 − 2 |A ∩ G| / (|A| + |G|)), over the links of all rows together."""
    shared_count = sum(len(a & g) for a, g in zip(found, gold, strict=True))
    return 100 * (1 - 2 * shared_count / sum(map(len, [*found, *gold])))


def _find_fault(model: Model, row: Row) -> str | None:
    if not re.fullmatch(r"(\s*\d+-\d+\b)*\s*", row.links or ""):
        return "its links are not pairs such as 0-0 1-2"
    sources, targets = len(model.split_prefix(row.source)[1].split()), len(row.target.split())
    if any(i >= sources or j >= targets for i, j in parse_links(row.links or "")):
        return "a link points past the last word"
    return model.find_length_error(row.source, row.target)


def _find_strongest_links(model: Model, trace: Trace) -> Links:
    """The strongest source word for each target word. Links count the words between spaces, after
    any task prefix."""
    sides = [group_words(side.pieces, split_unspaced=False) for side in (trace.best, trace.source)]
    rows, columns = (
        [i for i, w in enumerate(words) if w.text and not w.special] for words in sides
    )
    columns = columns[len(model.split_prefix(trace.request.text)[0].split()) :]
    weights = pool_by_word(trace.best.alignment_weights(), *sides)[np.ix_(rows, columns)]
    return {(int(i), j) for j, i in enumerate(weights.argmax(axis=1))}
