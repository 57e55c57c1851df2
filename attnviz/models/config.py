"""What a model directory's `config.json` says."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from attnviz.errors import InputError
from attnviz.limits import MAX_LENGTH, MAX_SOURCE
from attnviz.utils.files import read_text, report_read_errors

CONFIG = "config.json"
FORMAT_VERSION = 2


class Settings(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class _Network(Settings):
    vocab: PositiveInt = 6000
    hidden: int = Field(256, gt=0, multiple_of=2)
    dropout: float = Field(0.0, ge=0, lt=1)


class RecurrentConfig(_Network):
    """`hidden` is the decoder's width. Each direction of a bidirectional encoder has half."""

    family: Literal["recurrent"] = "recurrent"
    cell: Literal["rnn", "gru", "lstm"] = "lstm"
    layers: PositiveInt = 1
    bidirectional: bool = True
    reverse_source: bool = False
    scores: tuple[str, ...] = ("general",)  # the first is the default; none means no attention
    attention: Literal["luong", "bahdanau"] = "luong"
    window: PositiveInt = 10  # D of the `local` score
    copy_gate: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.scores and (self.copy_gate or self.attention == "bahdanau"):
            raise ValueError("copy_gate and Bahdanau's attention need a score function")
        if "additive" in self.scores and self.attention != "bahdanau":
            raise ValueError('additive needs attention = "bahdanau"; Luong\'s form of it is concat')
        return self


class TransformerConfig(_Network):
    family: Literal["transformer"] = "transformer"
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 512
    encoder_layers: PositiveInt = 2
    decoder_layers: PositiveInt = 2
    norm_first: bool = True
    activation: Literal["relu", "gelu"] = "relu"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError("hidden must be a multiple of heads")
        return self


class ModelInfo(Settings):
    """What every model says of itself, whoever trained it."""

    description: str = ""
    caveat: str = ""  # what the model is bad at, in a line for the page
    examples: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()  # that tell the model its task, as T5's do
    columns: tuple[str, ...] = ()  # the source's and the target's name in its corpus
    languages: tuple[str, str] | None = None  # the source's and the target's ISO 639-1 code
    task: Literal["reverse", "dates", "add"] | None = None
    unit: Literal["subword", "character"] = "subword"
    max_source: int = Field(128, gt=1, le=MAX_SOURCE)  # tokens, with the end token
    max_length: int = Field(160, gt=0, le=MAX_LENGTH)  # by default
    length_limit: int = Field(MAX_LENGTH, gt=0, le=MAX_LENGTH)  # the largest max_length
    strategy: str = "beam:width=4"
    alignment_heads: tuple[tuple[int, int], ...] = Field(((0, 0),), min_length=1)  # layer, head
    alignment_note: str = ""  # how they were chosen
    set_aside: bool = False  # the default alignment leaves out special tokens and a task prefix

    @property
    def language_pair(self) -> tuple[str, str] | None:
        """Format version 1 has no `languages`, but a translator's columns are their codes."""
        match self.columns:
            case (source, target) if len(source) == len(target) == 2 and not self.languages:
                return source, target
        return self.languages

    @property
    def is_summarizer(self) -> bool:
        return self.columns == ("abstract", "title")


class DecoderOnlyInfo(ModelInfo):
    is_chat: bool  # the source tokenizer applies a chat template
    position_count: int | None  # that the prompt and the output share


class ModelConfig(ModelInfo):
    format_version: int = FORMAT_VERSION
    normalise: Literal["clean", "lowercase", "truecase", "titlecase", "usualcase"] = "clean"
    storage: Literal["float16", "int8"] = "float16"  # of the weight matrices on disk
    weights_sha256: str = ""  # of the weights file; format version 1 has none
    network: Annotated[RecurrentConfig | TransformerConfig, Field(discriminator="family")]

    @property
    def has_spellings(self) -> bool:
        return self.normalise in ("truecase", "titlecase", "usualcase")

    @model_validator(mode="after")
    def _heads_exist(self) -> Self:
        network, layers, heads = self.network, 1, 1
        if isinstance(network, TransformerConfig):
            layers, heads = network.decoder_layers, network.heads
        if not all(
            0 <= index < layers and 0 <= head < heads for index, head in self.alignment_heads
        ):
            raise ValueError("alignment_heads names a head that the network doesn't have")
        return self


def read_config(directory: Path) -> ModelConfig:
    with report_read_errors(directory / CONFIG) as path:
        fields = json.loads(read_text(path))
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{path} has no format_version, so it is not an attnviz model.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this attnviz reads up to "
                f"{FORMAT_VERSION}. Upgrade attnviz."
            )
        return ModelConfig.model_validate(fields)
