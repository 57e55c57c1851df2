"""The LRU cache of traces and analyses, and the service that fills it."""

from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import pandas as pd
from cachetools import LRUCache

from attnviz.decoding.plan import DecodingPlan
from attnviz.models.model import Model
from attnviz.server.batcher import Batcher
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.scheduler import Job, Scheduler, is_large_model
from attnviz.trace.types import Request, Trace

CACHE_BYTES = 256 * 2**20  # a single larger entry is still cached
KEY_BYTES = 20_000  # estimate for an entry's key, which holds a request
OBJECT_BYTES = 200  # estimate for each Python object, besides its arrays and text
T = TypeVar("T")


class TraceService:
    def __init__(self, registry: ModelRegistry) -> None:
        self.registry, self.scheduler = registry, Scheduler()
        self.batcher = Batcher(self.scheduler)
        self._cache: LRUCache[Hashable, Any] = LRUCache(
            CACHE_BYTES, lambda value: min(KEY_BYTES + estimate_bytes(value), CACHE_BYTES)
        )
        self._key_locks: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def get_trace(self, request: Request, job: Job) -> Trace:
        """The cache key is the normalized request, which is what the page sends back."""
        if (trace := self._get_cached(request)) is not None:
            return trace
        plan = DecodingPlan.from_request(self.registry.get_model(request.model, job), request)
        return self._get_or_store(plan.request, job, lambda: self.batcher.decode(plan, job))

    def get_or_compute(self, key: Hashable, job: Job, model: Model, compute: Callable[[], T]) -> T:
        def compute_in_slot() -> T:
            job.acquire_slot(large=is_large_model(model))
            return compute()

        return self._get_or_store(key, job, compute_in_slot)

    def _get_or_store(self, key: Hashable, job: Job, compute: Callable[[], T]) -> T:
        """Concurrent calls with the same `key` wait for the first one's result."""
        with self._lock:
            key_lock = self._key_locks.setdefault(key, Lock())
        with job.acquire_lock(key_lock, "Waiting for a turn"):
            if (value := self._get_cached(key)) is None:
                value = compute()
                with self._lock:
                    self._cache[key] = value
        return value

    def _get_cached(self, key: Hashable) -> Any:
        with self._lock:
            return self._cache.get(key)


def estimate_bytes(value: Any) -> int:
    """The approximate size of `value`, including nested containers."""
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage(deep=True).sum())
    if hasattr(value, "nbytes"):
        return OBJECT_BYTES + int(value.nbytes)
    if is_dataclass(value):
        value = vars(value)
    items = value.values() if isinstance(value, dict) else value
    is_container = isinstance(value, dict | list | tuple)
    return OBJECT_BYTES + (sum(map(estimate_bytes, items)) if is_container else 0)
