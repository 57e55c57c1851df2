"""The page's Gradio controls, and how they are laid out."""

from typing import Any, TypedDict

import gradio as gr

from attnviz.models.catalog import TASK_LABELS
from attnviz.models.model import Model
from attnviz.models.multilingual import describe_language
from attnviz.server import strategy_settings
from attnviz.server.form import CONTROL_NAMES, Form
from attnviz.server.model_card import render_card
from attnviz.server.model_registry import ModelRegistry
from attnviz.utils.formatting import shorten_text

MAX_EXAMPLE_LENGTH = 40  # characters of its label


class ControlUpdate(TypedDict, total=False):
    """New properties for a Gradio control."""

    value: str | float | None
    choices: list[tuple[str, str]]  # (label, value)
    visible: bool


def _make_dropdown(
    label: str, width: int, choices: list[Any] | None = None, **options: Any
) -> gr.Dropdown:
    options.setdefault("filterable", False)
    return gr.Dropdown(choices or [], value=None, label=label, scale=0, min_width=width, **options)


def label_model(name: str) -> str:
    return f"{TASK_LABELS[name]} · {name.rpartition('/')[2]}" if name in TASK_LABELS else name


class Controls:
    def __init__(self, registry: ModelRegistry) -> None:
        with gr.Row(elem_classes="controls", elem_id="input"):
            gr.HTML("<h1>attnviz</h1>", elem_id="name")
            model = _make_dropdown(
                "Model", 320, [(label_model(n), n) for n in registry.directories], elem_id="model"
            )
            prefix = _make_dropdown("Task", 280, visible=False)
            languages = [
                _make_dropdown(label, 170, visible=False, filterable=True)
                for label in ("From", "To")
            ]
            with gr.Column(elem_id="source", min_width=240):
                text = gr.Textbox(label="Source text", max_lines=3)
                self.examples = gr.Radio([], label="Try:", elem_id="examples")
            self.decode = gr.Button("Decode", variant="primary", scale=0, min_width=100)
        with gr.Row(elem_classes="controls", elem_id="options"):
            score = gr.Radio([], label="Score function", elem_id="score")
            hold = gr.Checkbox(label="Hold output", elem_id="hold")
            strategy = _make_dropdown(
                "Strategy", 240, strategy_settings.PRESETS, allow_custom_value=True, filterable=True
            )
            forced = gr.Textbox(
                label="Teacher forcing",
                placeholder="Your own output, then Enter",
                max_lines=1,
                scale=1,
            )
            self.settings_button = gr.Button("Settings", scale=0, min_width=86)
            self.card_button = gr.Button("Model card", scale=0, min_width=104)
        with gr.Row(elem_classes="controls", elem_id="settings"):
            self.number_inputs = strategy_settings.make_number_inputs()
            max_length = gr.Number(
                None,
                label="max_length",
                info="Most tokens to write",
                placeholder="model's own",
                min_width=120,
            )
        with gr.Row(elem_id="about"):
            with gr.Column(scale=3):
                self.card = gr.HTML(elem_id="card")
                self.close_button = gr.Button("Close", size="sm", elem_id="close")
            self.length_plot = gr.Plot(show_label=False, container=False, scale=2)
        fields = model, prefix, text, strategy, score, forced, max_length, hold, *languages
        self.fields: dict[str, Any] = dict(zip(CONTROL_NAMES, fields, strict=True))
        self.outputs = [*fields, self.examples, self.card, *self.number_inputs]


def list_control_updates(
    form: Form, new_model: Model | None, registry: ModelRegistry
) -> list[ControlUpdate]:
    """New properties for each of `Controls.outputs`, except the values of its fields.

    The browser applies them. As an event's outputs on the server, Gradio would rebuild every
    control for each request, which takes half as long as a decode.
    """
    updates: dict[str, ControlUpdate] = {name: {} for name in CONTROL_NAMES}
    updates |= {"examples": {"value": None}, "card": {}}
    if model := new_model:
        info = model.config
        tasks = [*((prefix.strip(), prefix) for prefix in info.prefixes), ("no prefix", "")]
        scores = [(score, score) for score in model.scores]
        updates["prefix"] = {"choices": tasks, "visible": len(tasks) > 1 and not model.languages}
        codes = model.languages.ids if model.languages else ()
        languages = sorted((describe_language(code), code) for code in codes)
        for name in ("source_language", "target_language"):
            updates[name] = {"choices": languages, "visible": bool(languages)}
        updates["score"] = {"choices": scores, "visible": bool(scores)}
        updates["hold"] = {"visible": len(scores) > 1}
        examples = [
            (shorten_text(model.split_prefix(e)[1], MAX_EXAMPLE_LENGTH), e) for e in info.examples
        ]
        updates["examples"] |= {"choices": examples, "visible": bool(examples)}
        updates["card"] = {"value": render_card(model, registry.directories[model.name])}
    return [
        *updates.values(),
        *(
            ControlUpdate(value=value, visible=is_present)
            for value, is_present in strategy_settings.read_numbers(form.strategy)
        ),
    ]
