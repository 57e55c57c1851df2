"""Sweeps over the source on screen, or over an uploaded file of sentences."""

import pandas as pd

from attnviz.data.columns import ColumnChoiceError
from attnviz.decoding.plan import DecodingPlan
from attnviz.evaluation.sweeps import SAMPLE_COUNT, SWEEPS, sweep
from attnviz.limits import MAX_STRATEGIES
from attnviz.plotting import blocks
from attnviz.plotting.block_types import PanelReply
from attnviz.plotting.charts import make_beam_chart, make_sampling_chart
from attnviz.plotting.csv_writer import to_csv
from attnviz.server.panels.context import PanelContext
from attnviz.server.panels.uploads import (
    UploadSettings,
    make_column_pickers,
    make_file_field,
    read_upload,
    render_column_preview,
)

UPLOAD = UploadSettings("columns", max_bytes=500_000, max_rows=200)
LABELS = {"temperature": "Temperature", "top_p": "Top-p", "top_k": "Top-k", "beam": "Beam"}


def render_sweeps(context: PanelContext) -> PanelReply:
    over, request = context.get_choice("over", list(SWEEPS)), context.request
    file_field = make_file_field("Or over a file: text, a table, or two parallel files", UPLOAD)
    back_button = (
        blocks.text(blocks.make_button("Back to the source above", {"upload": None}))
        if context.upload
        else None
    )
    try:
        corpus = read_upload(context, context.upload, UPLOAD) if context.upload else None
    except ColumnChoiceError as error:
        return blocks.layout(
            render_column_preview(error),
            *make_column_pickers(context, error.columns, (), UPLOAD),
            file_field,
            back_button,
        )
    pairs = (
        corpus.pairs if corpus else [(request.text, context.options.get("reference", "").strip())]
    )
    texts, references = zip(*pairs, strict=True)
    edits = () if context.upload else request.edits  # their positions refer to request.text

    def run_sweep() -> pd.DataFrame:
        largest_batch = SWEEPS[over][:MAX_STRATEGIES]
        plan = DecodingPlan.of(
            context.model, max(texts, key=len), largest_batch, request.score, (), request.max_length
        )
        context.job.reserve(plan.max_trace_bytes)
        progress = context.make_progress_callback("Sweeping")
        return sweep(
            context.model,
            texts,
            over,
            references,
            score=request.score,
            edits=edits,
            max_length=request.max_length,
            progress=progress,
        )

    table = context.get_or_compute(("sweep", over, texts, references, edits), run_sweep)
    if over != "beam":
        quality = "chrF" if "chrF" in table else "log-probability per token"
        means = table.groupby(over, as_index=False)[["diversity", quality]].mean()
        description = (
            f"{SAMPLE_COUNT} samples at each {LABELS[over].lower()}. Diversity is the share of "
            "token pairs that two samples don't have in common."
        ) + (
            "" if "chrF" in table else " With no reference, the model is its own judge of quality."
        )
        chart = blocks.make_chart("sweep", make_sampling_chart(means, over, quality))
        body = blocks.make_card("Quality against diversity", chart, blocks.make_note(description))
    else:
        means = table.groupby(["width", "length_penalty"], as_index=False).mean(numeric_only=True)
        notes = {
            "length": "In tokens. A larger length penalty favours longer outputs.",
            "score": "Each penalty has its own scale: compare along a line, not between lines.",
        }
        body = blocks.make_row(
            *(
                blocks.make_card(
                    f"The best output's {name}",
                    blocks.make_chart(name, make_beam_chart(means, name)),
                    blocks.make_note(description),
                )
                for name, description in notes.items()
            )
        )
    caption = f"Means over {len(texts)} from {corpus.name}" if corpus else "For the source above"
    caption += ", without the edits" * (edits != request.edits)
    if corpus:
        body = blocks.make_column(
            blocks.text(corpus.describe(), style="note", name="preview"), body
        )
    content = to_csv([list(table), *table.round(4).to_numpy().tolist()])
    reference = blocks.make_field(
        "text", "Reference", "reference", references[0], placeholder="optional"
    )
    return blocks.layout(
        body,
        context.make_picker("Sweep", "over", LABELS, over),
        blocks.text(blocks.make_download("Download CSV", f"sweep-{over}.csv", content)),
        blocks.text(style="break"),
        blocks.text(blocks.style_text(caption, "strong")),
        None if context.upload else reference,
        *(
            make_column_pickers(context, corpus.columns, corpus.chosen_columns, UPLOAD)
            if corpus
            else ()
        ),
        file_field,
        back_button,
    )
