"""The Gradio page. Its events are forwarded to `frontend/page.js`, which holds the state."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from attnviz.errors import InputError
from attnviz.models.catalog import BUNDLED
from attnviz.server.cache import TraceService
from attnviz.server.controls import Controls
from attnviz.server.form import split_strategies
from attnviz.server.model_card import make_length_chart
from attnviz.server.scheduler import MAX_JOBS
from attnviz.server.viewer import make_viewer
from attnviz.trace.types import Request

QUEUE_POLL_SECONDS = 0.05
TOGGLE_SETTINGS = "() => document.getElementById('settings').classList.toggle('open')"
# The decode route validates every value. Gradio's validation against a control's choices would
# reject valid ones after a restart has discarded the session.
EVENT_OPTIONS: dict[str, Any] = {
    "preprocess": False,
    "queue": False,
    "api_visibility": "private",
    "show_progress": "hidden",
}


def _update_length_plot(name: object) -> Any:
    chart = make_length_chart(name) if name in BUNDLED else None
    return gr.update(value=chart, visible=chart is not None)


class Page:
    def __init__(self, service: TraceService) -> None:
        self.service = service
        with gr.Blocks(title="attnviz", fill_width=True, analytics_enabled=False) as self.blocks:
            self.controls = Controls(service.registry)
            self.viewer = make_viewer()
            self._bind_events()
        # More threads than jobs, so that one is free to report that the server is busy.
        self.blocks.max_threads = MAX_JOBS + 16
        self.blocks.queue(max_size=MAX_JOBS)
        # Only API calls use this queue. Its default polling, at 1 kHz, takes a tenth of a core.
        queue = self.blocks._queue
        queue.sleep_when_free = queue.progress_update_sleep_when_free = QUEUE_POLL_SECONDS
        self.blocks.state_session_capacity = 64  # nothing here depends on a session

    def _bind_events(self) -> None:
        controls, fields = self.controls, self.controls.fields
        submit_events = [fields[name].submit for name in ("text", "forced", "max_length")]
        dropdown_events = [
            fields[name].input
            for name in ("model", "prefix", "strategy", "source_language", "target_language")
        ]
        self._forward_events([controls.decode.click, *submit_events], "submit")
        self._forward_events(
            [*dropdown_events, fields["score"].input, fields["hold"].input], "change"
        )
        self._forward_events([controls.examples.input], "example", [controls.examples])
        self._forward_events(
            [box.submit for box in controls.number_inputs], "numbers", controls.number_inputs
        )

        update_script = "(...inputs) => window.attnviz.computeUpdates(inputs)"
        self.viewer.select(
            None, list(fields.values()), controls.outputs, js=update_script, **EVENT_OPTIONS
        )
        controls.settings_button.click(None, js=TOGGLE_SETTINGS)
        gr.on(
            [controls.card_button.click, controls.close_button.click],
            None,
            js="() => window.attnviz.toggleCardDialog()",
        )
        controls.card_button.click(
            _update_length_plot,
            fields["model"],
            controls.length_plot,
            trigger_mode="always_last",
            **EVENT_OPTIONS,
        )
        gr.api(self._decode_for_api, api_name="decode", concurrency_limit=MAX_JOBS)  # type: ignore[attr-defined]

    def _forward_events(self, events: list[Any], kind: str, extra: Sequence[Any] = ()) -> None:
        fields = list(self.controls.fields.values())
        call = f"window.attnviz?.onControl('{kind}', inputs, inputs.slice({len(fields)}))"
        js = f"(...inputs) => void {call}"
        gr.on(events, None, [*fields, *extra], js=js, trigger_mode="multiple", **EVENT_OPTIONS)

    def _decode_for_api(self, model: str, text: str, strategy: str = "") -> dict[str, Any]:
        """The best output for `text`, with its tokens, the source's, and their alignment."""
        try:
            specs = tuple(split_strategies(str(strategy or "")))
            with self.service.scheduler.start() as job:
                trace = self.service.get_trace(Request(str(model), str(text or ""), specs), job)
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from None
        best = trace.best
        return {
            "text": best.text,
            "tokens": best.tokens,
            "ids": best.ids,
            "finished": best.finished,
            "log_probs": best.log_probs.tolist(),
            "score": best.score,
            "source": trace.source.tokens,
            "alignment": best.alignment_weights().tolist()
            if trace.capabilities.cross_attention
            else None,
        }
