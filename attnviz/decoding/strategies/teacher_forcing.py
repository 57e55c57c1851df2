"""Teacher forcing."""

from dataclasses import dataclass

from attnviz.decoding.search import Branch, Output, Search
from attnviz.decoding.strategy import Steps, Strategy, validate_output
from attnviz.errors import InputError


@dataclass(frozen=True)
class Forced(Strategy):
    """Feed the model a given output: a text, which gains the end token, or ids, taken exactly."""

    title = "Teacher forcing"

    output: Output

    def __post_init__(self) -> None:
        object.__setattr__(self, "output", validate_output("forced output", self.output))

    def steps(self, search: Search) -> Steps:
        pieces = search.encode_output("forced output", self.output, add_end=True)
        if not pieces:
            raise InputError("The forced output is blank. Give at least one token id.")
        yield from ()  # the whole output is known, so one pass replaces the steps
        log_probs = search.force([piece.id for piece in pieces])
        branch = Branch()
        for piece, log_prob in zip(pieces[:-1], log_probs, strict=False):
            branch = search.extend(branch, piece, log_prob, log_prob, "kept")
        ends = pieces[-1].id in search.constraints.ends
        last = log_probs[-1]
        return [search.extend(branch, pieces[-1], last, last, "finished" if ends else "cut")]
