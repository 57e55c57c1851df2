"""Matrix kernels for the CPU that read their weights in a packed layout.

A decoding step multiplies a few rows by every weight, so memory traffic sets its speed. The
operators used here are private to torch and missing from some builds; then the weights stay plain.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

FLOAT16_STEP = 2**-24  # the gap between the smallest float16 numbers
# A kernel reads its weights once for every few rows, so an output layer is split into blocks
# that stay in the processor's cache.
MAX_BLOCK_VALUES = 2**21
Kernel = Callable[[Tensor], Tensor]


def select_kernel(weight: Tensor, bias: Tensor | None, few_rows: bool) -> Kernel:
    """The fastest x Wᵀ + b that this build of torch has for the CPU."""
    weight, bias = weight.data, None if bias is None else bias.data
    if few_rows and weight.numel() > 2 * MAX_BLOCK_VALUES:
        rows = MAX_BLOCK_VALUES // weight.shape[1]
        blocks = weight.split(rows)
        biases = [None] * len(blocks) if bias is None else bias.split(rows)
        kernels = [select_kernel(*pair, few_rows) for pair in zip(blocks, biases, strict=True)]
        return lambda x: torch.cat([kernel(x) for kernel in kernels], dim=-1)
    # Weights that were trained or stored in 16 bits can be read from memory at half the size.
    makers = [_make_float16_kernel] if few_rows and _fits_float16(weight) else []
    for make in [*makers, _make_onednn_kernel]:
        with suppress(AttributeError, RuntimeError, NotImplementedError):
            kernel = make(weight, bias)
            kernel(weight[:1])  # some builds fail only here
            return kernel
    return partial(F.linear, weight=weight, bias=bias)


def select_kernel_by_rows(weight: Tensor, bias: Tensor | None, few_rows: bool) -> Kernel:
    """For a layer that keeps its plain weights, which in float32 are faster for one or two rows."""
    weight, bias = weight.data, None if bias is None else bias.data
    if few_rows and _fits_float16(weight):
        return select_kernel(weight, bias, few_rows)
    packed = select_kernel(weight, bias, few_rows=False)
    return lambda x: packed(x) if x.numel() > 2 * x.shape[-1] else F.linear(x, weight, bias)


def _fits_float16(weight: Tensor) -> bool:
    return all((rows.half() - rows).abs_().max() <= FLOAT16_STEP for rows in weight.split(256))


def _make_float16_kernel(weight: Tensor, bias: Tensor | None) -> Kernel:
    packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
    # The usual call asks `packed` for __torch_function__, which costs a C++ exception each time.
    multiply = torch.ops.quantized.linear_dynamic_fp16.default._handle
    return lambda x: torch._C._dispatch_call_boxed(multiply, x, packed)


def _make_onednn_kernel(weight: Tensor, bias: Tensor | None) -> Kernel:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 4)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: multiply(x, packed, bias, "none", [], "")
