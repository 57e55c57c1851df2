"""Running jobs, which the browser can poll and stop, and the two queues in which they take turns.

One job of each queue runs at a time. Large models, and any job that exceeds its time slice, share
the slow queue round-robin, so a sentence never waits for an article.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Unpack

import torch

from attnviz.errors import InputError, JobStoppedError, ServerBusyError
from attnviz.models.model import Model
from attnviz.server.fifo_queue import FifoQueue
from attnviz.server.progress import JobProgress, PartialResult

MAX_JOBS = 512  # running or waiting
MAX_SLOW_JOBS = 32  # of those
MAX_BYTES = 3 * 2**30  # that the traces of all running jobs could grow to
LARGE_MODEL_BYTES = 100_000_000  # a larger model's jobs start in the slow queue
TIME_SLICE_SECONDS = 0.25
MAX_YIELD_SECONDS = 0.05  # of a slow job to the fast queue; with no limit it could starve
BUSY_MESSAGE = "The server is busy. Try again in a few seconds."


def is_large_model(model: Model) -> bool:
    return model.nbytes > LARGE_MODEL_BYTES


def check_reservation(nbytes: int) -> None:
    if nbytes > MAX_BYTES:
        raise InputError(
            f"That could record {nbytes / 2**30:.1f} GiB and the server's limit is "
            f"{MAX_BYTES / 2**30:.0f}. Lower the width, the count or max_length."
        )


class Job:
    def __init__(self, scheduler: Scheduler, ticket: int = 0) -> None:
        self.scheduler, self.ticket = scheduler, ticket
        self.progress: JobProgress = {}
        self.is_stopped = False
        self.is_superseded = False  # its page has asked for something else since
        self.is_slow = False
        self.reserved_bytes, self.time_slice_seconds = 0, TIME_SLICE_SECONDS
        self._slot: tuple[FifoQueue, Event] | None = None
        self._slot_start_time, self._thread_count = 0.0, 1

    @property
    def is_cancelled(self) -> bool:
        return self.is_stopped or self.is_superseded

    def check(self) -> None:
        if self.is_cancelled:
            raise JobStoppedError("Stopped. Press Decode to start again.")

    def report(
        self, status: str, fraction: float | None = None, **more: Unpack[PartialResult]
    ) -> None:
        """Also where a job is cancelled, or yields its slot when its time slice has ended."""
        self.check()
        self.progress = {"status": status, "share": fraction, **more}
        if self._slot and self.is_slow:
            self.scheduler.fast_queue.idle.wait(MAX_YIELD_SECONDS)
        if self._slot and time.monotonic() - self._slot_start_time > self.time_slice_seconds:
            self.release_slot()
            self._enter(slow=True)

    def acquire_slot(self, large: bool = False) -> None:
        """Wait for a slot, unless the job has one. Only `large` work gains from more threads."""
        self._thread_count = max(self._thread_count, self.scheduler.thread_count if large else 1)
        self._enter(slow=large)

    def use_all_threads(self) -> None:
        """For a job that holds its slot."""
        self._thread_count = self.scheduler.thread_count
        self._enter(self.is_slow)

    def _enter(self, slow: bool) -> None:
        if slow and not self.is_slow:
            self.release_slot()
            # Only a job that has not started is refused: admitted work finishes.
            if (
                not self._slot_start_time
                and sum(job.is_slow for job in self.scheduler.list_jobs()) >= MAX_SLOW_JOBS
            ):
                raise ServerBusyError(BUSY_MESSAGE)
            self.is_slow = True
        if not self._slot:
            queue = self.scheduler.slow_queue if self.is_slow else self.scheduler.fast_queue
            self.progress = self.progress or {"status": "Waiting for a turn"}
            self._slot, self._slot_start_time = (
                (queue, queue.enter(self.check, self.scheduler.get_poll_seconds)),
                time.monotonic(),
            )
        if torch.get_num_threads() != self._thread_count:
            torch.set_num_threads(self._thread_count)  # a per-thread setting

    def release_slot(self) -> None:
        if self._slot:
            self._slot[0].leave(self._slot[1])
        self._slot = None

    @contextmanager
    def acquire_lock(self, lock: Lock, status: str) -> Iterator[None]:
        """A job that must wait releases its slot, which the lock's owner may need."""
        while not lock.acquire(timeout=0 if self._slot else 0.2):
            self.release_slot()
            self.report(status)
        try:
            yield
        finally:
            lock.release()

    def reserve(self, nbytes: int) -> None:
        check_reservation(nbytes)
        self.reserved_bytes = nbytes
        if sum(job.reserved_bytes for job in self.scheduler.list_jobs()) > MAX_BYTES:
            self.reserved_bytes = 0
            raise ServerBusyError(BUSY_MESSAGE)


class Scheduler:
    def __init__(self) -> None:
        self.fast_queue, self.slow_queue = FifoQueue(), FifoQueue()
        self.thread_count = torch.get_num_threads()
        self._named: dict[str, Job] = {}
        self._running: set[Job] = set()
        self._lock = Lock()

    @contextmanager
    def start(self, name: str = "", ticket: int = 0) -> Iterator[Job]:
        """Of two jobs with one name, that with the lower ticket ends."""
        job = Job(self, ticket)
        with self._lock:
            if len(self._running) >= MAX_JOBS:
                raise ServerBusyError(BUSY_MESSAGE)
            if other := self._named.get(name):
                min(other, job, key=lambda each: each.ticket).is_superseded = True
            if name and not job.is_superseded:
                self._named[name] = job
            self._running.add(job)
        try:
            yield job
        finally:
            job.release_slot()
            with self._lock:
                self._running.remove(job)
                if self._named.get(name) is job:
                    del self._named[name]

    def get_poll_seconds(self) -> float:
        """How often a waiting job looks for its cancellation. Each look takes the GIL from the
        running job, so the interval grows with the number of jobs."""
        return max(0.2, len(self._running) / 100)

    def find_job(self, name: str) -> Job | None:
        return self._named.get(name)

    def list_jobs(self) -> list[Job]:
        with self._lock:
            return list(self._running)
