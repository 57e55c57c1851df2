"""An input for each numeric setting of the first strategy. The spec is the source of truth."""

from dataclasses import fields, replace
from typing import Any

import gradio as gr

from attnviz.decoding.specs import STRATEGIES, format_spec, parse_strategy
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.server.form import STRATEGY_SEPARATOR, split_strategies

SIX_STRATEGIES = (
    "greedy",
    "beam:width=4",
    "beam:width=8",
    "sample:temperature=0.7",
    "sample:top_k=10",
    "sample:top_p=0.9",
)
PRESETS = [
    "greedy",
    "beam:width=2",
    "beam:width=4",
    "beam:width=8",
    "sample:count=4",
    "sample:temperature=1.5,count=4",
    "sample:top_k=10,count=4",
    "sample:top_p=0.9,count=4",
    "sample:typical_p=0.9,count=4",
    "diverse_beam:width=6",
    "contrastive",
    "mbr",
    "greedy + beam:width=4",
]
_ALL_SETTINGS = [setting for kind in STRATEGIES.values() for setting in fields(kind)]
NUMBERS = {  # strategies that have a setting of the same name share its input
    setting.name: setting
    for setting in sorted(_ALL_SETTINGS, key=lambda setting: bool(setting.kw_only))
    if "range" in setting.metadata
}
_OPTIONAL_NAMES = {setting.name for setting in _ALL_SETTINGS if setting.default is None}


def make_number_inputs() -> list[gr.Number]:
    return [
        gr.Number(
            None,
            label=name,
            info=setting.metadata["about"],
            placeholder="off" if name in _OPTIONAL_NAMES else None,
            step=1 if setting.metadata["range"].whole else 0.1,
            min_width=120,
        )
        for name, setting in NUMBERS.items()
    ]


def _parse_first_strategy(text: str) -> Strategy | None:
    try:
        return parse_strategy(next(iter(split_strategies(text)), ""))
    except InputError:
        return None  # decoding reports it


def read_numbers(text: str) -> list[tuple[float | None, bool]]:
    """For each of `NUMBERS`, the first strategy's value, and whether it has that setting."""
    strategy = _parse_first_strategy(text)
    return [(getattr(strategy, name, None), hasattr(strategy, name)) for name in NUMBERS]


def apply_numbers(text: str, values: list[float | None]) -> str:
    """`text` with the first strategy's settings replaced by `values`. None means the default."""
    strategy = _parse_first_strategy(text)
    if strategy is None:
        return text
    defaults: dict[str, Any] = {setting.name: setting.default for setting in fields(strategy)}
    changes = {
        name: defaults[name] if value is None else value
        for name, value in zip(NUMBERS, values, strict=True)
        if name in defaults
    }
    return STRATEGY_SEPARATOR.join(
        [format_spec(replace(strategy, **changes)), *split_strategies(text)[1:]]
    )
