"""Splits many plans into batches, and decodes them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from attnviz.decoding.engine import DecodingBatch
from attnviz.decoding.plan import DecodingPlan
from attnviz.trace.types import Trace

# On a CPU, larger batches are slower: their padding grows, and their caches outgrow its own.
MAX_BATCH_ROWS = 128
MAX_BATCH_TOKENS = 2048  # of the padded sources
MAX_LENGTH_RATIO = 1.5  # between the sources of one batch of a file
# Plans are read ahead and sorted by length. An interrupted file loses at most one such window.
SORT_WINDOW_SIZE, SORT_WINDOW_TOKENS = 512, 8192


def fits_batch(plans: Sequence[DecodingPlan], plan: DecodingPlan) -> bool:
    """Whether `plan` may join these plans."""
    plans = [*plans, plan]
    return (
        plan.batch_key == plans[0].batch_key
        and sum(each.row_count for each in plans) <= MAX_BATCH_ROWS
        and max(len(each.source.pieces) for each in plans) * len(plans) <= MAX_BATCH_TOKENS
    )


def _has_similar_length(shortest: DecodingPlan, plan: DecodingPlan) -> bool:
    """Padding costs little below 16 tokens."""
    return len(plan.source.pieces) <= MAX_LENGTH_RATIO * max(16, len(shortest.source.pieces))


def split_batches(plans: Sequence[DecodingPlan]) -> list[list[int]]:
    """The indices of each batch's plans. Sources of similar length go together."""
    batches: list[list[int]] = []
    open_batches: dict[Hashable, list[int]] = {}
    for index in sorted(range(len(plans)), key=lambda index: len(plans[index].source.pieces)):
        plan = plans[index]
        batch = open_batches.get(plan.batch_key)
        members = [plans[member] for member in batch or ()]
        if batch is None or not (
            fits_batch(members, plan) and _has_similar_length(members[0], plan)
        ):
            batch = open_batches[plan.batch_key] = []
            batches.append(batch)
        batch.append(index)
    # Not from short to long, or a run that is stopped would have measured only short sources.
    return sorted(batches, key=min)


def _split_windows(plans: Iterable[DecodingPlan]) -> Iterator[list[DecodingPlan]]:
    window, token_count = list[DecodingPlan](), 0
    for plan in plans:
        window.append(plan)
        token_count += len(plan.source.pieces)
        if len(window) == SORT_WINDOW_SIZE or token_count >= SORT_WINDOW_TOKENS:
            yield window
            window, token_count = [], 0
    yield window


def decode_plans(
    plans: Iterable[DecodingPlan], is_brief: bool = False, on_step: Callable[[], object] = tuple
) -> Iterator[tuple[int, Trace]]:
    """Each plan's index and trace, batch by batch. `on_step` may raise to stop."""
    start = 0
    for window in _split_windows(plans):
        for indices in split_batches(window):
            batch = DecodingBatch([window[index] for index in indices], is_brief)
            while batch.step():
                on_step()
            for index, run in zip(indices, batch.runs, strict=True):
                yield start + index, run.build_trace()
        start += len(window)


def decode_plans_in_order(plans: Iterable[DecodingPlan], is_brief: bool = False) -> Iterator[Trace]:
    finished, next_index = dict[int, Trace](), 0
    for index, finished[index] in decode_plans(plans, is_brief):  # noqa: B007
        while next_index in finished:
            yield finished.pop(next_index)
            next_index += 1
