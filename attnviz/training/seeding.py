"""Reproducible random numbers that leave the caller's generator unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

_lock = RLock()  # threads share the default generators


@contextmanager
def seed_generator(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the default generator of the CPU or of a CUDA `device`, and restore it on exit."""
    generator = torch.default_generator
    if device is not None and device.type == "cuda":
        generator = torch.cuda.default_generators[device.index]
    with _lock:
        state = generator.get_state()
        generator.manual_seed(seed)
        try:
            yield
        finally:
            generator.set_state(state)
