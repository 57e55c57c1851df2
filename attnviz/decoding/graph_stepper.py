"""A Transformer's step with fixed shapes, which a GPU replays as one CUDA graph.

A step is hundreds of small kernels, and launching them from Python takes far longer than running
them. Here every input lives in a preallocated buffer, so the launches are captured once.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Sequence
from threading import Lock
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import torch
from torch.nn import functional as F

from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.prediction import Distributions
from attnviz.decoding.recorder import RecordingHooks
from attnviz.decoding.stepper import StepOutput
from attnviz.models.forward import get_device
from attnviz.models.interface import Network, State
from attnviz.models.kv_cache import StaticKVCache
from attnviz.models.row_layout import RowLayout
from attnviz.models.transformer import Transformer, to_additive_mask
from attnviz.models.transformer_state import StepInputs, TransformerState, expand_paths

MAX_CACHE_ENTRIES = 8192  # rows × max_length; every step reads them all
MAX_IDLE_STEPPERS = 16  # for each network
MIN_LENGTH = 64  # of the buckets of source and target lengths

_idle_steppers: "WeakKeyDictionary[Network, deque[GraphStepper]]" = WeakKeyDictionary()
_lock = Lock()


class GraphKey(NamedTuple):
    """All that a captured graph depends on. Sizes are rounded up, so that requests share graphs."""

    row_count: int
    source_length: int
    target_length: int
    score: str
    recorded_names: frozenset[str]
    weight_addresses: tuple[int, ...]


class GraphStepper:
    """For one source. Without CUDA it runs the same fixed-shape step uncaptured."""

    def __init__(self, network: Transformer, key: GraphKey) -> None:
        self.key, shape, device = key, network.shape.decoder, get_device(network)
        rows, length = key.row_count, key.target_length
        # The position, the tokens and the paths travel to the device in one copy.
        self._host = torch.zeros(1 + rows + rows * length, dtype=torch.long)
        self._inputs = self._host.to(device, copy=True)
        self._paths = self._host.numpy()[1 + rows :].reshape(rows, length)
        memory_shape = (shape.layers, 1, shape.heads, 2)
        self._source = torch.zeros(*memory_shape, key.source_length, shape.head_size, device=device)
        self._kv_cache = torch.zeros(*memory_shape, rows * length, shape.head_size, device=device)
        self._padding = torch.zeros(1, 1, 1, key.source_length, device=device)
        self._network: Transformer | None = None  # only while in use, or it could never be freed
        self._replay: Callable[[], StepOutput] | None = None
        self._position = 0

    def reset(self, network: Transformer, state: TransformerState) -> None:
        length, capacity = state.source[0].shape[3], self.key.source_length
        self._network, self._position = network, 0
        self._kv_cache.zero_()
        self._source.copy_(F.pad(torch.stack(state.source), (0, 0, 0, capacity - length)))
        columns = torch.arange(capacity, device=self._padding.device)
        self._padding.copy_(to_additive_mask(columns >= length))

    def step(
        self, parents: Sequence[int], tokens: Sequence[int], recorder: RecordingHooks
    ) -> StepOutput:
        count, rows, host = len(parents), self.key.row_count, self._host.numpy()
        host[0], host[1 : 1 + count] = self._position, tokens
        self._paths[:count] = self._paths[list(parents)]
        self._paths[:, self._position] = range(self._position * rows, (self._position + 1) * rows)
        self._inputs.copy_(self._host)
        self._position += 1
        if self._replay is None and self._inputs.is_cuda:
            self._replay = _capture_graph(self._compute_step, self._inputs.device)
        distributions, recorded = (self._replay or self._compute_step)()
        # The next replay overwrites the graph's outputs.
        return StepOutput(
            Distributions(*(tensor[:count].clone() for tensor in distributions)),
            {name: tensor[:count].clone() for name, tensor in recorded.items()},
        )

    def close(self) -> None:
        network, self._network = cast(Transformer, self._network), None
        with _lock:
            _idle_steppers.setdefault(network, deque(maxlen=MAX_IDLE_STEPPERS)).append(self)

    def _compute_step(self) -> StepOutput:
        key, network, device = self.key, cast(Transformer, self._network), self._inputs.device
        rows = key.row_count
        position, tokens, paths = self._inputs.split([1, rows, rows * key.target_length])
        entries = position * rows + torch.arange(rows, device=device)
        inputs = StepInputs(
            positions=position,
            key_positions=torch.arange(key.target_length, device=device),
            is_causal=True,
            layout=RowLayout(1, rows, [0] * rows, range(rows)),
            padding=self._padding,
            source=self._source.unbind(),
            kv_cache=[StaticKVCache(buffer, entries) for buffer in self._kv_cache],
            paths=expand_paths(paths.view(rows, -1), self._source.shape[2], 1)
            if rows > 1
            else None,
        )
        recorder = RecordingHooks(key.score, key.recorded_names)
        states, _ = network.decoder(tokens[:, None], inputs, recorder)
        return StepOutput.from_logits(network.compute_logits(states), recorder)


def _capture_graph(
    compute: Callable[[], StepOutput], device: torch.device
) -> Callable[[], StepOutput]:
    """`compute` runs twice, so it must be idempotent."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    with _lock, torch.cuda.stream(stream):
        compute()  # cuBLAS allocates its workspace on first use, which a capture forbids
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            output = compute()
        finally:
            graph.capture_end()
    torch.cuda.current_stream(device).wait_stream(stream)

    def replay_graph() -> StepOutput:
        graph.replay()
        return output

    return replay_graph


def uses_graphs(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("ATTNVIZ_CUDA_GRAPHS") == "1"


def acquire_graph_stepper(
    network: Network, state: State, plans: Sequence[DecodingPlan], recorded_names: Collection[str]
) -> GraphStepper | None:
    """None where a graph would not help, or would skip Python code: edits and forward hooks."""
    (plan, *others), is_transformer = plans, isinstance(network, Transformer)
    if others or plan.edits or not is_transformer or not uses_graphs(get_device(network)):
        return None
    # Contrastive search also feeds the last token, for its state.
    fed_count = plan.max_length + any(strategy.reads_states for strategy in plan.strategies)
    key = GraphKey(
        _round_up(plan.row_count),
        _round_up(max(MIN_LENGTH, len(plan.source.pieces))),
        _round_up(max(MIN_LENGTH, fed_count)),
        plan.score,
        frozenset(recorded_names),
        tuple(parameter.data_ptr() for parameter in network.parameters()),
    )
    has_hooks = any(each._forward_hooks or each._forward_pre_hooks for each in network.modules())
    if has_hooks or network.training or key.row_count * key.target_length > MAX_CACHE_ENTRIES:
        return None
    with _lock:
        idle = _idle_steppers.get(network, deque())
        if stepper := next((each for each in idle if each.key == key), None):
            idle.remove(stepper)
    stepper = stepper or GraphStepper(cast(Transformer, network), key)
    stepper.reset(cast(Transformer, network), cast(TransformerState, state))
    return stepper


def _round_up(size: int) -> int:
    """To a power of two."""
    return 1 << (size - 1).bit_length()
