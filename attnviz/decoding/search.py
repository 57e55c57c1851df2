"""One strategy's search state: the branches that it has tried, and the fate of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from attnviz.decoding.prefix_tree import PrefixTreeBuilder
from attnviz.errors import InputError
from attnviz.limits import Range, check_characters
from attnviz.models.constraints import GenerationConstraints
from attnviz.models.model import Model
from attnviz.trace.pieces import Floats, Piece, join_pieces
from attnviz.trace.types import ROOT, Choice, Draw, Fate

Output = str | Sequence[int]


@dataclass(frozen=True, slots=True)
class Branch:
    node: int = ROOT
    ids: tuple[int, ...] = ()
    total: float = 0.0  # the sum of its step scores
    fate: Fate = "kept"


class LengthConstraints:
    """Where a branch must end, and which tokens it must take."""

    def __init__(self, constraints: GenerationConstraints, max_length: int) -> None:
        self.constraints, self.max_length = constraints, max_length

    def get_fate(self, branch: Branch, token: int) -> Fate:
        """What becomes of `branch` with `token` added, unless it is pruned."""
        last = len(branch.ids) + 1 >= self.max_length
        if token in self.constraints.ends and not (last and token == self.constraints.forced_last):
            return "finished"
        return "cut" if last else "kept"

    def get_forced_token(self, branch: Branch) -> int | None:
        """The token that the model's constraints force next, if any."""
        if len(branch.ids) + 1 >= self.max_length and self.constraints.forced_last is not None:
            return self.constraints.forced_last
        return None if branch.ids else self.constraints.forced_first


class Search(LengthConstraints):
    def __init__(
        self,
        tree_builder: PrefixTreeBuilder,
        max_length: int,
        force: Callable[[Sequence[int]], list[float]],
        records_pruned: bool = True,
    ) -> None:
        super().__init__(tree_builder.model.constraints, max_length)
        self.tree_builder, self.tokenizer = tree_builder, tree_builder.model.target
        self.force = force  # feeds a whole output in one pass, and gives its log-probabilities
        self.records_pruned = records_pruned  # if not, a strategy may omit its pruned candidates
        self.choices: dict[int, Choice] = {}
        # For a strategy that reads states: those of the given tokens, each [position, hidden].
        self.context_states: list[Floats] = []

    def extend(
        self,
        branch: Branch,
        token: int | Piece,
        log_prob: float,
        step_score: float,
        fate: Fate | None = None,
        draw: Draw | None = None,
    ) -> Branch:
        """Add a token. A `Piece` is one that the user gave, labelled as it was typed."""
        piece = token if isinstance(token, Piece) else self.tree_builder.get_piece(int(token))
        if piece.stand_in and not isinstance(token, Piece):
            piece = self.tokenizer.get_piece(piece.id, branch.ids)
        node = self.tree_builder.add_child(branch.node, piece.id, float(log_prob))
        total = branch.total + float(step_score)
        fate = fate or self.get_fate(branch, piece.id)
        given = isinstance(token, Piece) or self.get_forced_token(branch) is not None
        self.choices[node] = Choice(node, piece, float(step_score), total, fate, given, draw)
        return Branch(node, (*branch.ids, piece.id), total, fate)

    def update_choice(self, branch: Branch, **changes: Any) -> None:
        """Replace fields of the choice of the last token of `branch`."""
        self.choices[branch.node] = replace(self.choices[branch.node], **changes)

    def get_text(self, branch: Branch) -> str:
        node, pieces = branch.node, []
        while node != ROOT:
            pieces.append(self.choices[node].piece)
            node = self.tree_builder.nodes[node].parent
        return join_pieces(pieces[::-1])

    def encode_output(self, name: str, output: Output, add_end: bool) -> Sequence[Piece]:
        """A given output, as text or as ids, checked against the vocabulary and `max_length`."""
        if isinstance(output, str):
            pieces = encode_target(self.tree_builder.model, check_characters(name, output), add_end)
            if add_end and all(piece.special or not piece.text for piece in pieces):
                raise InputError(f"The {name} is blank. Type the output to feed the model.")
        else:
            ids = Range(0, len(self.tokenizer) - 1, whole=True)
            checked = [int(ids.check("A token id", id_)) for id_ in output]
            pieces = tuple(
                self.tokenizer.get_piece(i, checked[max(0, n - 3) : n])
                for n, i in enumerate(checked)
            )
        if len(pieces) > self.max_length:
            raise InputError(
                f"The {name} has {len(pieces):,} tokens and max_length is {self.max_length}. "
                "Shorten it or raise max_length."
            )
        return pieces


def encode_target(model: Model, text: str, add_end: bool) -> tuple[Piece, ...]:
    """The pieces that the decoder would write for `text`."""
    pieces, constraints = model.target.encode(text), model.constraints
    # A tokenizer may add the start token, which is fed anyway, and may add the end token.
    if pieces and pieces[0].special and pieces[0].id == constraints.start:
        pieces = pieces[1:]
    if pieces and pieces[-1].special and pieces[-1].id in constraints.ends:
        pieces = pieces[:-1]
    return (*pieces, *map(model.get_piece, constraints.ends[:1] if add_end else ()))
