"""Saved traces, which open again without their model. docs/formats.md describes version 1.

The classes here are that format. They name the same fields as those of `types.py`, so renaming a
field there needs a new version and a migration.
"""

import base64
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from attnviz.errors import InputError
from attnviz.trace.pieces import Floats, Piece
from attnviz.trace.types import (
    ROOT,
    Capabilities,
    Choice,
    Node,
    Record,
    Request,
    Result,
    Source,
    Trace,
    Tree,
)
from attnviz.utils.files import read_text, report_read_errors

FORMAT, VERSION = "attnviz trace", 1
Arrays = dict[str, Floats]


@dataclass(frozen=True)
class _Record:
    node: int
    copy_gate: float | None
    candidates: tuple[int, ...]  # indices into `pieces`


@dataclass(frozen=True)
class _Result:
    strategy: str
    choices: tuple[Choice, ...]
    leaves: tuple[int, ...]
    length_penalty: float


@dataclass(frozen=True)
class _Header:
    """Everything but the arrays."""

    request: Request
    formula: str
    score_trained: bool
    alignment_note: str
    alignment_heads: tuple[tuple[int, int], ...]
    edit_notes: tuple[str, ...]
    task: str | None
    source: Source
    nodes: tuple[Node, ...]
    pieces: tuple[Piece, ...]
    records: tuple[_Record, ...]
    results: tuple[_Result, ...]
    fingerprint: str = ""  # traces from before 0.2 have none
    is_translation: bool = False
    capabilities: Capabilities | None = None  # if None, they follow from the arrays


_HEADER = TypeAdapter(_Header)
_METADATA_FIELDS = (
    "request",
    "formula",
    "score_trained",
    "alignment_note",
    "edit_notes",
    "task",
    "fingerprint",
    "is_translation",
)
_ENCODER_ARRAYS = ("encoder_attention", "encoder_states", "vector")


def serialize_trace(trace: Trace) -> tuple[dict[str, Any], Arrays]:
    tree, records = trace.tree, trace.tree.records.values()
    pieces = {
        p: index for index, p in enumerate({p: 0 for each in records for p in each.candidates})
    }
    header = _Header(
        **{name: getattr(trace, name) for name in _METADATA_FIELDS},
        capabilities=trace.capabilities,
        alignment_heads=tree.alignment_heads,
        source=tree.source,
        nodes=tree.nodes,
        pieces=tuple(pieces),
        records=tuple(
            _Record(node, each.copy_gate, tuple(pieces[piece] for piece in each.candidates))
            for node, each in tree.records.items()
        ),
        results=tuple(
            _Result(each.strategy, tuple(each.choices.values()), each.leaves, each.length_penalty)
            for each in trace.results
        ),
    )
    arrays = {
        name: value for name in _ENCODER_ARRAYS if (value := getattr(trace, name)) is not None
    }
    for name in ("cross", "decoder", "states", "log_probs"):
        parts = [part for each in records if (part := getattr(each, name)) is not None]
        if (
            parts
        ):  # a record's decoder attention is as long as its prefix, so those are concatenated
            arrays[f"record_{name}"] = np.dstack(parts) if name == "decoder" else np.stack(parts)
    best = trace.best
    summary = {"format": FORMAT, "version": VERSION, "text": best.text, "tokens": best.tokens}
    return summary | {"source": trace.source.tokens, "trace": _HEADER.dump_python(header)}, arrays


def _parse_stored_spec(spec: str) -> tuple[str, dict[str, object]]:
    """A strategy is stored as its canonical text: name:key=JSON,key=JSON."""
    (name, _, rest), settings = spec.partition(":"), dict[str, object]()
    while rest:
        key, _, rest = rest.partition("=")
        value, end = json.JSONDecoder().raw_decode(rest)
        settings[key], rest = tuple(value) if isinstance(value, list) else value, rest[end + 1 :]
    return name, settings


def deserialize_trace(fields: Any, arrays: Arrays) -> Trace:
    header = _HEADER.validate_python(fields)
    depths = {ROOT: 0}
    for index, node in enumerate(header.nodes[1:], start=1):
        depths[index] = depths[node.parent] + 1
    for array in arrays.values():
        array.flags.writeable = False
    cross, decoder = arrays.get("record_cross"), arrays.get("record_decoder")
    records, end = {}, 0
    for index, each in enumerate(header.records):
        start, end = end, end + depths[each.node] + 1
        records[each.node] = Record(
            None if cross is None else cross[index],
            None if decoder is None else decoder[:, :, start:end],
            each.copy_gate,
            arrays["record_states"][index],
            tuple(header.pieces[i] for i in each.candidates),
            arrays["record_log_probs"][index],
        )
    tree = Tree(header.source, header.nodes, records, header.alignment_heads)
    is_transformer = decoder is not None
    trace = Trace(
        **{name: getattr(header, name) for name in _METADATA_FIELDS},
        capabilities=header.capabilities
        or Capabilities(cross is not None, is_transformer, not is_transformer, is_transformer),
        tree=tree,
        encoder_attention=arrays.get("encoder_attention"),
        encoder_states=arrays["encoder_states"],
        vector=arrays.get("vector"),
        results=tuple(
            Result(
                r.strategy,
                *_parse_stored_spec(r.strategy),
                tree,
                {c.node: c for c in r.choices},
                r.leaves,
                r.length_penalty,
            )
            for r in header.results
        ),
    )
    if trace.capabilities.cross_attention and trace.best.alignment_weights().shape[1] != len(
        trace.source.ids
    ):
        raise ValueError("the attention's column count differs from the source length")
    return trace


def to_json(trace: Trace) -> bytes:
    """The best output and its alignment come first, as plain JSON."""
    fields, arrays = serialize_trace(trace)
    alignment = (
        trace.best.alignment_weights().tolist() if trace.capabilities.cross_attention else None
    )
    packed = {
        name: {
            "dtype": a.dtype.str,
            "shape": a.shape,
            "data": base64.b64encode(a.tobytes()).decode(),
        }
        for name, a in arrays.items()
    }
    rest = {"trace": fields.pop("trace"), "arrays": packed}
    return json.dumps(fields | {"alignment": alignment} | rest).encode()


def to_npz(trace: Trace) -> bytes:
    """With the best output's arrays under plain names too."""
    (fields, arrays), best, buffer = serialize_trace(trace), trace.best, io.BytesIO()
    plain: dict[str, Any] = {"tokens": best.tokens, "source": trace.source.tokens}
    plain |= {"log_probs": best.log_probs, "decoder_states": best.decoder_states}
    if trace.capabilities.cross_attention:
        plain |= {"attention": best.attention(), "alignment": best.alignment_weights()}
    plain |= arrays
    np.savez(buffer, header=np.bytes_(json.dumps(fields).encode()), **plain)
    return buffer.getvalue()


def load_trace(path: str | Path) -> Trace:
    """Open a trace that was saved as .json or .npz. No model is needed, and no code is run."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".json", ".npz"):
        raise InputError(
            f"Only .json and .npz files hold a whole trace, and {path.name} is neither."
        )
    with report_read_errors(path, "Save the trace again."):
        if path.suffix.lower() == ".json":
            fields = _validate_version(json.loads(read_text(path)), path)
            arrays = {
                name: np.frombuffer(base64.b64decode(a["data"]), a["dtype"]).reshape(a["shape"])
                for name, a in fields["arrays"].items()
            }
        else:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                arrays = dict(stored)
            fields = _validate_version(
                json.loads(arrays.pop("header", np.bytes_(b"0")).item()), path
            )
        return deserialize_trace(fields["trace"], arrays)


def _validate_version(fields: Any, path: Path) -> dict[str, Any]:
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{path} is not a trace that attnviz saved.")
    if fields["version"] > VERSION:
        raise InputError(
            f"{path} has format version {fields['version']}, and this attnviz reads up to "
            f"{VERSION}. Upgrade attnviz."
        )
    return fields
