"""The JSON types of a trace in the browser. `make types` generates their TypeScript declarations.

A number that the page prints is a `str` here, formatted by `utils/formatting.py`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from attnviz.trace.types import Fate, Request

type VegaSpec = dict[str, Any]
type AttentionKind = Literal["cross", "encoder", "decoder"]
type PaletteName = Literal["attention", "signed", "gate"]


class ArrayLocation(TypedDict):
    result: int
    node: int
    name: str  # a key of `PathArrays`


class PackedArray(TypedDict):
    """A small array has `data`; a large one has the `location` to fetch it from."""

    shape: Sequence[int]
    data: NotRequired[str]  # base64 of float16 or float32
    location: NotRequired[ArrayLocation]
    isBulkFetched: NotRequired[bool]


class ColorScale(TypedDict):
    palette: PaletteName
    min: float
    max: float
    neutral: float  # pooling keeps the value that is furthest from it
    ticks: Sequence[str]  # the legend's labels, from `max` to `min`


class Token(TypedDict):
    id: int
    text: str
    joined: bool  # no space precedes it
    label: str  # on an axis
    special: bool
    unknown: bool


class Candidate(Token):
    probability: float
    percent: str


class CopyFraction(TypedDict):
    fraction: float
    copiedPercent: str
    generatedPercent: str


class StepSummary(Candidate):
    node: int
    logProb: str
    stepScore: str
    given: bool  # forced by a prefix or a generation constraint


class Step(StepSummary):
    copied: CopyFraction | None
    candidates: list[Candidate]


class Choice(Token):
    """A node of the search tree."""

    node: int
    parent: int
    fate: Fate
    percent: str
    total: str
    score: str
    caption: str


class AttentionMap(TypedDict):
    weights: PackedArray
    rows: Sequence[Token]
    columns: Sequence[Token]
    rowIndices: list[int]  # for each token, the index of its row
    columnIndices: list[int]


class AttentionMaps(TypedDict):
    """One kind of attention, in each unit."""

    pieces: AttentionMap
    words: NotRequired[AttentionMap]
    sentences: NotRequired[AttentionMap]
    thumbnails: PackedArray | None  # None if `pieces` is small enough to draw as thumbnails
    axisTitles: tuple[str, str]  # rows, columns


class Coverage(TypedDict):
    peaks: list[float]
    percent: str
    threshold: str


class HiddenStates(TypedDict):
    values: PackedArray  # [layer, position, hidden]
    scales: list[ColorScale]  # by layer
    similarities: PackedArray


class Projection(TypedDict):
    points: list[list[float]]
    variancePercent: str


class DecoderStates(HiddenStates):
    sourceSimilarities: PackedArray
    projections: list[Projection]  # by layer


class PathScores(TypedDict):
    total: str
    score: str


class Path(PathScores):
    text: str
    fate: Fate
    steps: list[Step]
    alignment: AttentionMaps | None  # None, like `cross`, for a model without attention
    cross: AttentionMaps | None
    decoder: AttentionMaps | None
    maskedPercent: str | None  # of the attention, on the positions that `alignment` masks
    maskNote: NotRequired[str]  # for a decoder-only model: what `alignment` leaves out
    coverage: dict[str, Coverage] | None  # by unit
    unattendedPositions: list[int]  # of the source words that a translation passed over
    repeatedSteps: list[int]
    trueAlignment: list[tuple[int, int]] | None  # (step, source position)
    states: DecoderStates | None  # None, like `cross`, if a standalone file omits the path


class Output(TypedDict):
    node: int
    text: str
    score: str


class Result(TypedDict):
    strategy: str
    isForced: bool
    hasPrefix: bool
    hasUtility: bool  # an output's score is its mean chrF, not its sum of step scores
    captionNote: str  # what the captions of `steps` mean
    lengthPenalty: str | None  # None if it is 0
    outputs: list[Output]
    steps: list[list[Choice]]


class EncoderVector(TypedDict):
    values: PackedArray
    scale: ColorScale
    rows: list[Token]


class TracePayload(TypedDict):
    request: Request
    formula: str
    isScoreTrained: bool
    editNotes: Sequence[str]
    panels: Mapping[str, Sequence[str]]  # the available panels' names, by tab
    panelOptions: Mapping[str, Sequence[str]]  # option names, by panel
    notices: list[str]
    source: list[Token]
    isArticle: bool
    isDecoderOnly: bool
    hasStates: bool
    kindLabels: Mapping[str, str]  # by AttentionKind
    alignmentHeads: Sequence[tuple[int, int]]
    alignmentNote: str
    maskedPositions: Sequence[int]
    attentionScale: ColorScale
    similarityScale: ColorScale
    vector: EncoderVector | None
    encoder: AttentionMaps | None
    states: HiddenStates
    results: list[Result]
    path: Path  # the best output
