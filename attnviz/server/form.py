"""The page's controls as values, and how they map to requests."""

import re
from dataclasses import dataclass, replace

from pydantic import BaseModel

from attnviz.decoding.specs import QUOTED, filter_edits_for_score, format_spec, get_given_output
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.limits import Range
from attnviz.models.config import ModelInfo
from attnviz.models.model import Model
from attnviz.models.multilingual import split_language_prefix
from attnviz.models.prefixes import add_prefix, choose_default_prefix, space_continuation
from attnviz.trace.types import Request

STRATEGY_SEPARATOR = " + "  # between strategies in the strategy box


def split_strategies(text: str) -> list[str]:
    specs = re.findall(rf"(?:{QUOTED}|\+(?=\d)|[^+])+", text)
    return [spec.strip() for spec in specs if spec.strip()]


@dataclass(frozen=True)
class TextFields:
    model: str = ""
    prefix: str = ""
    text: str = ""
    strategy: str = ""
    score: str = ""
    forced: str = ""


class ControlValues(BaseModel, TextFields):
    """The value of each Gradio control. In a request, only the changed ones are set."""

    max_length: float | None = None
    hold: bool = False
    source_language: str = ""
    target_language: str = ""


CONTROL_NAMES = tuple(ControlValues.model_fields)


@dataclass(frozen=True)
class Form(TextFields):
    max_length: float | str | None = None
    held: tuple[int, ...] = ()  # the ids of an output to keep while the score changes
    branches: tuple[str, ...] = ()  # strategies whose prefix ends in a token that the user selected
    edits: tuple[str, ...] = ()

    @property
    def hold(self) -> bool:
        return bool(self.held)

    @property
    def source_language(self) -> str:
        return (split_language_prefix(self.prefix)[0] or ("", ""))[0]

    @property
    def target_language(self) -> str:
        return (split_language_prefix(self.prefix)[0] or ("", ""))[1]

    def get_control_values(self) -> ControlValues:
        values = {name: getattr(self, name) for name in CONTROL_NAMES}
        if self.source_language:  # the language pickers show this prefix
            values["prefix"] = ""
        if isinstance(self.max_length, str):  # an invalid value from a link
            values["max_length"] = None
        return ControlValues.model_validate(values)

    def get_source(self, model: Model) -> str:
        is_known = self.prefix in model.config.prefixes or bool(
            model.languages and self.source_language
        )
        return add_prefix(model, self.prefix * is_known, self.text)

    def to_request(self, model: Model) -> Request:
        """Branches and any forced output precede the strategies of the `strategy` field."""
        forced_output = self.held or space_continuation(model, self.text, self.forced.strip())
        strategies = [
            *self.branches,
            *([format_spec(Forced(forced_output))] if forced_output else []),
        ]
        strategies += split_strategies(self.strategy)
        max_length = model.config.max_length if self.max_length is None else self.max_length
        max_length = int(
            Range(1, model.config.length_limit, whole=True).check("max_length", max_length)
        )
        source, score = self.get_source(model), self.score or None
        return Request(self.model, source, tuple(strategies), score, max_length, self.edits)

    def with_example(self, example: str, model: Model) -> Form:
        prefix, text = model.split_prefix(example)
        return replace(self, prefix=prefix, text=text)

    def with_model(self, old: ModelInfo | None, new: Model) -> Form:
        """Keep the user's values, and replace the defaults of `old` with those of `new`."""
        info, prefix = new.config, choose_default_prefix(new, self.text)
        form = replace(self, score=new.choose_score(None), prefix=prefix)
        if not self.strategy or (old and self.strategy == old.strategy):
            form = replace(form, strategy=info.strategy)
        was_example = old and self.prefix + self.text in old.examples
        if (was_example or not self.text) and info.examples and self.text not in info.examples:
            form = form.with_example(info.examples[0], new)
        return form

    def without_given_tokens(self, model: Model) -> Form:
        """With no held or forced output, branch or prefix."""
        specs = [s for s in split_strategies(self.strategy) if get_given_output(s) is None]
        strategy = STRATEGY_SEPARATOR.join(specs) or model.config.strategy
        return replace(self, strategy=strategy, forced="", held=(), branches=())


def apply_defaults(form: Form, model: Model) -> Form:
    """Fill the fields that a link omits with the defaults of `model`."""
    prefix, text = model.split_prefix(form.text or next(iter(model.config.examples), ""))
    if model.languages:
        prefix = prefix or model.config.prefixes[0]
    strategy, score = form.strategy or model.config.strategy, form.score or model.choose_score(None)
    return replace(form, prefix=prefix, text=text, strategy=strategy, score=score)


def drop_stale_fields(form: Form, base: Form, base_model: Model, model: Model) -> Form:
    """`form` is `base` with the user's changes. Drop the fields that are valid only for `base`.

    Edits and given tokens belong to one model and one source. A forced text that the user has just
    typed stays, and so does any forced text when only the translator changes.
    """
    if form.text != base.text and form.prefix == base.prefix == choose_default_prefix(
        model, base.text
    ):
        form = replace(form, prefix=choose_default_prefix(model, form.text))
    if form.forced != base.forced:
        form = replace(form, held=())
    is_same_source = form.get_source(model) == base.get_source(base_model)
    if is_same_source and form.model == base.model:
        return replace(form, edits=filter_edits_for_score(form.score, form.edits))
    languages = model.config.language_pair
    is_same_task = is_same_source and languages and languages == base_model.config.language_pair
    cleared = form.without_given_tokens(model)
    return replace(
        cleared,
        edits=(),
        forced=form.forced if is_same_task or form.forced != base.forced else "",
        strategy=cleared.strategy if form.strategy == base.strategy else form.strategy,
    )
