"""Labelled controls that add, edit and remove strategies."""

from dataclasses import Field, fields, replace
from typing import Any

from attnviz.decoding.phrases import format_phrases, parse_phrases
from attnviz.decoding.specs import STRATEGIES, format_spec, get_name, parse_strategy
from attnviz.decoding.strategies.constrained_beam import ConstrainedBeam
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.evaluation.metrics import split_words
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Control, EventReply
from attnviz.server.panels.context import PanelContext, parse_number
from attnviz.server.strategy_settings import SIX_STRATEGIES

MORE_OPTION = "more"  # shows the settings that most strategies share
EARLY_STOPPING = {
    "Stop when no prefix scores better": False,
    "Stop at enough outputs": True,
    "Stop when no prefix can win": "never",
}


def handle_builder_event(context: PanelContext) -> EventReply:
    specs, selected = list(context.latest_request.strategies), context.selection.result
    name, value = context.event.name, str(context.event.value or "")
    if name == "six":
        return context.redirect_request(strategies=SIX_STRATEGIES)
    if name == "add":
        added = format_spec(_create_strategy(context, value))
        return context.redirect_request({"result": len(specs)}, strategies=(*specs, added))
    if len(specs) != len(context.request.strategies):  # an earlier click has added or removed one
        if (spec := context.request.strategies[selected]) not in specs:
            return {"action": {}}
        selected = specs.index(spec)
    if name == "remove":
        return context.redirect_request(strategies=(*specs[:selected], *specs[selected + 1 :]))
    strategy = parse_strategy(specs[selected])
    if name == "type":
        strategy = _create_strategy(context, value)
    elif setting := next((each for each in fields(strategy) if each.name == name), None):
        strategy = replace(strategy, **{name: _parse_setting(setting, value)})
    specs[selected] = format_spec(strategy)
    return context.redirect_request({"result": selected}, strategies=tuple(specs))


def _create_strategy(context: PanelContext, name: str) -> Strategy:
    """With default settings. Any required text comes from the selected output."""
    if STRATEGIES.get(name) is Forced:
        return Forced(context.path.text)
    if STRATEGIES.get(name) is not ConstrainedBeam:
        return parse_strategy(name)
    if not (words := split_words(context.path.text)):
        raise InputError("The selected output has no word to require. Select another output.")
    return ConstrainedBeam([max(words, key=len)])


def _parse_setting(setting: Field[Any], text: str) -> object:
    if "range" in setting.metadata:
        allowed = setting.metadata["range"]
        return parse_number(_get_label(setting), text, allowed) if text else setting.default
    if setting.name == "phrases":
        return parse_phrases(text)
    if setting.name == "early_stopping":
        return EARLY_STOPPING.get(text, text)
    return text if text or setting.default is not None else None


def _get_label(setting: Field[Any]) -> str:
    return setting.metadata.get("label") or setting.name.replace("_", " ").capitalize()


def make_type_picker(label: str, event: str, selected: str = "") -> Control:
    options = [
        (kind.title or name, blocks.make_event(event, name), name == selected)
        for name, kind in STRATEGIES.items()
    ]
    prompt: Any = [] if selected else [(f"{label}…", {}, True)]
    return blocks.make_choice(label, [*prompt, *options], dropdown=True)


def make_setting_controls(context: PanelContext) -> list[Control | None]:
    """For the selected strategy."""
    index, shows_more = context.selection.result, bool(context.options.get(MORE_OPTION))
    strategy = parse_strategy(context.request.strategies[index])
    shared = [each for each in fields(strategy) if each.kw_only or each.name == "early_stopping"]
    own = [each for each in fields(strategy) if each not in shared]
    more = blocks.make_button(
        "Fewer settings" if shows_more else "More settings",
        {"options": {MORE_OPTION: "" if shows_more else "1"}},
    )
    remove = blocks.make_button("Remove", blocks.make_event("remove"))
    return [
        blocks.text(blocks.make_swatch(index)),
        make_type_picker("Type of strategy", "type", get_name(strategy)),
        *(_make_control(each, getattr(strategy, each.name)) for each in own + shared * shows_more),
        blocks.text(more) if shared else None,
        blocks.text(remove) if len(context.request.strategies) > 1 else None,
    ]


def _make_control(setting: Field[Any], value: Any) -> Control | None:
    """None for token ids, which come from a click."""
    name, label = setting.name, _get_label(setting)
    if "range" in setting.metadata:
        about = setting.metadata["about"]
        return blocks.make_field("number", label, name, value, emits=True, description=about)
    if name == "phrases":
        text, about = format_phrases(value), setting.metadata["about"]
        return blocks.make_field("text", label, name, text, emits=True, placeholder=about)
    if name == "early_stopping":
        options = [(k, blocks.make_event(name, k), v == value) for k, v in EARLY_STOPPING.items()]
        return blocks.make_choice(label, options, dropdown=True)
    if isinstance(value, str | None):
        return blocks.make_field("text", label, name, value, emits=True)
    return None
