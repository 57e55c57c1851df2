"""The captions of the search tree's nodes, in each strategy's own terms."""

from attnviz.trace.types import Choice
from attnviz.utils.formatting import format_number

_SUM_NOTE = "Under each token is the sum of step scores so far"
_CAPTION_NOTES = {
    "diverse_beam": f"{_SUM_NOTE}, and after g the groups that kept it. A group ranks by that sum "
    "less a penalty for the tokens that earlier groups took at this step.",
    "constrained_beam": f"{_SUM_NOTE}, and how many phrase tokens it lacks. Prefixes that lack the "
    "same number form a bank, and the banks share the beam.",
    "contrastive": "Under each token is its step score, (1 − α) × probability − α × cos, and cos: "
    "the greatest similarity of its hidden state to an earlier one.",
    "mbr": f"{_SUM_NOTE}. After → is a sample's mean chrF against the others, which ranks it.",
}


def describe_captions(strategy_name: str) -> str:
    return _CAPTION_NOTES.get(strategy_name, f"{_SUM_NOTE}.")


def format_caption(strategy_name: str, choice: Choice, score: float) -> str:
    """`score` is that of the output that would end at `choice`."""
    total, is_terminal = format_number(choice.total), choice.fate in ("finished", "cut")
    if choice.given and not choice.step_score and not is_terminal:
        return "given"
    if strategy_name == "contrastive":
        cosine = "" if choice.similarity is None else f"; cos {format_number(choice.similarity)}"
        return format_number(choice.step_score) + cosine
    if is_terminal:
        return total if score == choice.total else f"{total} → {format_number(score)}"
    if choice.groups:
        return f"{total}; g{','.join(str(group + 1) for group in choice.groups)}"
    return f"{total}; lacks {choice.bank}" if choice.bank else total
