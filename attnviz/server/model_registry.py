"""The allowlist and LRU cache of models. Clients select by name, never by path or hub id."""

import re
from collections.abc import Sequence
from pathlib import Path
from threading import Lock

from cachetools import LRUCache
from huggingface_hub.constants import HF_HUB_CACHE

from attnviz.api import load
from attnviz.errors import InputError
from attnviz.models.catalog import (
    BUNDLED,
    HUB_MODELS,
    PRETRAINED,
    SPANISH_TRANSLATORS,
    locate_model,
)
from attnviz.models.config import ModelInfo
from attnviz.models.devices import choose_device
from attnviz.models.model import Model
from attnviz.server.scheduler import Job, Scheduler

MODEL_BYTES = 3 * 2**30  # the LRU capacity; a single larger model is still cached


class ModelRegistry:
    def __init__(self, extra: Sequence[str | Path | Model] = (), device: str = "auto") -> None:
        """A `Model` in `extra` is never evicted, and replaces a bundled model of the same name."""
        self._resident = {each.name: each for each in extra if isinstance(each, Model)}
        located = [(e.name, None) if isinstance(e, Model) else locate_model(e) for e in extra]
        for name in self._resident:
            if sum(name == other for other, _ in located) > 1:
                raise InputError(
                    f"Two models are called {name!r}. Use dataclasses.replace(model, name=...)."
                )
        self.directories: dict[str, Path | None] = {}
        bundled = [str(PRETRAINED / name) for name in BUNDLED]
        defaults = map(locate_model, [*bundled, *HUB_MODELS])
        for name, directory in [*located, *(e for e in defaults if e[0] not in self._resident)]:
            if self.directories.setdefault(name, directory) != directory:
                raise InputError(f"Two models are called {name!r}. Rename one directory.")
        self.configs: dict[str, ModelInfo] = {}  # of every model that has been loaded
        choose_device(device)  # raises now for an unknown device
        self._device = device
        self._loaded: LRUCache[str, Model] = LRUCache(
            MODEL_BYTES, lambda m: min(m.nbytes, MODEL_BYTES)
        )
        self._lock, self._loading = Lock(), {name: Lock() for name in self.directories}
        self._is_serving = False  # load eagerly, so that an invalid model fails at startup
        for name in [name for name, _ in located] or BUNDLED[:1]:
            self.get_model(name, Job(Scheduler()))
        self._is_serving = True

    def get_model(self, name: str, job: Job) -> Model:
        if name not in self.directories:
            raise InputError(
                f"Unknown model {name[:200]!r}. Choose from {', '.join(self.directories)}."
            )
        with job.acquire_lock(self._loading[name], f"Waiting for {name} to load"):
            with self._lock:
                model = self._loaded.get(name)
            if model is None:
                job.release_slot()  # a download must not block other jobs
                job.report(f"Loading {name}")
                model = self._load(name, job)
                with self._lock:
                    self._loaded[name], self.configs[name] = model, model.config
            return model

    def find_comparable_model(self, name: str) -> str:
        """A bundled model that was trained on the same data, or else this one."""
        others = [each for each in SPANISH_TRANSLATORS if each != name]
        return others[0] if name in SPANISH_TRANSLATORS else name

    def _load(self, name: str, job: Job) -> Model:
        if name in self._resident:
            return self._resident[name]

        def report_progress(label: str, downloaded: int, total: int) -> None:
            if downloaded >= total:
                return job.report(f"Loading {name}")
            job.report(
                f"Downloading {label}: {downloaded / 1e6:.0f} of {total / 1e6:.0f} MB",
                downloaded / total,
            )

        try:
            return load(self.directories[name] or name, self._device, report_progress)
        except InputError as error:
            if not self._is_serving:
                raise
            # Redact the server's paths.
            directory = re.escape(str(self.directories[name] or HF_HUB_CACHE))
            raise type(error)(
                re.sub(rf"{directory}(\S*snapshots.\w+)?", name, str(error))
            ) from None
