"""The utility that minimum Bayes risk decoding maximizes: chrF against the other samples."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray


def compute_pairwise_chrf(texts: Sequence[str]) -> NDArray[np.float64]:
    """[hypothesis, reference], from 0 to 100. It is asymmetric, since chrF favours recall."""
    # sacreBLEU is slow to import, and most runs do not need it.
    from sacrebleu.metrics.chrf import CHRF
    from sacrebleu.metrics.helpers import extract_all_char_ngrams

    # `sentence_score` would extract both texts' n-grams again for every pair.
    metric = CHRF()
    ngrams = {text: extract_all_char_ngrams(text, metric.char_order) for text in set(texts)}
    scores = {}
    for hypothesis, reference in product(ngrams, repeat=2):
        counts = map(metric._get_match_statistics, ngrams[hypothesis], ngrams[reference])
        scores[hypothesis, reference] = metric._compute_f_score([n for row in counts for n in row])
    return np.array(
        [[scores[hypothesis, reference] for reference in texts] for hypothesis in texts]
    )


def compute_expected_utilities(pairwise: NDArray[np.float64]) -> list[float]:
    """Each row's mean without the diagonal. The sum is exact, so equal texts tie."""
    rows = (np.delete(row, index) for index, row in enumerate(pairwise))
    return [math.fsum(row) / len(row) for row in rows]
