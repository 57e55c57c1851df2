"""Serializes a trace for the browser, which only selects and draws what is computed here."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from attnviz.analysis.states import project_pca
from attnviz.data.tasks import compute_true_alignment
from attnviz.evaluation.coverage import MIN_ATTENDED_WEIGHT, coverage, describe_dropped_source
from attnviz.evaluation.flags import find_repeated_steps, find_unattended_positions
from attnviz.plotting import payload_types
from attnviz.plotting.arrays import (
    THUMBNAIL_SIZE,
    PathArrays,
    get_axis_pieces,
    get_axis_titles,
    get_kind_labels,
)
from attnviz.plotting.color_scale import ATTENTION_SCALE, SIMILARITY_SCALE, compute_signed_scale
from attnviz.plotting.payload_types import (
    AttentionMap,
    AttentionMaps,
    Candidate,
    CopyFraction,
    Coverage,
    EncoderVector,
    HiddenStates,
    PackedArray,
    Path,
    PathScores,
    Step,
    StepSummary,
    Token,
    TracePayload,
)
from attnviz.plotting.strategy_notes import describe_captions, format_caption
from attnviz.trace.pieces import Piece, Word
from attnviz.trace.types import (
    Choice,
    Hypothesis,
    Record,
    Result,
    Trace,
    Tree,
)
from attnviz.utils.formatting import format_number, format_probability

MIN_ARTICLE_TOKENS = 80


def is_article(trace: Trace) -> bool:
    """Whether the page shows the source as a paragraph of shaded text."""
    return len(trace.source.pieces) >= MIN_ARTICLE_TOKENS


class _PathSerializer:
    def __init__(self, trace: Trace, result: int, node: int) -> None:
        self.trace, self.result, self.node = trace, result, node
        self.path = trace.results[result].path(node)
        self.arrays = PathArrays(trace, self.path)

    def serialize_array(self, name: str) -> PackedArray:
        return self.arrays[name].serialize({"result": self.result, "node": self.node, "name": name})

    def serialize_maps(self, kind: str) -> AttentionMaps | None:
        """By piece, word and sentence. Special tokens are included, so that rows sum to 1."""
        if kind not in self.arrays.kinds:
            return None
        rows, columns = get_axis_pieces(self.trace, self.path, kind)
        groupings = self.arrays.get_groupings(kind)

        def serialize_grouping(unit: str) -> AttentionMap:
            row_words, column_words = groupings[unit]
            return {
                "weights": self.serialize_array(f"{kind} {unit}"),
                "rows": serialize_words(row_words, rows),
                "columns": serialize_words(column_words, columns),
                "rowIndices": get_word_indices(row_words),
                "columnIndices": get_word_indices(column_words),
            }

        is_large = self.arrays[f"{kind} pieces"].is_large or len(columns) > 2 * THUMBNAIL_SIZE
        maps: AttentionMaps = {
            "pieces": {
                "weights": self.serialize_array(f"{kind} pieces"),
                "rows": [serialize_token(piece) for piece in rows],
                "columns": [serialize_token(piece) for piece in columns],
                "rowIndices": list(range(len(rows))),
                "columnIndices": list(range(len(columns))),
            },
            "words": serialize_grouping("words"),
            "thumbnails": self.serialize_array(f"{kind} thumbnails") if is_large else None,
            "axisTitles": get_axis_titles(kind),
        }
        if "sentences" in groupings:
            maps["sentences"] = serialize_grouping("sentences")
        return maps

    def serialize_coverage(self) -> dict[str, Coverage] | None:
        if not self.trace.capabilities.cross_attention or not is_article(self.trace):
            return None
        units = ("pieces", *self.arrays.get_groupings("cross"))
        coverages = {unit: coverage(self.path, unit) for unit in units}
        threshold = f"{MIN_ATTENDED_WEIGHT:g}"
        return {
            unit: {"peaks": c.peaks.tolist(), "percent": f"{c.share:.0%}", "threshold": threshold}
            for unit, c in coverages.items()
        }

    def serialize_vector(self) -> EncoderVector | None:
        if self.trace.vector is None:
            return None
        layer_count = len(self.trace.encoder_states)
        parts = "hc"[: len(self.trace.vector) // layer_count]
        names = [f"layer {layer}, {part}" for layer in range(layer_count) for part in parts]
        return {
            "values": self.serialize_array("vector"),
            "scale": compute_signed_scale(self.trace.vector, clip_outliers=True),
            "rows": [make_label_token(name) for name in names],
        }

    def serialize_states(self, side: str) -> HiddenStates:
        layers = self.arrays[f"{side} states"].values
        return {
            "values": self.serialize_array(f"{side} states"),
            "scales": [compute_signed_scale(layer, clip_outliers=True) for layer in layers],
            "similarities": self.serialize_array(f"{side} similarities"),
        }

    def serialize_path(self) -> Path:
        trace, path = self.trace, self.path
        return {
            **serialize_path_scores(path.choices[-1], len(path.choices), path.length_penalty),
            "text": path.text,
            "fate": path.choices[-1].fate,
            "steps": _serialize_steps(path),
            "alignment": self.serialize_maps("alignment"),
            "maskedPercent": format_masked_fraction(path),
            "maskNote": describe_prompt_mask(trace, path),
            "coverage": self.serialize_coverage(),
            "unattendedPositions": find_unattended_positions(trace, path),
            "repeatedSteps": find_repeated_steps(trace, path),
            "cross": self.serialize_maps("cross"),
            "decoder": self.serialize_maps("decoder"),
            "trueAlignment": compute_true_alignment(trace.task, trace.source.pieces, path.pieces)
            if trace.task
            else None,
            "states": {
                **self.serialize_states("decoder"),
                "sourceSimilarities": self.serialize_array("cross similarities"),
                "projections": [
                    {"points": points.tolist(), "variancePercent": f"{variance:.0%}"}
                    for points, variance in map(project_pca, path.decoder_states)
                ],
            },
        }


def serialize_overview(
    trace: Trace,
    panels: Mapping[str, Sequence[str]],
    panel_options: Mapping[str, Sequence[str]],
    notices: Sequence[str] = (),
) -> TracePayload:
    """The data that is independent of the selected path, and the best path."""
    serializer = _PathSerializer(trace, 0, trace.results[0].leaves[0])
    return {
        "request": trace.request,
        "formula": trace.formula,
        "isScoreTrained": trace.score_trained,
        "editNotes": trace.edit_notes,
        "panels": panels,
        "panelOptions": panel_options,
        "notices": list(filter(None, [*notices, describe_dropped_source(trace)])),
        "source": [serialize_token(piece) for piece in trace.source.pieces],
        "isArticle": is_article(trace),
        "isDecoderOnly": trace.capabilities.decoder_only,
        "hasStates": trace.capabilities.states,
        "kindLabels": get_kind_labels(trace),
        "alignmentHeads": trace.tree.alignment_heads,
        "alignmentNote": trace.alignment_note,
        "maskedPositions": trace.source.set_aside,
        "attentionScale": ATTENTION_SCALE,
        "similarityScale": SIMILARITY_SCALE,
        "vector": serializer.serialize_vector(),
        "encoder": serializer.serialize_maps("encoder"),
        "states": serializer.serialize_states("encoder"),
        "results": [serialize_result(result) for result in trace.results],
        "path": serializer.serialize_path(),
    }


def serialize_path(trace: Trace, result: int, node: int) -> Path:
    """The path from the root to `node`: an output, or a pruned branch."""
    return _PathSerializer(trace, result, node).serialize_path()


def serialize_path_scores(last_choice: Choice, length: int, length_penalty: float) -> PathScores:
    score = last_choice.compute_score(length, length_penalty)
    return {"total": format_number(last_choice.total, 3), "score": format_number(score, 3)}


def format_masked_fraction(path: Hypothesis) -> str | None:
    if not (positions := path.tree.source.set_aside):
        return None
    weights = path.tree.average_heads(path.records)
    return format_probability(float(weights[:, positions].sum() / (weights.sum() or 1)))


def describe_prompt_mask(trace: Trace, path: Hypothesis) -> str:
    """Where the default heads of a decoder-only model put the weight that its picture omits."""
    if not trace.capabilities.decoder_only:
        return ""
    source, (layers, heads) = trace.source, zip(*trace.tree.alignment_heads, strict=True)
    weights = path.join_attention()[layers, heads].sum(axis=(0, 1))
    fractions = weights / (weights.sum() or 1)
    masked = float(fractions[list(source.set_aside)].sum())
    output = float(fractions[len(source.pieces) :].sum())
    has_template = any(source.pieces[position].special for position in source.set_aside[1:])
    subject = "the first token with the template" if has_template else "the first token"
    parts = [f"{subject} ({format_probability(masked)} of the weight)"] * bool(source.set_aside)
    parts.append(f"earlier output ({format_probability(output)})")
    # Rescaling darkens a row that had almost no weight here, so the worst case is stated.
    kept = np.delete(path.tree.average_heads(path.records), list(source.set_aside), axis=1)
    smallest = format_probability(float(kept.sum(axis=1).min()))
    return f"Left out: {' and '.join(parts)}. Rows are rescaled to 1, from as little as {smallest}."


def abbreviate_spec(spec: str) -> str:
    """Replace each list of token ids with an ellipsis."""
    return re.sub(r"=\[[\d,]*\]", "=…", spec)


def serialize_token(piece: Piece) -> Token:
    return {
        "id": piece.id,
        "text": piece.label,
        "joined": not (piece.starts_word or piece.special),
        "label": piece.axis_label,
        "special": piece.special,
        "unknown": piece.unknown,
    }


def make_label_token(name: object) -> Token:
    """An axis label that is not in the model's vocabulary."""
    return serialize_token(Piece(-1, str(name), True))


def get_word_indices(words: Sequence[Word]) -> list[int]:
    """For each token, the index of its word."""
    return [index for index, word in enumerate(words) for _ in range(word.start, word.stop)]


def serialize_words(words: Sequence[Word], pieces: Sequence[Piece]) -> list[Token]:
    return [
        serialize_token(
            Piece(-1, w.text, True, w.special, any(p.unknown for p in pieces[w.start : w.stop]))
        )
        for w in words
    ]


def _serialize_candidate(piece: Piece, log_prob: float) -> Candidate:
    probability = math.exp(log_prob)
    percent = format_probability(probability)
    return {**serialize_token(piece), "probability": probability, "percent": percent}


def serialize_candidates(record: Record) -> list[Candidate]:
    return list(map(_serialize_candidate, record.candidates, record.log_probs.tolist()))


def serialize_step_summary(tree: Tree, choice: Choice) -> StepSummary:
    log_prob = tree.nodes[choice.node].log_prob
    return {
        **_serialize_candidate(choice.piece, log_prob),
        "node": choice.node,
        "logProb": format_number(log_prob, 3),
        "stepScore": format_number(choice.step_score, 3),
        "given": choice.given,
    }


def _serialize_copy_fraction(fraction: float) -> CopyFraction:
    return {
        "fraction": fraction,
        "copiedPercent": format_probability(fraction),
        "generatedPercent": format_probability(1 - fraction),
    }


def _serialize_steps(path: Hypothesis) -> list[Step]:
    copied = path.copied
    return [
        {
            **serialize_step_summary(path.tree, choice),
            "copied": None if copied is None else _serialize_copy_fraction(float(copied[step])),
            "candidates": serialize_candidates(record),
        }
        for step, (choice, record) in enumerate(zip(path.choices, path.records, strict=True))
    ]


def _serialize_choice(result: Result, choice: Choice, length: int) -> payload_types.Choice:
    node = result.tree.nodes[choice.node]
    score = choice.compute_score(length, result.length_penalty)
    total_text, score_text = format_number(choice.total), format_number(score)
    return {
        **serialize_token(choice.piece),
        "node": choice.node,
        "parent": node.parent,
        "fate": choice.fate,
        "percent": format_probability(math.exp(node.log_prob)),
        "total": total_text,
        "score": score_text,
        "caption": format_caption(result.name, choice, score),
    }


def serialize_result(result: Result) -> payload_types.Result:
    penalty = result.length_penalty
    return {
        "strategy": abbreviate_spec(result.strategy),
        "isForced": result.name == "forced",
        "hasPrefix": "prefix" in result.settings,
        "hasUtility": result.choices[result.leaves[0]].utility is not None,
        "captionNote": describe_captions(result.name),
        "lengthPenalty": format_number(penalty, 2 if penalty % 1 else 0) if penalty else None,
        "outputs": [
            {"node": leaf, "text": hypothesis.text, "score": format_number(hypothesis.score)}
            for leaf, hypothesis in zip(result.leaves, result.hypotheses, strict=True)
        ],
        "steps": [
            [_serialize_choice(result, choice, length) for choice in choices]
            for length, choices in enumerate(result.steps, start=1)
        ],
    }
