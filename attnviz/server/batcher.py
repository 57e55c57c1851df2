"""Decodes together the requests that are waiting for the same model.

A batch is a job of its own. It takes new requests until its turn comes, so an idle server adds no
delay, and a busy one forms large batches.
"""

import time
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from attnviz.decoding.batching import fits_batch
from attnviz.decoding.engine import DecodingBatch
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.run import DecodingRun
from attnviz.server.scheduler import MAX_JOBS, Job, Scheduler, check_reservation, is_large_model
from attnviz.trace.types import Trace

STREAM_SECONDS = 0.1
SECONDS_PER_ENTRY = 0.02  # added to a batch's time slice
MAX_SHARED_ROWS = 24  # a wider request decodes alone, since it would slow every step of the others
MIN_PARALLEL_ROWS = 100  # a smaller batch of a small model is faster on one thread
MAX_BATCH_BYTES = 2**30  # that a batch's traces could grow to
MIN_LENGTH_BUCKET = 63  # source tokens; longer sources share a batch within a factor of two


@dataclass
class _Entry:
    plan: DecodingPlan
    job: Job
    future: Future[Trace] = field(default_factory=Future)


class Batcher:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._executor = scheduler, ThreadPoolExecutor(MAX_JOBS, "batch")
        self._open_batches: dict[Hashable, list[_Entry]] = {}
        self._lock = Lock()

    def decode(self, plan: DecodingPlan, job: Job) -> Trace:
        check_reservation(plan.max_trace_bytes)
        job.release_slot()
        job.report("Waiting for a turn")
        entry = _Entry(plan, job)
        key = plan.batch_key, max(MIN_LENGTH_BUCKET, len(plan.source.pieces)).bit_length()
        with self._lock:
            entries = self._open_batches.get(key)
            if entries and _can_join([each.plan for each in entries], plan):
                entries.append(entry)
            else:
                entries = [entry]
                if plan.row_count <= MAX_SHARED_ROWS:
                    self._open_batches[key] = entries
                self._executor.submit(self._run_batch, key, entries)
        while not wait([entry.future], self._scheduler.get_poll_seconds()).done:
            job.check()
        if not is_large_model(plan.model):
            job.acquire_slot()  # or the whole batch would serialize its replies at once
        return entry.future.result()

    def _run_batch(self, key: Hashable, entries: list[_Entry]) -> None:
        try:
            with self._scheduler.start() as job:
                job.acquire_slot(large=is_large_model(entries[0].plan.model))
                self._close_batch(key, entries)
                job.time_slice_seconds += SECONDS_PER_ENTRY * (len(entries) - 1)
                if sum(entry.plan.row_count for entry in entries) >= MIN_PARALLEL_ROWS:
                    job.use_all_threads()
                _decode_isolated(entries, job)
        except Exception as error:
            self._close_batch(key, entries)
            for entry in entries:
                if not entry.future.done():
                    entry.future.set_exception(error)

    def _close_batch(self, key: Hashable, entries: list[_Entry]) -> None:
        with self._lock:
            if self._open_batches.get(key) is entries:
                del self._open_batches[key]


def _can_join(plans: list[DecodingPlan], plan: DecodingPlan) -> bool:
    byte_count = sum(each.max_trace_bytes for each in (*plans, plan))
    is_small = plan.row_count <= MAX_SHARED_ROWS and byte_count <= MAX_BATCH_BYTES
    return is_small and fits_batch(plans, plan)


def _decode_isolated(entries: list[_Entry], job: Job) -> None:
    """If the shared pass fails, as when memory runs out, each request is tried alone."""
    if len(entries) > 1:
        with suppress(Exception):
            _decode_entries(entries, job)
    for entry in entries:
        try:
            _decode_entries([entry], job)
        except Exception as error:
            entry.future.set_exception(error)


def _decode_entries(entries: list[_Entry], job: Job) -> None:
    entries = [each for each in entries if not (each.future.done() or each.job.is_cancelled)]
    if not entries:
        return
    job.reserve(sum(entry.plan.max_trace_bytes for entry in entries))
    for entry in entries:
        entry.job.progress = {"status": "Reading the source"}
    batch, last_output_time = DecodingBatch([entry.plan for entry in entries]), time.monotonic()
    pending = list(zip(entries, batch.runs, strict=True))
    while pending := [(entry, run) for entry, run in pending if not _deliver(entry, run)]:
        if time.monotonic() - last_output_time > STREAM_SECONDS and batch.step_count:
            status = f"Decoding step {batch.step_count - 1}"
            for entry, run in pending:
                entry.job.progress = {"status": status, "output": run.get_best_text()}
            last_output_time = time.monotonic()
        job.report("Decoding")
        batch.step()


def _deliver(entry: _Entry, run: DecodingRun) -> bool:
    """Hand over the trace or the error of a run that has ended. Returns whether it has."""
    try:
        entry.job.check()
        if run.is_running:
            return False
        entry.future.set_result(run.build_trace())
    except Exception as error:
        run.fail(error)
        entry.future.set_exception(error)
    return True
