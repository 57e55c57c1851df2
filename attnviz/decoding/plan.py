"""Check what was asked for, and fill in the model's defaults, before any work is done."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, count

from attnviz.decoding.edits import (
    DropHeads,
    Edit,
    EditScope,
    Focus,
    get_hidden_positions,
    get_window_size,
)
from attnviz.decoding.specs import format_spec, parse_edit, parse_strategy
from attnviz.decoding.strategy import Chooser, Strategy
from attnviz.errors import InputError
from attnviz.limits import MAX_EDITS, MAX_ROWS, MAX_STRATEGIES, Range, check_characters
from attnviz.models.config import DecoderOnlyInfo
from attnviz.models.model import Model
from attnviz.models.prefixes import add_languages
from attnviz.models.tokenizer import SentencePieceTokenizer
from attnviz.text.normalization import clean_text
from attnviz.trace.pieces import Piece
from attnviz.trace.sentences import find_paragraph_starts
from attnviz.trace.types import Request, Source

Edits = Iterable[Edit | str] | Edit | str


@dataclass(frozen=True)
class DecodingPlan:
    model: Model
    text: str
    source: Source
    strategies: tuple[Strategy, ...]
    score: str
    edits: tuple[Edit, ...]
    max_length: int

    @classmethod
    def of(
        cls,
        model: Model,
        text: str,
        strategies: Sequence[Strategy | str],
        score: str | None,
        edits: Edits,
        max_length: int | None,
        languages: tuple[str | None, str | None] = (None, None),
    ) -> "DecodingPlan":
        if not isinstance(model, Model):
            raise InputError("The first argument must be a model from attnviz.load(name).")
        text = add_languages(model, text, *languages)
        limit = Range(1, model.config.length_limit, whole=True)
        max_length = model.config.max_length if max_length is None else max_length
        max_length = int(limit.check("max_length", max_length))
        chosen = _validate_strategies(strategies or (_get_default_strategy(model, max_length),))
        source, score = read_source(model, text), model.choose_score(score)
        # The last token is fed only for a strategy that reads its state.
        extra_count = any(strategy.reads_states for strategy in chosen) - 1
        _check_position_count(model, len(source.pieces), max_length, extra_count)
        model = model.specialize(text, source.ids)
        changes = _validate_edits(edits, EditScope(model, source, score, max_length))
        return cls(model, text, source, chosen, score, changes, max_length)

    @classmethod
    def from_request(cls, model: Model, request: Request) -> "DecodingPlan":
        return cls.of(
            model,
            request.text,
            request.strategies,
            request.score,
            request.edits,
            request.max_length,
        )

    @property
    def batch_key(self) -> Hashable:
        """Plans with equal keys can share a batch."""
        return id(self.model.backend), self.score, get_window_size(self.edits)

    @property
    def row_count(self) -> int:
        """The most prefixes that are live at once."""
        return sum(strategy.rows for strategy in self.strategies)

    @property
    def max_trace_bytes(self) -> int:
        """About how much the trace would hold if every branch ran to `max_length`."""
        layers, heads = self.model.architecture.count_heads("cross")
        record = 10_000 + 4 * layers * heads * (len(self.source.pieces) + self.max_length // 2 + 64)
        token_count = len(self.source.pieces) + self.max_length
        cache = 2 * self.model.architecture.copied_bytes_per_token * token_count  # old and new
        return (record * self.max_length + cache) * self.row_count

    @property
    def request(self) -> Request:
        """Requests that mean the same come out the same."""
        specs, edits = (tuple(map(format_spec, each)) for each in (self.strategies, self.edits))
        return Request(
            self.model.name, self.text, specs, self.score or None, self.max_length, edits
        )


def validate_texts(name: str, texts: Iterable[str]) -> list[str]:
    """A list, a tuple, a Series or a generator. One string would be read as its characters."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"{name} must be a list of strings, not {type(texts).__name__}.")
    if getattr(texts, "ndim", 1) != 1:
        raise InputError(f"{name} must be a list of strings, not a table. Pass one column.")
    return list(texts)


def check_sources(model: Model, texts: Iterable[tuple[str, str]]) -> None:
    """Reports the first invalid one of the (label, text) pairs, before any is decoded."""
    for label, text in texts:
        try:
            read_source(model, text)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None


def check_source_list(model: Model, name: str, texts: Sequence[str]) -> None:
    check_sources(model, ((f"{name}[{index}]", text) for index, text in enumerate(texts)))


def read_source(model: Model, text: str) -> Source:
    pieces = model.select_languages(check_characters("source text", text)).source.encode(text)
    prefix, rest = model.split_prefix(text)
    if not clean_text(rest) or all(piece.special for piece in pieces):
        raise InputError("The source text is blank. Type something to decode.")
    if len(pieces) > model.config.max_source:
        raise InputError(
            f"The source text has {len(pieces):,} tokens and {model.name} reads at most "
            f"{model.config.max_source:,}. Shorten it, or decode it in parts."
        )
    if model.capabilities.decoder_only:
        return _read_prompt(pieces)
    if model.languages:  # its prefix became a language token
        prefix, text = "", rest
    lines = text.strip().splitlines()
    if isinstance(model.source, SentencePieceTokenizer):
        lines = list(map(model.source.clean, lines))
    paragraph_starts = find_paragraph_starts(lines, pieces) if len(lines) > 1 else ()
    if not model.config.set_aside:
        return Source(pieces, (), paragraph_starts)
    ends = accumulate(len(piece.text) for piece in pieces)
    in_prefix = [bool(prefix) and end <= len("".join(prefix.split())) for end in ends]
    set_aside = tuple(i for i, p in enumerate(pieces) if p.special or in_prefix[i])
    return Source(pieces, set_aside, paragraph_starts)


def _read_prompt(pieces: tuple[Piece, ...]) -> Source:
    """Any first token absorbs attention, so it is masked unless it is the only one."""
    is_masked = [piece.special for piece in pieces]
    is_masked[0] |= not all(is_masked[1:])
    paragraph_starts = (index for index, p in enumerate(pieces[:-1], start=1) if p.line_breaks)
    return Source(pieces, tuple(compress(count(), is_masked)), tuple(paragraph_starts))


def _check_position_count(
    model: Model, source_length: int, max_length: int, extra_count: int
) -> None:
    limit = model.config.position_count if isinstance(model.config, DecoderOnlyInfo) else None
    if limit and source_length + max_length + extra_count > limit:
        raise InputError(
            f"The prompt has {source_length:,} tokens and max_length is {max_length}, but "
            f"{model.name} has {limit:,} positions for both. Shorten the prompt, or lower "
            f"max_length to {limit - source_length - extra_count}."
        )


def _validate_strategies(given: Sequence[Strategy | str]) -> tuple[Strategy, ...]:
    if len(given) > MAX_STRATEGIES:
        raise InputError(f"{len(given)} strategies were given and the limit is {MAX_STRATEGIES}.")
    strategies = [parse_strategy(each) if isinstance(each, str) else each for each in given]
    for strategy in strategies:
        if not isinstance(strategy, Strategy):
            raise InputError(f"{strategy!r} is not a strategy. Pass one such as Beam(width=4).")
    rows = sum(strategy.rows for strategy in strategies)
    if rows > MAX_ROWS:
        raise InputError(f"The beams and samples add up to {rows} and the limit is {MAX_ROWS}.")
    return tuple(strategies)


def _get_default_strategy(model: Model, max_length: int) -> Strategy:
    """The caller's `max_length` wins over the `min_length` that the model would like."""
    strategy = parse_strategy(model.config.strategy)
    if isinstance(strategy, Chooser):
        return replace(strategy, min_length=min(strategy.min_length, max_length))
    return strategy


def _validate_edits(given: Edits, scope: EditScope) -> tuple[Edit, ...]:
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if len(listed) > MAX_EDITS:
        raise InputError(f"{len(listed)} edits were given and the limit is {MAX_EDITS}.")
    edits = tuple(parse_edit(each) if isinstance(each, str) else each for each in listed)
    for edit in edits:
        if not isinstance(edit, Edit):
            raise InputError(f"{edit!r} is not an edit. Pass one such as HideSource([0]).")
        if not scope.score and scope.model.capabilities.cross_attention:
            raise InputError(
                f"{scope.model.name} computes its own attention, so it can't be edited."
            )
        if not scope.score:
            raise InputError(f"{scope.model.name} has no attention, so there is none to edit.")
    edits = tuple(edit.resolve_words(scope.source) for edit in edits)
    for edit in edits:
        edit.check(scope)
    if scope.model.capabilities.decoder_only:  # its "decoder" heads are its "cross" heads
        edits = tuple(
            DropHeads(e.heads) if isinstance(e, DropHeads) and e.kind == "decoder" else e
            for e in edits
        )
    hidden = get_hidden_positions(edits)
    if len(hidden) == len(scope.source.pieces):
        raise InputError("That would hide every source token. Leave at least one.")
    if any(isinstance(edit, Focus) and edit.position in hidden for edit in edits):
        raise InputError("A token can't be both hidden and focused on. Remove one of those edits.")
    return edits
