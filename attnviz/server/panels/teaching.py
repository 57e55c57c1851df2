"""The list of lessons, and the live training demonstration."""

import time
from threading import Lock

from attnviz.errors import ServerBusyError
from attnviz.models.recurrent import CELLS
from attnviz.models.scores import SCORES
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Block, PanelReply
from attnviz.plotting.charts import make_loss_chart
from attnviz.server.panels.context import PanelContext
from attnviz.server.scheduler import Job
from attnviz.training import live

_training_lock = Lock()
_training_jobs: list[Job] = []  # the job that holds the lock


def render_lessons(context: PanelContext) -> PanelReply:
    rows = [
        blocks.make_table_row(
            f"{number}.",
            blocks.make_button(lesson.title, {"lesson": name}),
            lesson.summary,
            blocks.style_text(
                f"{len(lesson.steps)}\xa0step{'s' * (len(lesson.steps) > 1)}", "faint"
            ),
            action={"lesson": name},
        )
        for number, (name, lesson) in enumerate(context.lessons.items(), start=1)
    ]
    description = (
        "Each step sets up the explorer, asks what you expect, and then shows what happens."
    )
    return blocks.layout(
        blocks.make_card(
            "",
            blocks.make_table("lessons", [], rows, style="spacious"),
            blocks.make_note(description),
        )
    )


def render_live_training(context: PanelContext) -> PanelReply:
    cell, score = (
        context.get_choice("unit", list(CELLS), -1),
        context.get_choice("trained", list(SCORES), 1),
    )
    controls = (
        context.make_picker("Cell", "unit", {name: name.upper() for name in CELLS}, cell),
        context.make_picker(
            "Score to train", "trained", {name: name for name in SCORES}, score, dropdown=True
        ),
        blocks.text(blocks.make_button("Train", blocks.make_event("train", redraws=True))),
    )
    if not context.event.name:
        return blocks.layout(_render_snapshot(next(live.watch(cell, score, pairs=200))), *controls)
    # A second click supersedes this page's own run, which is about to release the lock.
    if _training_lock.locked() and not any(job.is_superseded for job in _training_jobs):
        raise ServerBusyError("Someone else is training a model. Try again in a few seconds.")
    with context.job.acquire_lock(_training_lock, "Starting again"):
        _training_jobs[:] = [context.job]
        context.job.acquire_slot()
        start_time = time.monotonic()
        for snapshot in live.watch(cell, score):
            fraction = len(snapshot.losses) / live.UPDATES
            context.job.report("Training", fraction, preview=_render_snapshot(snapshot))
    return blocks.layout(
        _render_snapshot(snapshot, f" That took {time.monotonic() - start_time:.0f} s."), *controls
    )


def _render_snapshot(snapshot: live.TrainingSnapshot, note_suffix: str = "") -> Block:
    trace, updates = snapshot.trace, len(snapshot.losses)
    translation = f"“{live.WORD}” → “{trace.results[1].best.text}”"
    state = f"After {updates} of {live.UPDATES} updates" if updates else "Untrained. Press Train"
    description = (
        "It learns to reverse words, but never trains on this one. The map is teacher-forced."
    )
    return blocks.make_row(
        blocks.make_card(
            state,
            blocks.text(translation, style="output", name="written"),
            blocks.make_alignment("forming", trace, trace.best),
            blocks.make_note(description + note_suffix),
        ),
        blocks.make_card(
            "Loss for each letter",
            blocks.make_chart("loss", make_loss_chart(snapshot.losses, live.UPDATES)),
        ),
    )
