"""One training job, from a recipe and a corpus to a finished model directory."""

import hashlib
import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from attnviz.analysis.head_calibration import choose_heads
from attnviz.data.corpus import Corpus, Row
from attnviz.decoding.api import decode
from attnviz.decoding.specs import parse_strategy
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.backends.base import Backend
from attnviz.models.catalog import BY_LENGTH
from attnviz.models.config import read_config
from attnviz.models.devices import choose_device
from attnviz.models.model import Model, build_network
from attnviz.models.serialization import (
    SPELLINGS,
    VOCABULARY,
    WEIGHTS,
    read_model,
    read_spellings,
    write_model,
)
from attnviz.models.staging import stage_files
from attnviz.models.tokenizer import make_tokenizers
from attnviz.training.checkpoint import CHECKPOINT, Checkpoint
from attnviz.training.epochs import EpochDataset, WeightedCorpus
from attnviz.training.loop import Trainer
from attnviz.training.recipe import Recipe
from attnviz.training.report import write_report
from attnviz.training.seeding import seed_generator
from attnviz.training.transfer import copy_weights, list_pieces, load_teacher
from attnviz.training.vocabulary import (
    collect_spellings,
    count_pieces,
    extend_vocabulary,
    learn_vocabulary,
)
from attnviz.utils.files import report_read_errors

DEV_FRACTION, MAX_DEV_ROWS = 0.05, 1000
MAX_CALIBRATION_ROWS = 600  # between two scripts, few rows have a copied token


def train(
    recipe: Recipe,
    corpora: Sequence[WeightedCorpus],
    dev: Sequence[Corpus],
    output: Path,
    minutes: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    initial: Path | None = None,
    example_count: int = 0,
) -> None:
    """Until the end, `output` gains only a checkpoint. The same call resumes from it.

    Without `dev`, rows of the first corpus are held out. `initial` is a model to start from.
    The first `example_count` sources become the model's examples; it holds no other corpus text.
    """
    started = time.monotonic()
    limit = math.inf if minutes is None else 60 * Range(0.01, 100_000).check("minutes", minutes)
    chosen = choose_device(device)
    parse_strategy(recipe.model.strategy)  # a mistake here should not wait until after training
    # oneDNN caches a primitive and its buffers for each batch shape: 6 GB more on long sources.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
    initial_model = read_model(initial) if initial else None
    job = (
        recipe.model_dump(exclude_defaults=True, exclude={"vocabulary"}),
        [(weighted.weights, weighted.corpus.pairs) for weighted in corpora],
        [corpus.pairs for corpus in dev],
        initial_model and initial_model.fingerprint,
    )
    fingerprint = hashlib.sha256(repr(job).encode()).hexdigest()
    checkpoint = Checkpoint.find(output, fingerprint, overwrite)
    if checkpoint is None:
        _check_output_directory(output, overwrite)
        checkpoint = Checkpoint(fingerprint, *_prepare_vocabulary(recipe, corpora, initial))

    model = create_model(recipe, checkpoint, output.name)
    if not dev:  # over-long rows are removed first, or they could be most of the dev rows
        first = corpora[0].corpus.filter_rows(
            lambda row: model.find_length_error(row.source, row.target)
        )
        corpora, dev = _hold_out_first([replace(corpora[0], corpus=first), *corpora[1:]])
    if initial_model:
        copy_weights(initial_model, model.network, list_pieces(model))
    model.network.to(chosen)
    teacher = load_teacher(recipe.teacher, model) if recipe.teacher else None
    dataset = EpochDataset(model, recipe, corpora)
    output.mkdir(parents=True, exist_ok=True)
    Trainer(dataset, checkpoint, teacher).run(dev, output, started, limit)

    model.network.cpu().eval()
    model = _add_display_settings(model, corpora[0].corpus.rows[:example_count], dev[0])
    with stage_files(output) as staging:
        write_report(dataset, checkpoint, staging)
        write_model(model, checkpoint.vocabulary, checkpoint.spellings, staging)
    for name in (CHECKPOINT, BY_LENGTH, *(() if recipe.model.has_spellings else (SPELLINGS,))):
        (output / name).unlink(missing_ok=True)  # the last two would be a replaced model's


def _prepare_vocabulary(
    recipe: Recipe, corpora: Sequence[WeightedCorpus], initial: Path | None
) -> tuple[bytes, list[str]]:
    """The SentencePiece model and the spellings. Those of an `initial` model come first, unless
    the recipe names its `vocabulary`."""
    initial = None if recipe.vocabulary else initial
    spellings = collect_spellings([p for each in corpora for p in each.corpus.pairs], recipe)
    if initial:
        spellings = list(dict.fromkeys(read_spellings(initial, read_config(initial)) + spellings))
    base, size = b"", recipe.model.network.vocab
    if initial or recipe.vocabulary:
        path = initial / VOCABULARY if initial else Path(recipe.vocabulary)
        with report_read_errors(path, "It must be a SentencePiece model that attnviz wrote."):
            base = path.read_bytes()
            if count_pieces(base) >= size and not initial:
                return base, spellings
    # Each corpus counts in proportion to its weight, and at least once.
    pairs = [p for each in corpora for p in each.corpus.pairs * max(1, round(each.weights[0]))]
    learned = learn_vocabulary(pairs, recipe, spellings)
    return extend_vocabulary(base, learned, size) if base else learned, spellings


def _hold_out_first(
    corpora: Sequence[WeightedCorpus],
) -> tuple[list[WeightedCorpus], list[Corpus]]:
    """Dev rows from the first corpus. Their sources are removed from every corpus."""
    _, dev = split_dev_rows(corpora[0].corpus)
    held = {row.source.lower() for row in dev.rows}
    remaining = []
    for weighted in corpora:
        if rows := tuple(row for row in weighted.corpus.rows if row.source.lower() not in held):
            remaining.append(replace(weighted, corpus=replace(weighted.corpus, rows=rows)))
    return remaining, [dev]


def split_dev_rows(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Training rows and dev rows. Rows that share a source stay together."""
    sources = sorted({row.source.lower() for row in corpus.rows})
    if len(sources) < 2:
        raise InputError(f"{corpus.name} needs at least two different sources to train on.")
    held = set(Random(0).sample(sources, min(MAX_DEV_ROWS, math.ceil(DEV_FRACTION * len(sources)))))
    return (
        Corpus(corpus.name, tuple(row for row in corpus.rows if row.source.lower() not in held)),
        Corpus(corpus.name, tuple(row for row in corpus.rows if row.source.lower() in held)),
    )


def _check_output_directory(output: Path, overwrite: bool) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give a directory as --output.")
    names = {path.name for path in output.glob("*")} - {f"{CHECKPOINT}.partial"}
    if WEIGHTS in names and not overwrite:
        raise InputError(f"{output} holds a finished model. Choose another, or add --overwrite.")
    if names & {"config.json", "card.md", "loss.csv", "loss.svg"} and not overwrite:
        raise InputError(f"{output} has files that would be replaced. Choose another directory.")


def create_model(recipe: Recipe, checkpoint: Checkpoint, name: str) -> Model:
    source, target = make_tokenizers(recipe.model, checkpoint.vocabulary, checkpoint.spellings)
    network = recipe.model.network.model_copy(update={"vocab": len(target)})
    config = recipe.model.model_copy(update={"network": network})
    with seed_generator(recipe.schedule.seed):
        return Model(name, config, Backend(build_network(config)), source, target)


def _add_display_settings(model: Model, example_rows: Sequence[Row], dev: Corpus) -> Model:
    """With examples for the page to open on, and the heads of its default alignment."""
    examples = model.config.examples or dict.fromkeys(row.source for row in example_rows)
    changes: dict[str, object] = {"examples": tuple(examples)}
    if model.capabilities.self_attention:
        rows = [
            row
            for row in dev.rows[:: math.ceil(len(dev.rows) / MAX_CALIBRATION_ROWS)]
            if not model.find_length_error(row.source, row.target)
        ]
        traces = (decode(model, row.source, Forced(row.target)) for row in rows)
        changes["alignment_heads"], changes["alignment_note"] = choose_heads(traces)
    return replace(model, config=model.config.model_copy(update=changes))
