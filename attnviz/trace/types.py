"""The result of a decode: a tree of prefixes, and each strategy's paths through it.

Plain data in NumPy. Row `t` of every attention matrix is the attention that produced token `t`.
"""

__lazy_modules__ = ["pandas", "attnviz.trace.frames"]  # slow to import; decoding needs neither

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from attnviz.errors import InputError
from attnviz.trace.frames import number_repeats, to_long_frame
from attnviz.trace.pieces import Floats, Piece, Word, group_words, join_pieces, pool_by_word
from attnviz.trace.sentences import group_sentences

ROOT = 0  # the node of the empty prefix
Fate = Literal["kept", "pruned", "finished", "cut"]  # "cut": stopped before the end token


@dataclass(frozen=True)
class Request:
    """All that determines a trace."""

    model: str
    text: str
    strategies: tuple[str, ...] = ()
    score: str | None = None
    max_length: int | None = None
    edits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Capabilities:
    """What a model computes, and so what its traces hold and which views apply."""

    cross_attention: bool  # without it, a trace has `vector`
    self_attention: bool = False  # layers of heads, and a logit lens
    gates: bool = False
    positions: bool = False  # its positional encoding can be read
    # The source is a prompt, and one softmax covers the "cross" and "decoder" columns of a row.
    decoder_only: bool = False
    states: bool = True
    gradients: bool = True  # they reach what `Hooks.on_embeddings` returns


class _Tokens:
    pieces: tuple[Piece, ...]

    @property
    def tokens(self) -> list[str]:
        return [piece.label for piece in self.pieces]

    @property
    def ids(self) -> list[int]:
        return [piece.id for piece in self.pieces]


@dataclass(frozen=True)
class Source(_Tokens):
    pieces: tuple[Piece, ...]
    set_aside: tuple[int, ...] = ()  # positions that the default alignment leaves at zero
    paragraph_starts: tuple[int, ...] = ()  # positions that follow a line break in the text

    @cached_property
    def sentences(self) -> tuple[Word, ...]:
        return tuple(group_sentences(self.pieces, self.set_aside, self.paragraph_starts))


@dataclass(frozen=True)
class Node:
    """A prefix: its parent's, and one more token."""

    parent: int
    piece: Piece
    log_prob: float


@dataclass(frozen=True, eq=False)
class Record:
    """The activations and top candidates of one decoder step, for one prefix."""

    cross: Floats | None  # [layer, head, source]
    decoder: Floats | None  # [layer, head, tokens fed], the start token first
    copy_gate: float | None  # the probability mass of the copy distribution
    states: Floats  # [layer, hidden]
    candidates: tuple[Piece, ...]  # the most probable first
    log_probs: Floats  # [candidate]


def _get_cross_attention(record: Record) -> Floats:
    if record.cross is None:
        raise InputError("This model has no attention. Its decoder sees only trace.vector.")
    return record.cross


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    source: Source
    nodes: tuple[Node, ...]
    records: Mapping[int, Record]  # by node; every node with a child has one
    alignment_heads: tuple[tuple[int, int], ...]

    def average_heads(self, records: Sequence[Record]) -> Floats:
        """Of the model's alignment heads, [target, source]."""
        layers, heads = map(np.array, zip(*self.alignment_heads, strict=True))
        return np.stack([_get_cross_attention(record)[layers, heads] for record in records]).mean(
            axis=1
        )

    def alignment(self, records: Sequence[Record]) -> Floats:
        """`average_heads`, with the `set_aside` columns zeroed and the rows renormalized."""
        weights = self.average_heads(records)
        weights[:, list(self.source.set_aside)] = 0
        return _normalize_rows(weights)


@dataclass(frozen=True)
class Draw:
    """How a sampled token was drawn."""

    chance: float  # after temperature and filters
    kept: int  # tokens that the filters left
    floor: float  # the lowest step score among those
    ceiling: float | None = None  # the highest; typical sampling can cut off the best token


@dataclass(frozen=True)
class Choice:
    """One strategy's score and status for one node."""

    node: int
    piece: Piece
    step_score: float
    total: float  # the sum of step scores from the root
    fate: Fate
    given: bool = False  # by the user or the model's rules, so not chosen
    draw: Draw | None = None
    groups: tuple[int, ...] = ()  # of a diverse beam, those that did not prune it
    bank: int | None = None  # in a constrained beam, the number of phrase tokens that it lacks
    similarity: float | None = None  # in contrastive search, its greatest to an earlier state
    utility: float | None = None  # at the end of an MBR sample, its mean chrF against the others

    def compute_score(self, length: int, length_penalty: float) -> float:
        """What ranks the output of `length` tokens that ends here."""
        if self.utility is not None:
            return self.utility
        return apply_length_penalty(self.total, length, length_penalty)


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis(_Tokens):
    """A path from the root. Its arrays are gathered along that path, never from another beam."""

    tree: Tree
    choices: tuple[Choice, ...]
    pieces: tuple[Piece, ...]
    length_penalty: float

    @property
    def text(self) -> str:
        return join_pieces(self.pieces)

    @property
    def finished(self) -> bool:
        return self.choices[-1].fate == "finished"

    @property
    def log_probs(self) -> Floats:
        return np.array([self.tree.nodes[c.node].log_prob for c in self.choices], np.float32)

    @property
    def step_scores(self) -> Floats:
        return np.array([choice.step_score for choice in self.choices], np.float32)

    @property
    def score(self) -> float:
        return self.choices[-1].compute_score(len(self.choices), self.length_penalty)

    @property
    def records(self) -> list[Record]:
        """For each token, the record of the prefix before it."""
        return [self.tree.records[self.tree.nodes[c.node].parent] for c in self.choices]

    @property
    def decoder_states(self) -> Floats:
        return np.stack([record.states for record in self.records], axis=1)

    @property
    def copied(self) -> Floats | None:
        """With a copy gate, the share of each token's probability that came from copying it."""
        if self.records[0].copy_gate is None:
            return None
        gates = np.array([record.copy_gate for record in self.records], np.float32)
        matches = np.equal.outer(self.ids, self.tree.source.ids)
        fractions = gates * (self.attention()[0, 0] * matches).sum(axis=1) / np.exp(self.log_probs)
        return fractions.clip(0, 1)

    def attention(self, kind: str = "cross") -> Floats:
        """[layer, head, target, source]. For "decoder", column 0 is the start token, or in a
        decoder-only model the first output token."""
        records = self.records
        cross = list(map(_get_cross_attention, records))  # raises for a model without attention
        if kind == "cross":
            return np.stack(cross, axis=2)
        if kind != "decoder":
            raise InputError(
                f"Unknown kind {kind!r}. Choose cross or decoder, or read trace.encoder_attention."
            )
        if records[0].decoder is None:
            raise InputError("This model records no decoder self-attention. Choose cross.")
        weights = np.zeros((*records[0].decoder.shape[:2], len(records), len(records)), np.float32)
        for step, record in enumerate(records):
            weights[:, :, step, : step + 1] = record.decoder
        return weights

    def join_attention(self) -> Floats:
        """A decoder-only model's whole rows: the prompt, then the output tokens that were fed."""
        return np.concatenate([self.attention(), self.attention("decoder")[..., :-1]], axis=-1)

    def alignment_weights(self) -> Floats:
        return self.tree.alignment(self.records)

    def to_frame(self, kind: str = "cross") -> pd.DataFrame:
        """`attention(kind)` in long form, with positions and tokens as columns."""
        inputs = [self.tree.nodes[ROOT].piece.label, *self.tokens[:-1]]
        sources = inputs if kind == "decoder" else self.tree.source.tokens
        return to_long_frame(self.attention(kind), self.tokens, sources)

    def alignment(self, words: bool = False, unique: bool = False) -> pd.DataFrame:
        """The model's default alignment. By word, special tokens are left out and rows rescaled.

        `unique` numbers repeated labels, which plotting libraries would merge or reject.
        """
        if unique:
            frame = self.alignment(words)
            index, labels = map(number_repeats, frame.axes)
            return pd.DataFrame(frame.to_numpy(), index, labels)
        weights = self.alignment_weights()
        if not words:
            return pd.DataFrame(weights, index=self.tokens, columns=self.tree.source.tokens)
        rows, columns = group_words(self.pieces), group_words(self.tree.source.pieces)
        frame = pd.DataFrame(
            pool_by_word(weights, rows, columns), [w.text for w in rows], [w.text for w in columns]
        )
        is_visible = [[bool(w.text) and not w.special for w in side] for side in (rows, columns)]
        frame = frame.iloc[np.flatnonzero(is_visible[0]), np.flatnonzero(is_visible[1])]
        return pd.DataFrame(_normalize_rows(frame.to_numpy()), frame.index, frame.columns)

    def __repr__(self) -> str:
        return f"<Hypothesis {self.text!r}, score {self.score:.3f}>"


def _normalize_rows(weights: Floats) -> Floats:
    """Rows that sum to 1. One with no weight left stays at zero."""
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)


def apply_length_penalty(total: float, length: int, length_penalty: float) -> float:
    """The score that ranks outputs. Totals are negative: a larger penalty favours length."""
    return float(total / length**length_penalty)


@dataclass(frozen=True, eq=False)
class Result:
    """One strategy's choices and hypotheses."""

    strategy: str  # as text
    name: str = field(repr=False)  # of the strategy, such as "beam"
    settings: Mapping[str, object] = field(repr=False)  # those that `strategy` lists
    tree: Tree = field(repr=False)
    choices: Mapping[int, Choice] = field(repr=False)  # by node, step by step
    leaves: tuple[int, ...] = field(repr=False)  # the last node of each hypothesis, best first
    length_penalty: float = field(repr=False)

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return [self.path(leaf) for leaf in self.leaves]

    @property
    def best(self) -> Hypothesis:
        return self.path(self.leaves[0])

    @property
    def outputs(self) -> list[Hypothesis]:
        """Every sample of a strategy that samples and selects none, or else the best hypothesis."""
        is_sampled = any(choice.draw for choice in self.choices.values())
        is_selected = self.choices[self.leaves[0]].utility is not None
        return self.hypotheses if is_sampled and not is_selected else [self.best]

    @property
    def steps(self) -> list[list[Choice]]:
        """For each step, every candidate that the strategy scored."""
        depths = {ROOT: 0}
        steps: dict[int, list[Choice]] = {}
        for node, choice in self.choices.items():
            depths[node] = depths[self.tree.nodes[node].parent] + 1
            steps.setdefault(depths[node], []).append(choice)
        return list(steps.values())

    def path(self, node: int) -> Hypothesis:
        """The path to any node that the strategy scored, pruned or not."""
        if node not in self.choices:
            raise InputError(f"{self.strategy} did not reach node {node}.")
        choices = []
        while node != ROOT:
            choices.append(self.choices[node])
            node = self.tree.nodes[node].parent
        choices.reverse()
        pieces = tuple(choice.piece for choice in choices)
        return Hypothesis(self.tree, tuple(choices), pieces, self.length_penalty)


@dataclass(frozen=True, eq=False)
class Trace:
    request: Request
    capabilities: Capabilities = field(repr=False)
    formula: str = field(repr=False)
    score_trained: bool = field(repr=False)
    alignment_note: str = field(repr=False)  # how the default heads were chosen
    edit_notes: tuple[str, ...] = field(repr=False)  # each of the request's edits, in words
    task: str | None = field(repr=False)  # a key of `tasks.TASKS`, if the target is computable
    tree: Tree = field(repr=False)
    encoder_attention: Floats | None = field(repr=False)  # [layer, head, source, source]
    encoder_states: Floats = field(repr=False)  # [layer, source, hidden]
    # With no attention, all that the decoder gets: each layer's last h, and an LSTM's c after it.
    vector: Floats | None = field(repr=False)  # [part, hidden]
    results: tuple[Result, ...] = field(repr=False)
    fingerprint: str = field(default="", repr=False)  # of the model's weights, if it has one
    is_translation: bool = field(default=False, repr=False)  # so the output should cover the source

    @property
    def source(self) -> Source:
        return self.tree.source

    @property
    def best(self) -> Hypothesis:
        return self.results[0].best

    def attention(self, kind: str = "cross", hypothesis: Hypothesis | None = None) -> Floats:
        """Any of the three kinds, for `hypothesis` or the best output."""
        if kind != "encoder":
            return (hypothesis or self.best).attention(kind)
        if self.encoder_attention is None:
            raise InputError("This model records no encoder self-attention. Choose cross.")
        return self.encoder_attention

    def save(self, path: str | Path, **options: Any) -> None:
        """As its suffix says: .html, .svg, .png, .pdf, .csv, .json or .npz.

        `options` are those of `plot_attention`, and an image's `width`, `height`, `title` and
        `caption`.
        """
        from attnviz.plotting.export import save_trace

        save_trace(self, Path(path), **options)

    def _repr_html_(self) -> str:
        from attnviz.plotting.standalone_html import render_notebook_frame, to_html

        return render_notebook_frame(to_html(self).decode())

    @property
    def nbytes(self) -> int:
        """The approximate memory use: the arrays, plus an estimate for each object."""
        arrays = [self.encoder_attention, self.encoder_states]
        for record in self.tree.records.values():
            arrays += [record.cross, record.decoder, record.states]
        objects = 1000 * len(self.tree.records) + 500 * len(self.tree.nodes)
        return objects + sum(array.nbytes for array in arrays if array is not None)
