"""Decode from an alternative token. The previous output remains as a separate strategy."""

from dataclasses import replace

from attnviz.decoding.specs import format_spec, parse_strategy
from attnviz.decoding.strategies.greedy import Greedy
from attnviz.decoding.strategy import Chooser
from attnviz.errors import InputError
from attnviz.limits import MAX_STRATEGIES, check_characters
from attnviz.models.prefixes import space_continuation
from attnviz.plotting.block_types import PanelReply
from attnviz.server.panels.context import PanelContext


def handle_branch(context: PanelContext) -> PanelReply:
    """The event holds a candidate's id, or a typed word."""
    new_ids = (
        [context.event.value]
        if isinstance(context.event.value, int)
        else _encode_typed_word(context, str(context.event.value))
    )
    strategies = [parse_strategy(spec) for spec in context.request.strategies]
    candidates = (strategies[context.selection.result], *strategies, Greedy())
    chooser = next(each for each in candidates if isinstance(each, Chooser))
    spec = format_spec(replace(chooser, prefix=(*context.path.ids[: context.step], *new_ids)))
    others = [each for each in context.latest_request.strategies if each != spec]
    if len(others) >= MAX_STRATEGIES:
        raise InputError(
            f"The tree already has {MAX_STRATEGIES} branches and strategies, which is the limit. "
            "Remove one in Compare, or press Decode to start afresh."
        )
    return context.redirect_request({"step": context.step}, strategies=(spec, *others))


def _encode_typed_word(context: PanelContext, word: str) -> list[int]:
    model, word = context.model, check_characters("word", word)
    if model.capabilities.decoder_only:  # its tokenizer adds no space of its own
        word = word.strip()
        if not context.step:
            word = space_continuation(model, context.request.text, word)
        elif word[:1].isalnum() and not context.path.pieces[context.step - 1].line_breaks:
            word = f" {word}"
    pieces = [piece for piece in model.target.encode(word) if not piece.special]
    if not any(piece.text for piece in pieces):
        raise InputError("Type a word to go on from.")
    if unknown := [piece.text for piece in pieces if piece.unknown]:
        raise InputError(
            f"{context.model.name} has no token for {unknown[0][:40]!r}. Try another word."
        )
    if context.step and not pieces[0].text and word.strip()[0] in ".,;:!?)":
        pieces = pieces[1:]  # closing punctuation takes no space before it
    return [piece.id for piece in pieces]
