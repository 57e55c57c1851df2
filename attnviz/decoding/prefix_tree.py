"""One source's tree of prefixes while it grows."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from attnviz.decoding.forward_pass import ForwardPass
from attnviz.models.model import Model
from attnviz.trace.types import ROOT, Node, Record, Source, Tree


class _PendingRecords(NamedTuple):
    forward_pass: ForwardPass
    rows: slice
    nodes: list[int]


class PrefixTreeBuilder:
    def __init__(self, model: Model, source: Source) -> None:
        self.model, self.source, self.get_piece = model, source, model.get_piece
        self.nodes = [Node(-1, self.get_piece(model.constraints.start), 0.0)]
        self._children: dict[tuple[int, int], int] = {}
        self._records: dict[int, Record] = {}
        self._pending: list[_PendingRecords] = []

    def add_child(self, parent: int, token: int, log_prob: float) -> int:
        """The index of that node, which another strategy may have added already."""
        node = self._children.setdefault((parent, token), len(self.nodes))
        if node == len(self.nodes):
            self.nodes.append(Node(parent, self.get_piece(token), log_prob))
        return node

    def add_pass(self, forward_pass: ForwardPass, rows: slice, nodes: list[int]) -> None:
        """`nodes` were fed to these rows of the pass. Their records are made by `build_tree`."""
        self._pending.append(_PendingRecords(forward_pass, rows, nodes))

    def find_ancestors(self, leaves: Iterable[int]) -> set[int]:
        ancestors = {ROOT}
        for leaf in leaves:
            node = self.nodes[leaf].parent
            while node > ROOT and node not in ancestors:
                ancestors.add(node)
                node = self.nodes[node].parent
        return ancestors

    def build_tree(self, recorded_nodes: Collection[int] | None = None) -> Tree:
        """With a record for each of `recorded_nodes`, or for every node that was fed."""
        self._pending.reverse()
        while self._pending:
            forward_pass, rows, nodes = self._pending.pop()
            indices = [
                index
                for index, node in enumerate(nodes)
                if node not in self._records and (recorded_nodes is None or node in recorded_nodes)
            ]
            if indices:
                source_length = len(self.source.pieces)
                records = forward_pass.make_records(rows, indices, source_length, self.get_piece)
                self._records.update(zip((nodes[i] for i in indices), records, strict=True))
        heads = self.model.config.alignment_heads
        return Tree(self.source, tuple(self.nodes), dict(self._records), heads)
