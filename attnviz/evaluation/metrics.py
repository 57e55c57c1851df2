"""Quality metrics from 0 to 100, for any script. Outputs and references are cleaned alike."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from attnviz.errors import InputError
from attnviz.text.normalization import clean_text

Statistics = NDArray[np.float64]
Figures = dict[str, float]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+")
# sacreBLEU's tokenizer for the first script that has a fifth of the references' letters.
_BLEU_TOKENIZERS = {
    r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": "char",
    r"\p{Han}": "zh",
    r"(?![\p{Latin}\p{Cyrillic}\p{Hangul}])\p{L}": "intl",
}


def split_words(text: str) -> list[str]:
    """Without punctuation. In a script that has no spaces, each character counts as a word."""
    return _TOKEN.findall(text)


def are_summaries(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Long sources with much shorter targets."""
    source_count, target_count = (len(split_words(" ".join(side))) for side in (sources, targets))
    return source_count > 25 * len(sources) and target_count < 0.4 * source_count


def choose_bleu_tokenizer(references: Sequence[str]) -> str:
    text = " ".join(references)[:100_000]
    min_count = max(1, len(regex.findall(r"\p{L}", text)) / 5)
    matches = (
        name for s, name in _BLEU_TOKENIZERS.items() if len(regex.findall(s, text)) >= min_count
    )
    return next(matches, "13a")


class _RougeTokenizer:
    """Stems English as the standard tokenizer does, which drops every other script."""

    def __init__(self) -> None:
        from rouge_score.tokenizers import DefaultTokenizer  # takes a second to import

        self._english = DefaultTokenizer(use_stemmer=True)

    def tokenize(self, text: str) -> list[str]:
        words = split_words(text.lower())
        return [self._english.tokenize(word)[0] if word.isascii() else word for word in words]


class Metric(Protocol):
    """A figure of any subset or resample of a corpus follows from its rows' summed statistics."""

    def extract_statistics(self, outputs: Sequence[str], references: Sequence[str]) -> Statistics:
        """[row, statistic]"""

    def compute_figures(self, totals: list[float]) -> Figures: ...


class SacreBleuMetric:
    def __init__(self, name: str, **options: Any) -> None:
        import sacrebleu  # slow to import, and most runs measure nothing

        self.name, self._metric = name, getattr(sacrebleu, name.upper())(**options)

    def extract_statistics(self, outputs: Sequence[str], references: Sequence[str]) -> Statistics:
        return np.array(self._metric._extract_corpus_statistics(outputs, [references]), np.float64)

    def compute_figures(self, totals: list[float]) -> Figures:
        return {self.name: float(self._metric._compute_score_from_stats(totals).score)}

    def get_signature(self) -> str:
        return str(self._metric.get_signature())


class Rouge:
    """F1, averaged over the rows."""

    NAMES = (("rouge1", "ROUGE-1"), ("rouge2", "ROUGE-2"), ("rougeL", "ROUGE-L"))

    def __init__(self) -> None:
        from rouge_score.rouge_scorer import RougeScorer

        self._scorer = RougeScorer([key for key, _ in self.NAMES], tokenizer=_RougeTokenizer())

    def extract_statistics(self, outputs: Sequence[str], references: Sequence[str]) -> Statistics:
        rows = map(self._scorer.score, references, outputs)
        return np.array([[1, *(row[key].fmeasure for key, _ in self.NAMES)] for row in rows])

    def compute_figures(self, totals: list[float]) -> Figures:
        count, *sums = totals
        return {name: 100 * x / count for (_, name), x in zip(self.NAMES, sums, strict=True)}


class ExactMatch:
    def extract_statistics(self, outputs: Sequence[str], references: Sequence[str]) -> Statistics:
        return np.array([[1.0, a == b] for a, b in zip(outputs, references, strict=True)])

    def compute_figures(self, totals: list[float]) -> Figures:
        return {"exact": 100 * totals[1] / totals[0]}


# Each takes the name of BLEU's tokenizer.
METRICS: dict[str, Callable[[str], Metric]] = {
    # The effective order matters only if no output has four tokens, when BLEU would be 0.
    "bleu": lambda name: SacreBleuMetric("BLEU", force=True, tokenize=name, effective_order=True),
    "chrf": lambda _: SacreBleuMetric("chrF"),
    "rouge": lambda _: Rouge(),
    "exact": lambda _: ExactMatch(),
}


class Scorer:
    """Several metrics, with their statistics side by side in one row."""

    def __init__(self, names: Sequence[str], bleu_tokenizer: str = "13a") -> None:
        for name in names:
            if name not in METRICS:
                raise InputError(f"Unknown metric {name!r}. Choose from {', '.join(METRICS)}.")
        self._metrics = [METRICS[name](bleu_tokenizer) for name in METRICS if name in names]
        self._spans: list[tuple[int, int]] = []

    def extract_statistics(self, outputs: Sequence[str], references: Sequence[str]) -> Statistics:
        outputs, references = [*map(clean_text, outputs)], [*map(clean_text, references)]
        parts = [metric.extract_statistics(outputs, references) for metric in self._metrics]
        self._spans = list(pairwise(accumulate((part.shape[1] for part in parts), initial=0)))
        return np.hstack(parts)

    def compute_figures(self, totals: Statistics) -> Figures:
        values, figures = totals.tolist(), Figures()
        for metric, (start, stop) in zip(self._metrics, self._spans, strict=True):
            figures |= metric.compute_figures(values[start:stop])
        return figures

    def get_signatures(self) -> dict[str, str]:
        return {m.name: m.get_signature() for m in self._metrics if isinstance(m, SacreBleuMetric)}


def score_texts(outputs: Sequence[str], references: Sequence[str], *metrics: str) -> Figures:
    tokenizer = choose_bleu_tokenizer(references) if "bleu" in metrics else "13a"
    scorer = Scorer(metrics, tokenizer)
    return scorer.compute_figures(scorer.extract_statistics(outputs, references).sum(axis=0))
