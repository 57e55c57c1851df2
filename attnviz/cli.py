"""The command line. Its imports are lazy, so that --help is fast."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Annotated, TextIO
lazy from importlib.metadata import version

import typer
from typer import Argument, Option
lazy from tqdm import tqdm

from attnviz.errors import InputError
from attnviz.plotting.formats import SUFFIXES, check_report_suffix
from attnviz.utils.gc import disable_gc
from attnviz.utils.lazy_imports import defer_imports
lazy from attnviz.api import load
lazy from attnviz.data.columns import ColumnChoiceError
lazy from attnviz.data.corpus import Corpus, Row
lazy from attnviz.data.model_input import read_evaluation_input, read_model_input
lazy from attnviz.data.reader import generate_corpus
lazy from attnviz.decoding.corpus import check_corpus, decode_rows
lazy from attnviz.evaluate_command import run_evaluation
lazy from attnviz.evaluation.coverage import describe_dropped_source
lazy from attnviz.models.catalog import BUNDLED, HUB_MODELS, PRETRAINED
lazy from attnviz.models.config import read_config
lazy from attnviz.models.prefixes import add_prefix, find_prefix, infer_prefix
lazy from attnviz.server import app as server
lazy from attnviz.trace.serialization import load_trace
lazy from attnviz.training.api import train_model
lazy from attnviz.utils.files import check_writable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

EXPORTS = ", ".join(SUFFIXES)
ModelName = Annotated[
    str, Argument(help="A name from `attnviz models`, a model directory or a Hugging Face id.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Columns = Annotated[str, Option(help="The source's and target's names or numbers: en,es or 1,2.")]
Task = Annotated[
    str | None,
    Option(help="A multilingual model's languages, as en-de. Or summarize, a prefix or none."),
]
Strategies = Annotated[list[str] | None, Option(help="Such as beam:width=4. Repeatable.")]
MaxLength = Annotated[int | None, Option(help="The most tokens to generate.")]
Score = Annotated[str | None, Option(help="The attention score function.")]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(version("attnviz"))
        raise typer.Exit


@app.callback()
def read_global_options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """See how a sequence-to-sequence model decodes."""


@app.command()
def serve(
    host: Annotated[str | None, Option(help="The address to bind; loopback by default.")] = None,
    port: Annotated[int | None, Option(envvar="PORT", min=1, max=65535)] = None,
    device: Device = "auto",
    model: Annotated[list[str] | None, Option(help="Offer this model first. Repeatable.")] = None,
    lessons: Annotated[Path | None, Option(help="A directory of your own lessons.")] = None,
    password: Annotated[
        str | None, Option(envvar="ATTNVIZ_PASSWORD", help="Ask every visitor for this.")
    ] = None,
) -> None:
    """Serve the page."""
    # NumPy's products here are small, and its idle threads would spin on the cores that decode.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with disable_gc(), defer_imports("attnviz", "gradio"):  # saves a third of the start-up time
        created = server.create_server(host, port, device, model or [], lessons, password)
    server.run_server(*created)


@app.command()
def models() -> None:
    """List the models that the page offers."""
    about = {name: read_config(PRETRAINED / name).description for name in BUNDLED} | HUB_MODELS
    for name, description in about.items():
        print(f"{name:{max(map(len, about))}}  {description}")


@app.command()
def download(model: ModelName) -> None:
    """Fetch a Hugging Face model, so that it loads with no network."""
    print(f"{load(model, 'cpu').name} is ready to use offline.")


@app.command()
def decode(
    model: ModelName,
    text: Annotated[str | None, Argument(help="The source text.")] = None,
    input_: Annotated[
        Path | None, Option("--input", help="One text a line, or a table with a source column.")
    ] = None,
    columns: Annotated[
        str, Option(help="The source column's name or number, or `line` for whole lines.")
    ] = "",
    task: Task = None,
    strategy: Strategies = None,
    score: Score = None,
    max_length: MaxLength = None,
    edit: Annotated[
        list[str] | None, Option(help="Such as hide:positions=[1]. Repeatable.")
    ] = None,
    output: Annotated[Path | None, Option(help=f"A .txt file, or for one text {EXPORTS}.")] = None,
    device: Device = "auto",
) -> None:
    """Print the best output, one line for each input line and strategy."""
    if (text is None) == (input_ is None):
        raise InputError("Give the source either as TEXT or with --input FILE, but not both.")
    if output and output.suffix.lower() not in (".txt", *SUFFIXES):
        raise InputError(f"--output writes .txt, {EXPORTS} files, and {output.name} is not one.")
    if output and input_ and output.resolve() == input_.resolve():
        raise InputError("--output would overwrite the --input file. Choose another name.")

    if output:
        check_writable(output)
    loaded, specs = load(model, device), strategy or []
    rows: Sequence[Row]
    if input_:
        corpus = read_model_input(loaded, [input_], _split_columns(columns), task, False)
        check_corpus(loaded, corpus)
        print(corpus.describe(), file=sys.stderr)
        rows = _restore_blank_lines(corpus) if corpus.line_count else corpus.rows
    else:
        prefix = infer_prefix(loaded, [text or ""]) if task is None else find_prefix(loaded, task)
        rows = [Row(1, add_prefix(loaded, prefix, text or " "), "")]
    export = output if output and output.suffix.lower() != ".txt" else None
    if export and sum(bool(row.source) for row in rows) > 1:
        raise InputError(f"A {export.suffix} file holds one text. Give one, or write a .txt file.")

    traces = decode_rows(loaded, rows, specs, score, edit or [], max_length)
    with ExitStack() as stack:
        file: TextIO | None = None
        progress = stack.enter_context(tqdm(rows, unit="row", disable=len(rows) == 1 or not output))
        for row, trace in zip(progress, traces, strict=True):
            if file is None:  # opened only now, so that a bad option leaves an old file intact
                file = stack.enter_context(_open_output(None if export else output))
            outputs = [result.best for result in trace.results] if trace else []
            lines = [each.text.replace("\n", " ") for each in outputs] or [""] * max(1, len(specs))
            print(*lines, sep="\n", file=file, flush=True)
            if not all(each.finished for each in outputs):
                tqdm.write(f"Line {row.line}: the output stops before its end token.", sys.stderr)
            if trace and (notice := describe_dropped_source(trace)):
                tqdm.write(f"Line {row.line}: {notice}", sys.stderr)
            if export and trace:
                trace.save(export)


def _open_output(path: Path | None) -> AbstractContextManager[TextIO]:
    return path.open("w", encoding="utf-8") if path else nullcontext(sys.stdout)


def _restore_blank_lines(corpus: Corpus) -> list[Row]:
    """So that each output line has the number of its input line."""
    rows = {row.line: row for row in corpus.rows}
    return [rows.get(line, Row(line, "", "")) for line in range(1, corpus.line_count + 1)]


@app.command()
def export(
    trace: Annotated[Path, Argument(help="A saved .json or .npz trace.")],
    output: Annotated[Path, Argument(help=f"{EXPORTS}.")],
) -> None:
    """Turn a saved trace into another format, without its model."""
    load_trace(trace).save(output)


@app.command()
def train(
    recipe: Annotated[str, Argument(help="A bundled model's name, or a TOML file.")],
    output: Annotated[Path, Option(help="The model directory to write, or to resume.")],
    data: Annotated[
        list[Path] | None,
        Option(help="A file of pairs; repeatable. Or the directory of the recipe's own files."),
    ] = None,
    weight: Annotated[
        list[float] | None, Option(help="Passes per epoch. Give one for each --data.")
    ] = None,
    dev: Annotated[
        list[Path] | None, Option(help="Repeatable. Held out from the first --data if not given.")
    ] = None,
    init_from: Annotated[str | None, Option(help="Start from this model's weights.")] = None,
    examples: Annotated[
        int, Option(min=0, max=20, help="Store this many of the sources as the page's examples.")
    ] = 0,
    minutes: Annotated[float | None, Option(help="Fit the training into this time.")] = None,
    columns: Columns = "",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a finished model.")] = False,
    device: Device = "auto",
) -> None:
    """Train a model on pairs of texts. Run it again to resume."""
    train_model(
        recipe,
        data,
        output_directory=output,
        dev=dev,
        weights=weight or (),
        init_from=init_from,
        example_count=examples,
        minutes=minutes,
        columns=_split_columns(columns),
        device=device,
        overwrite=overwrite,
    )
    print(f"Saved {output}. See it with: attnviz serve --model {os.path.join(os.curdir, output)}")


@app.command()
def evaluate(
    model: ModelName,
    files: Annotated[
        list[Path] | None, Argument(help="A table, or two parallel files. A toy makes its own.")
    ] = None,
    task: Task = None,
    metric: Annotated[
        list[str] | None, Option(help="bleu, chrf, rouge or exact. Repeatable.")
    ] = None,
    strategy: Strategies = None,
    score: Annotated[
        list[str] | None, Option(help="The attention score function. Repeatable.")
    ] = None,
    max_length: MaxLength = None,
    columns: Columns = "",
    output: Annotated[Path | None, Option(help="A report as .html, or every row as .csv.")] = None,
    device: Device = "auto",
) -> None:
    """Score each strategy on a file, with intervals, and list the worst rows."""
    if output:
        check_report_suffix(output.suffix)
        if output.resolve() in [file.resolve() for file in files or ()]:
            raise InputError("--output would overwrite the input file. Choose another name.")
        check_writable(output)
    loaded = load(model, device)
    if files:
        corpus = read_evaluation_input(loaded, files, _split_columns(columns), task)
    else:
        corpus = generate_corpus(loaded.config, "test")
    print(corpus.describe(), file=sys.stderr)
    run_evaluation(loaded, corpus, strategy or [], score or [], metric or [], max_length, output)


def _split_columns(columns: str) -> list[str]:
    return columns.split(",") if columns else []


def main(args: list[str] | None = None) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(args)
    except (InputError, OSError) as error:
        advice = " Give their names or numbers with --columns, as in --columns 1,2."
        print(f"{error}{advice * isinstance(error, ColumnChoiceError)}", file=sys.stderr)
        sys.exit(2)
