"""`attnviz.train_model`: from names and paths to a training job."""

import sys
from collections.abc import Sequence
from pathlib import Path

from attnviz.data.columns import Expectation
from attnviz.data.corpus import Corpus
from attnviz.data.parallel import group_parallel_files
from attnviz.data.reader import generate_corpus, read_corpus
from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.config import ModelConfig, read_config
from attnviz.training.epochs import WeightedCorpus
from attnviz.training.job import train
from attnviz.training.recipe import Recipe, locate_recipe, read_recipe
from attnviz.training.transfer import locate_trained_model

Paths = str | Path | Sequence[str | Path] | None
_INHERITED_SETTINGS = ("format_version", "unit", "normalise", "languages", "columns")


def train_model(
    recipe: str | Path,
    data: Paths = None,
    *,
    output_directory: str | Path,
    dev: Paths = None,
    weights: Sequence[float] = (),
    init_from: str | Path | None = None,
    example_count: int = 0,
    minutes: float | None = None,
    columns: Sequence[str] = (),
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a model and return its directory. The same call resumes an interrupted run.

    `data` is one or more files, with one entry of `weights` each: its passes per epoch. Or it is a
    directory that holds the files which the recipe lists.
    """
    files, dev_files = _to_paths(data), _to_paths(dev)
    is_directory = len(files) == 1 and files[0].is_dir()
    settings = read_recipe(recipe, own_corpus=bool(files) and not is_directory)
    recipe_directory = locate_recipe(recipe).parent
    initial = None if init_from is None else locate_trained_model(init_from)
    if initial:
        settings = _inherit_architecture(settings, initial)
    if settings.vocabulary:
        vocabulary = str(recipe_directory / settings.vocabulary)
        settings = settings.model_copy(update={"vocabulary": vocabulary})

    if is_directory:
        if not settings.corpora:
            raise InputError(f"{files[0]} is a directory, and the recipe lists no corpora in it.")
        directory, entries = files[0], settings.corpora
        dev_files = dev_files or [directory / name for name in settings.dev]
        files = [(recipe_directory if e.file[:1] == "." else directory) / e.file for e in entries]
        phases = [
            (e.weight, e.weight if e.final_weight is None else e.final_weight) for e in entries
        ]
    else:
        phases = [(1.0, 1.0)] * max(1, len(group_parallel_files(files)))
    if weights:
        if len(weights) != len(phases):
            raise InputError(f"{len(weights)} weights were given for {len(phases)} corpora.")
        phases = [(Range(0, 100).check("weight", weight), weight) for weight in weights]
    if not all(map(any, zip(*phases, strict=True))):
        raise InputError("Every weight is 0, so there is nothing to train on.")

    config = settings.model
    corpora, held_out = _read_corpora(files, dev_files, columns, config)
    if not (config.language_pair or initial) and corpora[0].languages:
        config = config.model_copy(update={"languages": corpora[0].languages})
        settings = settings.model_copy(update={"model": config})
    weighted = [WeightedCorpus(*entry) for entry in zip(corpora, phases, strict=True)]
    output = Path(output_directory)
    train(settings, weighted, held_out, output, minutes, device, overwrite, initial, example_count)
    return output


def _read_corpora(
    files: list[Path], dev_files: list[Path], columns: Sequence[str], config: ModelConfig
) -> tuple[list[Corpus], list[Corpus]]:
    """The training and dev corpora. The first file's languages set the direction of the rest."""
    corpora = [] if files else [generate_corpus(config, "train")]
    dev = [] if files or dev_files else [generate_corpus(config, "dev")]
    for group, paths in ((corpora, files), (dev, dev_files)):
        for parallel in group_parallel_files(paths):
            languages = config.language_pair or (corpora[0].languages if corpora else None)
            group.append(read_corpus(parallel, columns, Expectation(config.columns, languages)))
            print(group[-1].describe(), file=sys.stderr)
    return corpora, dev


def _to_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths or ()]


def _inherit_architecture(recipe: Recipe, directory: Path) -> Recipe:
    """The initial model fixes the network, and the recipe keeps its dropout. A recipe that names
    its `vocabulary` also keeps `vocab` and its text settings."""
    initial = read_config(directory)
    kept = {"dropout", "vocab"} if recipe.vocabulary else {"dropout"}
    network = initial.network.model_copy(update=recipe.model.network.model_dump(include=kept))
    inherited = () if recipe.vocabulary else _INHERITED_SETTINGS
    changes = {name: getattr(initial, name) for name in inherited} | {"network": network}
    return recipe.model_copy(update={"model": recipe.model.model_copy(update=changes)})
