"""A recipe says what to build and how to train it."""

import tomllib
from pathlib import Path
from typing import Any, Self

import psutil
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from attnviz.errors import InputError
from attnviz.models.catalog import BUNDLED, PRETRAINED
from attnviz.models.config import ModelConfig, RecurrentConfig, Settings
from attnviz.models.scores import SCORES
from attnviz.utils.files import read_text, report_read_errors


class Augmentation(Settings):
    """Chances for each pair in each epoch. All assume a translation corpus, so all start at 0."""

    join: float = Field(0.0, ge=0, le=1)  # followed by one to three more pairs
    connectives: dict[str, str] = Field(default_factory=dict)  # make joined pairs one sentence
    names: float = Field(0.0, ge=0, le=1)  # names found on both sides become invented ones
    name_words: dict[str, str] = Field(default_factory=dict)  # names that the target respells
    numbers: float = Field(0.0, ge=0, le=1)  # an extra copy with other numbers
    number_words: dict[str, str] = Field(default_factory=dict)  # source to target
    careless: float = Field(0.0, ge=0, le=1)  # the source loses its last stop or its capitals
    variants: float = Field(0.0, ge=0, le=1)  # source words get another spelling
    variant_words: dict[str, str] = Field(default_factory=dict)  # swapped in both directions
    punctuate: float = Field(0.0, ge=0, le=1)  # a word or phrase becomes a sentence
    templates: tuple[tuple[str, str], ...] = (("{}.", "{}."),)  # of `punctuate`
    piece_dropout: float = Field(0.0, ge=0, le=1)  # for each source token: it is split in two


class CorpusFile(Settings):
    file: str  # relative to the --data directory, or to the recipe if it starts with a dot
    weight: NonNegativeFloat = 1.0  # passes over the file in one epoch
    final_weight: NonNegativeFloat | None = None  # in the schedule's final phase


class Schedule(Settings):
    updates: PositiveInt = 3000
    max_epochs: PositiveInt = 40  # ends training sooner on a small corpus
    batch_tokens: PositiveInt = 600  # target tokens in one pass
    cuda_batch_tokens: PositiveInt = 4000  # the same on a GPU, which a small batch leaves idle
    batches_per_update: PositiveInt = 5  # score functions take turns, one batch each
    learning_rate: PositiveFloat = 4e-3
    weight_decay: float = Field(0.1, ge=0)
    clip_norm: PositiveFloat = 1.0
    teacher_forcing: float = Field(1.0, ge=0, le=1)  # the chance of feeding the true token
    final_phase: float = Field(0.25, ge=0, lt=1)  # the fraction of the run that uses final_weight
    distillation: float = Field(0.5, ge=0, le=1)  # the teacher's fraction of the loss
    softmax_samples: int = Field(0, ge=0)  # pieces drawn for each batch's softmax; 0 uses all
    full_softmax: float = Field(0.15, ge=0, le=1)  # the last fraction of the run uses all pieces
    seed: int = Field(0, ge=0)

    def fit_to_corpus(self, tokens: int, is_cuda: bool) -> "Schedule":
        """For an epoch of this many target tokens: a small one gets fewer and smaller updates."""
        limit = self.cuda_batch_tokens if is_cuda else self.batch_tokens
        batch = min(limit, max(50, tokens // (10 * self.batches_per_update)))
        allowed = max(50, self.max_epochs * tokens // (batch * self.batches_per_update))
        return self.model_copy(
            update={"batch_tokens": batch, "updates": min(self.updates, allowed)}
        )


class CustomCorpus(Settings):
    """Replaces a bundled recipe's settings on a user's corpus, which is smaller than its own."""

    network: dict[str, Any] = Field(default_factory=dict)
    schedule: Schedule | None = None


class Recipe(Settings):
    model: ModelConfig
    schedule: Schedule = Schedule()
    augmentation: Augmentation = Augmentation()
    corpora: tuple[CorpusFile, ...] = ()  # read when --data is a directory
    dev: tuple[str, ...] = ()  # files in that directory
    vocabulary: str = ""  # a SentencePiece model whose ids are kept, relative to the recipe
    character_coverage: float = Field(1.0, ge=0.98, le=1)  # rarer characters become unknown
    teacher: str = ""  # a bundled name or a model directory, to distil
    custom_corpus: CustomCorpus = CustomCorpus()

    @model_validator(mode="after")
    def _check_scores(self) -> Self:
        network = self.model.network
        for score in network.scores if isinstance(network, RecurrentConfig) else ():
            if score not in SCORES:
                raise ValueError(f"unknown score {score!r}; choose from {', '.join(SCORES)}")
        return self

    @model_validator(mode="after")
    def _check_softmax_samples(self) -> Self:
        has_copy_gate = getattr(self.model.network, "copy_gate", False)
        needs_all = has_copy_gate or self.teacher or self.schedule.teacher_forcing < 1
        if self.schedule.softmax_samples and needs_all:
            raise ValueError(
                "softmax_samples must be 0 with copy_gate, a teacher or teacher_forcing below 1"
            )
        return self

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        network = self.model.network
        if isinstance(network, RecurrentConfig):
            row_count = 14 * network.layers * network.hidden
        else:
            layer_count = network.encoder_layers + network.decoder_layers
            row_count = layer_count * (6 * network.hidden + 2 * network.feed_forward)
        # In float32: the weights, their gradients, the optimizer's state and the best weights.
        needed, total = 16 * row_count * network.hidden, psutil.virtual_memory().total
        if needed > total:
            raise ValueError(
                f"a network with hidden = {network.hidden} and these layers needs about "
                f"{needed / 1e9:,.0f} GB to train, and this machine has {total / 1e9:.0f} GB"
            )
        return self


def locate_recipe(name: str | Path) -> Path:
    if name not in BUNDLED and not Path(name).is_file():
        raise InputError(
            f"Unknown recipe {str(name)!r}. Choose from {', '.join(BUNDLED)}, or give a TOML file."
        )
    return PRETRAINED / name / "recipe.toml" if name in BUNDLED else Path(name)


def read_recipe(name: str | Path, own_corpus: bool = True) -> Recipe:
    """A TOML file as it stands, or a bundled model's recipe less all that is about its corpus."""
    with report_read_errors(
        locate_recipe(name), "docs/training.md lists a recipe's settings."
    ) as path:
        recipe = Recipe.model_validate(tomllib.loads(read_text(path)))
    if name in BUNDLED and own_corpus:
        network = recipe.model.network.model_copy(update=recipe.custom_corpus.network)
        kept = recipe.model.model_dump(include={"unit", "max_source", "max_length"})
        model = ModelConfig(network=network, **kept)
        return Recipe(model=model, schedule=recipe.custom_corpus.schedule or recipe.schedule)
    return recipe
