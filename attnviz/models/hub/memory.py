"""Refuses a model that would not fit into memory."""

import psutil

from attnviz.errors import InputError

MEMORY_MARGIN = 1.3  # times the weights: loading and one run need additional memory


def has_free_memory(weight_bytes: int) -> bool:
    return bool(MEMORY_MARGIN * weight_bytes <= psutil.virtual_memory().available)


def check_memory(name: str, weight_bytes: int) -> None:
    if not has_free_memory(weight_bytes):
        raise InputError(
            f"{name} needs about {MEMORY_MARGIN * weight_bytes / 1e9:.1f} GB of memory and "
            f"{psutil.virtual_memory().available / 1e9:.1f} GB is free. Close other programs, or "
            "choose a smaller model."
        )
