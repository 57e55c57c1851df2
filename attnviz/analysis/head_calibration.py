"""Selects a model's alignment heads without labels, from tokens that it copies from the source."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from attnviz.decoding.api import decode
from attnviz.decoding.strategies.greedy import Greedy
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.errors import InputError
from attnviz.models.config import ModelInfo
from attnviz.models.hub.download import list_weight_files
from attnviz.models.hub.samples import CALIBRATION_SENTENCES
from attnviz.models.model import Model
from attnviz.models.prefixes import space_continuation
from attnviz.trace.types import Trace
from attnviz.utils.files import get_cache_path, write_atomic

# A larger model is teacher-forced to copy each sentence, which takes one forward pass.
MAX_DECODED_CALIBRATION_BYTES = 500_000_000
ALIGNMENT_HEAD_COUNT = 3
MIN_COPY_COUNT = 20


def choose_heads(traces: Iterable[Trace]) -> tuple[tuple[tuple[int, int], ...], str]:
    """The (layer, head) pairs of a model's default alignment, and how they were chosen."""
    hits = []
    for trace in traces:
        source, weights = trace.source.ids, trace.best.attention()
        weights[..., trace.source.set_aside] = 0
        # A decoder-only head may give the prompt almost nothing, so its peaks count by weight.
        peaks = weights.argmax(axis=-1)
        heights = weights.max(axis=-1) if trace.capabilities.decoder_only else np.ones(peaks.shape)
        hits += [
            (peaks[:, :, step] == source.index(piece.id)) * heights[:, :, step]
            for step, piece in enumerate(trace.best.pieces)
            if not piece.special and source.count(piece.id) == 1
        ]
    layers, heads = peaks.shape[:2]
    if len(hits) < MIN_COPY_COUNT:
        note = "The last layer's heads. Too few tokens are copied to tell which heads align."
        return tuple((layers - 1, head) for head in range(heads)), note
    best = np.argsort(-np.mean(hits, axis=0), axis=None, kind="stable")[:ALIGNMENT_HEAD_COUNT]
    note = "The heads that most often peak on a token as it is copied. Fixed for this model."
    return tuple(sorted(divmod(int(index), heads) for index in best)), note


def with_calibrated_heads(model: Model, directory: Path) -> Model:
    """The heads are computed once for each checkpoint, and cached on disk."""
    files = [
        (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns)
        for f in list_weight_files(directory)
    ]
    key = hashlib.sha256(repr((files, model.config, CALIBRATION_SENTENCES)).encode()).hexdigest()
    cache_path = get_cache_path(f"{key}.json")
    with suppress(OSError, ValueError):
        return replace(
            model, config=type(model.config).model_validate_json(cache_path.read_bytes())
        )
    info = calibrate_heads(model)
    with suppress(InputError):
        write_atomic(cache_path, info.model_dump_json().encode())
    return replace(model, config=info)


def calibrate_heads(model: Model) -> ModelInfo:
    """Decode `CALIBRATION_SENTENCES`, and select the heads that peak on copied tokens."""
    info, traces = model.config, []
    for sentence in CALIBRATION_SENTENCES:
        text = next(iter(info.prefixes), "") + sentence
        strategy = Forced(sentence) if model.nbytes > MAX_DECODED_CALIBRATION_BYTES else Greedy()
        if model.capabilities.decoder_only:  # unprompted, it would not copy the sentence
            strategy = Forced(space_continuation(model, text, sentence))
        with suppress(InputError):  # the sentence may exceed the model's max_source
            traces.append(decode(model, text, strategy, max_length=min(40, info.length_limit)))
    heads, note = choose_heads(traces or [decode(model, "a", max_length=1)])
    changes = {"alignment_heads": heads, "alignment_note": note}
    return info.model_copy(update=changes)
