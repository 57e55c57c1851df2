"""Strategies and edits as text, such as `beam:width=8,length_penalty=2`."""

import json
import re
from collections.abc import Iterable
from dataclasses import MISSING, fields
from typing import Any

from attnviz.decoding.edits import EDITS, Edit
from attnviz.decoding.phrases import parse_phrases
from attnviz.decoding.search import Output
from attnviz.decoding.strategies.beam_search import Beam
from attnviz.decoding.strategies.constrained_beam import ConstrainedBeam
from attnviz.decoding.strategies.contrastive import Contrastive
from attnviz.decoding.strategies.diverse_beam import DiverseBeam
from attnviz.decoding.strategies.greedy import Greedy
from attnviz.decoding.strategies.mbr import MBR
from attnviz.decoding.strategies.sampling import Sample
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.decoding.strategy import Strategy
from attnviz.errors import InputError
from attnviz.limits import check_characters

STRATEGIES: dict[str, type[Strategy]] = {
    "greedy": Greedy,
    "beam": Beam,
    "sample": Sample,
    "diverse_beam": DiverseBeam,
    "constrained_beam": ConstrainedBeam,
    "contrastive": Contrastive,
    "mbr": MBR,
    "forced": Forced,
}

QUOTED = r'"(?:[^"\\]|\\.)*"'
_QUOTED_LIST = rf"(?:\[\s*)?{QUOTED}(?:\s*,\s*{QUOTED})*(?:\s*\])?\s*"
# A value is quoted, or a list of quoted values, or runs up to the next ",name=".
_SETTING = re.compile(rf"\s*(\w+)\s*=\s*({_QUOTED_LIST}|.*?)(?:,(?=\s*\w+\s*=)|\Z)", re.DOTALL)
_CONSTANTS = {"true": True, "false": False, "none": None}


def _parse_value(name: str, text: str) -> object:
    if name == "phrases":
        return parse_phrases(text)
    if name in ("output", "prefix"):
        if not re.fullmatch(rf"{QUOTED}|\[[\d\s,]*\]", text):
            return text
    elif text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    try:
        return float(text) if re.fullmatch(r"[+-]?\d*\.\d*", text) else json.loads(text)
    except (ValueError, RecursionError):
        return text


def _parse_spec(spec: str, what: str, kinds: dict[str, Any]) -> Any:
    name, _, rest = check_characters(what, spec).strip().partition(":")
    name = name.strip().lower()
    if name not in kinds:
        raise InputError(f"Unknown {what} {name[:40]!r}. Choose from {', '.join(kinds)}.")
    known = {setting.name: setting for setting in fields(kinds[name])}
    settings: dict[str, object] = {}
    while rest:
        match = _SETTING.match(rest)
        if not match or match[1] not in known:
            raise InputError(
                f"{name} has no setting {(match[1] if match else rest)[:40]!r}. "
                f"Write name=value, with a name from {', '.join(known)}."
            )
        if match[1] in settings:
            raise InputError(f"{name} is given {match[1]} twice. Keep one.")
        settings[match[1]] = _parse_value(match[1], match[2].strip())
        rest = rest[match.end() :]
    for key, setting in known.items():
        if setting.default is MISSING and key not in settings:
            raise InputError(f"{name} needs its {key}: write {name}:{key}=...")
    return kinds[name](**settings)


def parse_strategy(spec: str) -> Strategy:
    return _parse_spec(spec, "strategy", STRATEGIES)


def parse_edit(spec: str) -> Edit:
    return _parse_spec(spec, "edit", EDITS)


def get_given_output(spec: str) -> Output | None:
    """A strategy's forced output or prefix. None if it has neither, or is not valid."""
    try:
        strategy = parse_strategy(spec)
    except InputError:
        return None
    return getattr(strategy, "output", None) or getattr(strategy, "prefix", None)


def filter_edits_for_score(score: str, specs: Iterable[str]) -> tuple[str, ...]:
    """The edits that carry over to this score function."""
    return tuple(spec for spec in specs if parse_edit(spec).supports_score(score))


def get_name(value: Strategy | Edit) -> str:
    names = {kind: name for name, kind in (STRATEGIES | EDITS).items()}
    return names.get(type(value), type(value).__name__.lower())


def get_settings(value: Strategy | Edit) -> dict[str, object]:
    """Those that differ from their defaults, and a beam's width."""
    return {
        setting.name: given
        for setting in sorted(fields(value), key=lambda setting: bool(setting.kw_only))
        if (given := getattr(value, setting.name)) != setting.default or setting.name == "width"
    }


def format_spec(value: Strategy | Edit) -> str:
    """The inverse of parsing."""
    settings = ",".join(
        f"{key}={json.dumps(given, ensure_ascii=False, separators=(',', ':'))}"
        for key, given in get_settings(value).items()
    )
    return f"{get_name(value)}:{settings}" if settings else get_name(value)
