"""See how a sequence-to-sequence model decodes."""

# Importing torch takes seconds, so each name loads on first use. Python 3.12 ignores this list.
__lazy_modules__ = [
    "attnviz.analysis.attribution",
    "attnviz.analysis.compare",
    "attnviz.evaluation.coverage",
    "attnviz.analysis.forks",
    "attnviz.analysis.inside",
    "attnviz.analysis.occlusion",
    "attnviz.analysis.head_roles",
    "attnviz.analysis.sentence_map",
    "attnviz.evaluation.sweeps",
    "attnviz.decoding.strategies.beam_search",
    "attnviz.decoding.strategies.constrained_beam",
    "attnviz.decoding.strategies.contrastive",
    "attnviz.decoding.strategies.diverse_beam",
    "attnviz.decoding.strategies.mbr",
    "attnviz.decoding.edits",
    "attnviz.decoding.strategies.teacher_forcing",
    "attnviz.decoding.strategies.greedy",
    "attnviz.decoding.api",
    "attnviz.decoding.strategies.sampling",
    "attnviz.errors",
    "attnviz.evaluation.evaluate",
    "attnviz.evaluation.result",
    "attnviz.api",
    "attnviz.launch",
    "attnviz.models.model",
    "attnviz.plotting.attention_map",
    "attnviz.plotting.heatmap_figures",
    "attnviz.plotting.search_figures",
    "attnviz.trace.types",
    "attnviz.training.api",
    "attnviz.trace.serialization",
]

from attnviz.analysis.attribution import Attribution, compute_attribution
from attnviz.analysis.compare import compare
from attnviz.analysis.forks import forks
from attnviz.analysis.head_roles import head_roles
from attnviz.analysis.inside import Inside
from attnviz.analysis.occlusion import occlude
from attnviz.analysis.sentence_map import sentence_map
from attnviz.api import load, wrap_model
from attnviz.decoding.api import decode, decode_batch, stream
from attnviz.decoding.edits import DropHeads, Focus, HideSource, Sharpen, Window
from attnviz.decoding.strategies.beam_search import Beam
from attnviz.decoding.strategies.constrained_beam import ConstrainedBeam
from attnviz.decoding.strategies.contrastive import Contrastive
from attnviz.decoding.strategies.diverse_beam import DiverseBeam
from attnviz.decoding.strategies.greedy import Greedy
from attnviz.decoding.strategies.mbr import MBR
from attnviz.decoding.strategies.sampling import Sample
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.errors import InputError
from attnviz.evaluation.coverage import coverage
from attnviz.evaluation.evaluate import evaluate_model
from attnviz.evaluation.result import Evaluation
from attnviz.evaluation.sweeps import sweep
from attnviz.launch import launch_app
from attnviz.models.model import Model
from attnviz.plotting.attention_map import AttentionMap
from attnviz.plotting.heatmap_figures import (
    plot_attention,
    plot_comparison,
    plot_heads,
    plot_states,
)
from attnviz.plotting.search_figures import plot_candidates, plot_search_tree
from attnviz.trace.serialization import load_trace
from attnviz.trace.types import Hypothesis, Trace
from attnviz.training.api import train_model

__all__ = [
    "MBR",
    "AttentionMap",
    "Attribution",
    "Beam",
    "ConstrainedBeam",
    "Contrastive",
    "DiverseBeam",
    "DropHeads",
    "Evaluation",
    "Focus",
    "Forced",
    "Greedy",
    "HideSource",
    "Hypothesis",
    "InputError",
    "Inside",
    "Model",
    "Sample",
    "Sharpen",
    "Trace",
    "Window",
    "compare",
    "compute_attribution",
    "coverage",
    "decode",
    "decode_batch",
    "evaluate_model",
    "forks",
    "head_roles",
    "launch_app",
    "load",
    "load_trace",
    "occlude",
    "plot_attention",
    "plot_candidates",
    "plot_comparison",
    "plot_heads",
    "plot_search_tree",
    "plot_states",
    "sentence_map",
    "stream",
    "sweep",
    "train_model",
    "wrap_model",
]
