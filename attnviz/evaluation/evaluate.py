"""`attnviz.evaluate_model`: decode a corpus with several systems, and measure every output."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from attnviz.decoding.batching import decode_plans
from attnviz.decoding.plan import DecodingPlan, check_source_list, validate_texts
from attnviz.decoding.search import encode_target
from attnviz.decoding.specs import format_spec
from attnviz.decoding.strategies.greedy import Greedy
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.evaluation import metrics as metric_types
from attnviz.evaluation.measurements import Measurement, measure_output
from attnviz.evaluation.result import Evaluation
from attnviz.evaluation.tables import MeasuredCorpus, System, build_evaluation
from attnviz.limits import MAX_STRATEGIES, check_characters
from attnviz.models.model import Model
from attnviz.models.prefixes import is_summary_prefix, is_translation
from attnviz.text.normalization import clean_text

SCORING_CHUNK_SIZE = 256  # sacreBLEU holds the n-grams of all references that it is given


def evaluate_model(
    model: Model,
    sources: Iterable[str],
    references: Iterable[str] | None = None,
    strategies: Iterable[Strategy | str] | Strategy | str = (),
    *,
    scores: Iterable[str] | str = (),
    metrics: Iterable[str] | str = (),
    max_length: int | None = None,
    progress: Callable[[float], object] = float,
) -> Evaluation:
    """Every strategy runs with every score function, in at most eight combinations."""
    evaluator = Evaluator(model, sources, references, strategies, scores, metrics, max_length)
    evaluator.run(progress)
    return evaluator.build_evaluation()


class Evaluator:
    """If `progress` raises, `run` ends. Then `build_evaluation` covers the sources that are done,
    and another `run` continues."""

    def __init__(
        self,
        model: Model,
        sources: Iterable[str],
        references: Iterable[str] | None,
        strategies: Iterable[Strategy | str] | Strategy | str = (),
        scores: Iterable[str] | str = (),
        metrics: Iterable[str] | str = (),
        max_length: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError("The first argument must be a model from attnviz.load(name).")
        self.model, self.sources = model, validate_texts("sources", sources)
        if not self.sources:
            raise InputError("sources is empty. Give at least one text.")
        check_source_list(model, "sources", self.sources)
        self.references = _validate_references(references, len(self.sources))
        given = [strategies] if isinstance(strategies, Strategy | str) else list(strategies)
        self.first_plan = DecodingPlan.of(model, self.sources[0], given, None, (), max_length)
        self._strategies = {format_spec(each): each for each in self.first_plan.strategies}
        self._scores = list(dict.fromkeys(map(model.choose_score, _to_list(scores) or [""])))
        self.systems = [System(spec, score) for score in self._scores for spec in self._strategies]
        if len(self.systems) > MAX_STRATEGIES:
            raise InputError(
                f"{len(self._strategies)} strategies with {len(self._scores)} score functions make "
                f"{len(self.systems)} combinations, and the limit is {MAX_STRATEGIES}."
            )
        self._scorer, names = None, [name.lower() for name in _to_list(metrics)]
        if self.references:
            names = names or choose_metrics(model, self.sources, self.references)
            tokenizer = metric_types.choose_bleu_tokenizer(self.references)
            self._scorer = metric_types.Scorer(names, tokenizer)
        elif names:
            raise InputError(f"The metric {names[0]} needs references.")
        self._measurements: dict[int, list[Measurement]] = {}  # by plan, then by strategy

    def run(self, progress: Callable[[float], object] = float) -> None:
        plan_count, done = len(self.sources) * len(self._scores), self._measurements
        pending = [index for index in range(plan_count) if index not in done]
        plans = map(self._make_plan, pending)
        for position, trace in decode_plans(plans, True, lambda: progress(len(done) / plan_count)):
            index, results, count = pending[position], trace.results, len(self._strategies)
            reference = self.references[index // len(self._scores)] if self.references else ""
            forced = results[count].best if results[count:] else None
            done[index] = [
                measure_output(trace, r.best, reference, forced) for r in results[:count]
            ]

    def list_finished_indices(self) -> list[int]:
        """Of the sources that every system has decoded."""
        count = len(self._scores)
        return [
            index
            for index in range(len(self.sources))
            if all(index * count + offset in self._measurements for offset in range(count))
        ]

    def build_evaluation(self) -> Evaluation:
        indices, count = self.list_finished_indices(), len(self._scores)
        measurements = [
            [self._measurements[index * count + offset][strategy_index] for index in indices]
            for offset in range(count)
            for strategy_index in range(len(self._strategies))
        ]
        references = [self.references[index] for index in indices] if self.references else []
        corpus = MeasuredCorpus(
            self.systems,
            indices,
            [self.sources[index] for index in indices],
            references,
            measurements,
            [self._extract_statistics(each, references) for each in measurements if references],
        )
        evaluation = build_evaluation(self.model, corpus, self._scorer, self.first_plan.max_length)
        return replace(evaluation, skipped_count=len(self.sources) - len(indices))

    def _extract_statistics(
        self, measurements: Sequence[Measurement], references: Sequence[str]
    ) -> metric_types.Statistics:
        assert self._scorer is not None
        pairs = zip((each.output for each in measurements), references, strict=True)
        chunks = (zip(*chunk, strict=True) for chunk in batched(pairs, SCORING_CHUNK_SIZE))
        return np.vstack([self._scorer.extract_statistics(*chunk) for chunk in chunks])

    def _make_plan(self, plan_index: int) -> DecodingPlan:
        model, max_length = self.model, self.first_plan.max_length
        index, score_index = divmod(plan_index, len(self._scores))
        strategies, score = list(self._strategies.values()), self._scores[score_index]
        plan = DecodingPlan.of(model, self.sources[index], strategies, score, (), max_length)
        if self.references:
            # `plan.model` has the target language that this source names.
            ids = [piece.id for piece in encode_target(plan.model, self.references[index], True)]
            # As a prefix, the reference shares its steps with the outputs that begin like it.
            if len(ids) <= max_length and set(ids[:-1]).isdisjoint(model.constraints.ends):
                return replace(plan, strategies=(*strategies, Greedy(prefix=ids)))
        return plan


def choose_metrics(model: Model, sources: Sequence[str], references: Sequence[str]) -> list[str]:
    """By the model's task. Only a model that declares none is judged by the texts."""
    config, prefix = model.config, model.split_prefix(sources[0])[0]
    if config.task:
        return ["exact"]
    if is_translation(model, sources[0]):
        return ["bleu", "chrf"]
    is_summarizer = config.is_summarizer or is_summary_prefix(prefix)
    if is_summarizer or metric_types.are_summaries(sources, references):
        return ["rouge"]
    is_unspaced = metric_types.choose_bleu_tokenizer(references) in ("zh", "char")
    return ["bleu", "chrf"] if is_unspaced or " " in "".join(references) else ["exact"]


def _to_list(names: Iterable[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _validate_references(given: Iterable[str] | None, source_count: int) -> list[str]:
    if given is None:
        return []
    references = validate_texts("references", given)
    if len(references) != source_count:
        raise InputError(f"There are {source_count:,} sources but {len(references):,} references.")
    for index, reference in enumerate(references):
        if not clean_text(check_characters(f"reference at index {index}", reference)):
            raise InputError(f"references[{index}] is blank. Fill it in, or remove that row.")
    return references
