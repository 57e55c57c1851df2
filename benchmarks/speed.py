"""Time every feature: `python -m benchmarks.speed [python] [command] [page]`, on a quiet machine.

It prints tables of medians, in milliseconds, each run on a new input.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import attnviz
from attnviz import DropHeads, Focus, HideSource, Inside, Model, Sharpen, Trace, decode
from attnviz.data.tasks import TASKS
from attnviz.models.catalog import BUNDLED
from attnviz.server.strategy_settings import SIX_STRATEGIES
from benchmarks import page
from benchmarks.timing import (
    T5,
    format_milliseconds,
    generate_text,
    print_header,
    print_row,
    time_call,
)

RUNS = 3
FEATURE_CASES = [(name, large) for name in (*BUNDLED[:2], T5) for large in (False, True)]
random = Random(0)


def time_models() -> None:
    print_header("model", "tokens", "greedy", "beam 4", "sample", "six", "forced", "trace, MB")
    for name in (*BUNDLED, T5):
        model = attnviz.load(name)
        decode(model, generate_text(name, random))
        for large in (False,) if name.startswith("toy") else (False, True):
            texts = [generate_text(name, random, large) for _ in range(RUNS)]
            traces = [decode(model, text, "beam:width=4") for text in texts]
            cells = [
                format_milliseconds(
                    time_call(partial(decode, model, text, *specs), 0.05) for text in texts
                )
                for specs in (
                    SIX_STRATEGIES[:1],
                    SIX_STRATEGIES[1:2],
                    SIX_STRATEGIES[5:],
                    SIX_STRATEGIES,
                )
            ]
            forced = (
                partial(decode, model, t.request.text, attnviz.Forced(t.best.ids)) for t in traces
            )
            size = f"{traces[0].nbytes / 1e6:.1f}"
            print_row(
                name,
                len(traces[0].source.ids),
                *cells,
                format_milliseconds(map(time_call, forced)),
                size,
            )


def time_features() -> None:
    def make_edit_call(*edits: object) -> Callable[[Model, Trace], object]:
        return lambda model, trace: decode(model, trace.request.text, "beam:width=4", edits=edits)  # type: ignore[arg-type]

    def make_save_call(suffix: str) -> Callable[[Model, Trace], object]:
        return lambda _, trace: trace.save(directory / f"t{suffix}")

    def inspect_layers(model: Model, trace: Trace) -> object:
        inside = Inside(model, trace)
        return inside.gates() if trace.encoder_attention is None else inside.logit_lens()

    calls: dict[str, Callable[[Model, Trace], object]] = {
        "all four edits": make_edit_call(HideSource([1]), Focus(1, 2), Sharpen(0.8), DropHeads([])),
        "compare, forks": lambda _, t: (attnviz.compare(t, t.best.text), attnviz.forks(t)),
        "one weight": lambda model, trace: Inside(model, trace).cell(0, 0),
        "gates or lens": inspect_layers,
        "head roles, coverage": lambda _, t: (attnviz.head_roles(t), attnviz.coverage(t.best)),
        "occlude": lambda m, t: attnviz.occlude(m, t, sentences=len(t.source.ids) > 200),
        "beam sweep": lambda m, t: attnviz.sweep(m, t.request.text, "beam", max_length=60),
        **{
            f"save {s}": make_save_call(s)
            for s in (".csv", ".svg", ".png", ".html", ".json", ".npz")
        },
        "open .npz": lambda _, __: attnviz.load_trace(directory / "t.npz"),
    }
    columns = []
    with tempfile.TemporaryDirectory() as made:
        directory = Path(made)
        for name, large in FEATURE_CASES:
            model = attnviz.load(name)
            texts = (generate_text(name, random, large) for _ in range(1 if large else RUNS))
            traces = [decode(model, text, "beam:width=4") for text in texts]
            columns.append(
                [
                    format_milliseconds(time_call(partial(c, model, t), 0) for t in traces)
                    for c in calls.values()
                ]
            )
    print_header("Python", *(f"{name}{', large' * large}" for name, large in FEATURE_CASES))
    for feature, cells in zip(calls, zip(*columns, strict=True), strict=True):
        print_row(feature, *cells)


def time_commands() -> None:
    program, name = str(Path(sys.executable).with_name("attnviz")), BUNDLED[0]
    print_header("command", "ms")
    with tempfile.TemporaryDirectory() as directory:
        for count in (100, 1000):
            pairs = TASKS["reverse"].pairs("train")[:count]
            Path(directory, f"{count}.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in pairs))
            lines = (f"{generate_text(name, random)}\n" for _ in range(count // 10))
            Path(directory, f"{count // 10}.txt").write_text("".join(lines))
        for words in (
            "--help",
            "models",
            f"decode {name} Hello. --output t.npz",
            f"decode {name} --input 10.txt",
            f"decode {name} --input 100.txt",
            f"decode {T5} --input 10.txt --task en-de",
            "export t.npz t.html",
            "export t.npz t.png",
            "train toy-reverse --data 100.tsv --output a",
            "train toy-reverse --data 1000.tsv --output b",
            "evaluate toy-reverse 100.tsv",
            "evaluate toy-reverse 1000.tsv",
        ):
            command = [program, *words.split()]
            call = partial(subprocess.run, command, check=True, capture_output=True, cwd=directory)
            print_row(
                f"`{words}`",
                format_milliseconds(time_call(call) for _ in range(1 if " " in words else RUNS)),
            )


if __name__ == "__main__":
    parts = {
        "python": (time_models, time_features),
        "command": (time_commands,),
        "page": (page.main,),
    }
    for part in sys.argv[1:] or parts:
        for table in parts[part]:
            table()
