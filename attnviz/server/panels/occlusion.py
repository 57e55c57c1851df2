"""Attention beside occlusion and an attribution method, with how often their peaks agree."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from attnviz.analysis.attribution import Attribution, compute_attribution, list_methods
from attnviz.analysis.integration import TOLERANCE
from attnviz.analysis.occlusion import occlude
from attnviz.analysis.word_grid import count_shared_peaks, find_peaks
from attnviz.plotting import blocks
from attnviz.plotting.arrays import group_axes
from attnviz.plotting.block_types import Block, PanelReply
from attnviz.plotting.color_scale import ATTENTION_SCALE
from attnviz.plotting.trace_payload import get_word_indices, make_label_token
from attnviz.server.panels.context import PanelContext
from attnviz.server.scheduler import is_large_model
from attnviz.trace.pieces import group_words

OPTIONS = ["remove", "method"]
MAX_WORD_OCCLUSIONS = 60  # a longer source is occluded by sentence by default
MAX_DEFAULT_GRADIENT_TOKENS = 60  # of the source and the output
METHOD_TITLES = {
    "input_x_gradient": "Input × gradient",
    "integrated_gradients": "Integrated gradients",
    "attention_rollout": "Attention rollout",
}


class WordMap(NamedTuple):
    block_name: str
    name: str  # in a sentence
    title: str
    frame: pd.DataFrame
    value_name: str
    note: str
    is_signed: bool = True


def render_occlusion(context: PanelContext) -> PanelReply:
    has_sentences = "sentences" in group_axes(context.trace, context.path, "cross")
    is_long = len(group_words(context.trace.source.pieces)) > MAX_WORD_OCCLUSIONS
    unit = (
        context.get_choice("remove", ["word", "sentence"], int(is_long))
        if has_sentences
        else "word"
    )
    offered = list_methods(context.model)
    methods = {"none": "Occlusion only"} | {k: v for k, v in METHOD_TITLES.items() if k in offered}
    # Gradients take a backward pass for each output token, so slow cases wait for a click.
    token_count = len(context.trace.source.ids) + len(context.path.ids)
    is_fast = token_count <= MAX_DEFAULT_GRADIENT_TOKENS and not is_large_model(context.model)
    method = context.get_choice("method", list(methods), int(is_fast and len(methods) > 1))
    maps = _compute_occlusion_maps(context, unit)
    if method != "none":
        maps.append(_compute_attribution_map(context, method, unit))
    cards = [_render_map(context, each) for each in maps]
    units = {"word": "Remove words", "sentence": "Remove sentences"}
    return blocks.layout(
        blocks.make_column(blocks.make_row(*cards), _render_agreement(maps, unit)),
        context.make_picker("Attribution method", "method", methods, method),
        context.make_picker("Remove", "remove", units, unit) if has_sentences else None,
    )


def _compute_occlusion_maps(context: PanelContext, unit: str) -> list[WordMap]:
    progress = context.make_progress_callback(f"Removing each {unit}")
    occlusion = context.get_or_compute(
        ("occlusion", unit),
        lambda: occlude(context.model, context.trace, context.path, unit == "sentence", progress),
    )
    note = (
        f"The fall in log-probability when the {unit} is removed. Green: the output word needed "
        "it. Purple: it does better without it."
    )
    fall = WordMap("fall", "occlusion", "Occlusion", occlusion.fall, "fall", note)
    if (frame := occlusion.attention) is None:
        return [fall]
    note = "Special tokens are left out, so rows may sum to less than 1."
    note += blocks.describe_default_heads(context.trace)
    name = "attention"
    return [WordMap("occlusion-attention", name, "Attention", frame, name, note, False), fall]


def _compute_attribution_map(context: PanelContext, method: str, unit: str) -> WordMap:
    title = METHOD_TITLES[method]
    progress = context.make_progress_callback(f"Computing {title.lower()}")
    values = context.get_or_compute(
        ("attribution", method),
        lambda: compute_attribution(
            context.model, context.trace, method, context.path, progress=progress
        ),
    )
    frame, note = values.to_frame(f"{unit}s"), _describe_method(values, unit)
    is_signed = method != "attention_rollout"
    value_name = "attribution" if is_signed else "rollout"
    return WordMap("attribution", title.lower(), title, frame, value_name, note, is_signed)


def _describe_method(attribution: Attribution, unit: str) -> str:
    if attribution.method == "attention_rollout":
        return (
            "All heads' attention, multiplied through the layers. It ignores the values that they "
            "carry. Special tokens are left out."
        )
    if (error := attribution.completeness_error) is None:
        return (
            f"The log-probability's slope as the {unit}'s embeddings grow. A confident output has "
            f"almost none, even for a {unit} that it needs."
        )
    baseline = "padding" if attribution.baseline_ids else "zero embeddings"
    verdict = f"miss it by up to {error:.0%}, so this map is unreliable"
    if error <= TOLERANCE:
        verdict = f"sum to it within {math.ceil(100 * error)}%"
    return (
        f"Each {unit}'s part in the change of log-probability from {baseline}. All tokens' parts "
        f"{verdict}."
    )


def _render_map(context: PanelContext, word_map: WordMap) -> Block:
    words = group_words(context.path.pieces, characters=True)
    visible_words = [index for index, word in enumerate(words) if not word.special]
    steps = [
        visible_words.index(index) if index in visible_words else None
        for index in get_word_indices(words)
    ]
    frame = word_map.frame
    rows, columns = ([make_label_token(each) for each in side] for side in frame.axes)
    heatmap = blocks.make_heatmap(
        word_map.block_name,
        frame.to_numpy(np.float32),
        rows,
        columns,
        word_map.value_name,
        scale=None if word_map.is_signed else ATTENTION_SCALE,
        row_indices=steps,
        markers=list(find_peaks(frame).items()),
    )
    return blocks.make_card(word_map.title, heatmap, blocks.make_note(word_map.note))


def _render_agreement(maps: list[WordMap], unit: str) -> Block:
    counts = "; ".join(
        f"{a.name} and {b.name} in {count_shared_peaks(a.frame, b.frame)} of {len(a.frame)} rows"
        for a, b in combinations(maps, 2)
    )
    return blocks.text(
        blocks.style_text(f"The same {unit} is the peak for {counts}. " * bool(counts), "strong"),
        "A dot marks a row's largest positive value. Attention shows where the decoder looked, but "
        "each encoder state already mixes in the other words. No method is the ground truth.",
        name="agreement",
    )
