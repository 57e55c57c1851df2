"""Where a network runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from attnviz.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """ "auto" takes CUDA, then Apple's MPS, then the CPU."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    expected = {"auto": present[0], "cuda": "cuda:0"}.get(str(name), str(name))
    if expected not in present:
        raise InputError(
            f"This machine has no device {name!r}. Choose from auto, {', '.join(present)}."
        )
    return torch.device(expected)


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 trains about three times as fast where it is native, and far slower elsewhere."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16, enabled=is_native)
    is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native)


@contextmanager
def run_inference() -> Iterator[None]:
    """No gradients, and float32 even inside the caller's `torch.autocast`."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
