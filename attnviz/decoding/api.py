"""`attnviz.decode`, `decode_batch` and `stream`."""

from collections.abc import Iterable, Iterator

from attnviz.decoding.batching import decode_plans_in_order
from attnviz.decoding.engine import DecodingBatch
from attnviz.decoding.plan import DecodingPlan, Edits, validate_texts
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.models.model import Model
from attnviz.trace.types import Trace


def decode(
    model: Model,
    text: str,
    *strategies: Strategy | str,
    score: str | None = None,
    edits: Edits = (),
    max_length: int | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
) -> Trace:
    """Decode `text` with each strategy, or with the model's own if none is given."""
    languages = source_language, target_language
    plan = DecodingPlan.of(model, text, strategies, score, edits, max_length, languages)
    return decode_plan(plan)


def decode_plan(plan: DecodingPlan) -> Trace:
    batch = DecodingBatch([plan])
    while batch.step():
        pass
    return batch.runs[0].build_trace()


def decode_batch(
    model: Model,
    texts: Iterable[str],
    *strategies: Strategy | str,
    score: str | None = None,
    edits: Edits = (),
    max_length: int | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
) -> list[Trace]:
    """What `decode` gives for each of `texts`, several times faster."""
    if isinstance(edits, Iterator):
        edits = tuple(edits)
    plans, languages = [], (source_language, target_language)
    for index, text in enumerate(validate_texts("texts", texts)):
        try:
            plan = DecodingPlan.of(model, text, strategies, score, edits, max_length, languages)
        except InputError as error:
            raise InputError(f"texts[{index}]: {error}") from None
        plans.append(plan)
    return list(decode_plans_in_order(plans))


def stream(
    model: Model,
    text: str,
    *strategies: Strategy | str,
    score: str | None = None,
    edits: Edits = (),
    max_length: int | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
) -> Iterator[Trace]:
    """Like `decode`, with a trace after each step. A running strategy shows its live branches."""
    # Created outside the generator, so that bad input raises now and not at first use.
    languages = source_language, target_language
    plan = DecodingPlan.of(model, text, strategies, score, edits, max_length, languages)
    batch = DecodingBatch([plan])
    (run,) = batch.runs
    if run.error:
        raise run.error

    def generate_traces() -> Iterator[Trace]:
        while batch.step():
            yield run.build_trace()
        yield run.build_trace()

    return generate_traces()
