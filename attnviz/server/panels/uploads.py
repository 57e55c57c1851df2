"""Parsing, preview and column pickers for an uploaded corpus."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from attnviz.data.columns import Column, ColumnChoiceError
from attnviz.data.corpus import Corpus
from attnviz.data.model_input import add_prefixes, get_expectation
from attnviz.data.reader import WHOLE_LINE, parse_corpus
from attnviz.decoding.corpus import check_corpus
from attnviz.errors import InputError
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Block, Control, FieldControl
from attnviz.server.panels.context import PanelContext, Upload

MAX_DECOMPRESSION_RATIO = 10
PREVIEW_ROWS, MAX_PREVIEW_COLUMNS = 5, 30


class UploadSettings(NamedTuple):
    """Each panel has its own upload."""

    columns_option: str  # holds the source's column number, then any reference's
    max_bytes: int
    max_rows: int


def make_file_field(label: str, settings: UploadSettings) -> FieldControl:
    """A new file clears the option that the field names."""
    return blocks.make_field("file", label, settings.columns_option, max=settings.max_bytes)


def read_upload(
    context: PanelContext, uploads: Sequence[Upload], settings: UploadSettings
) -> Corpus:
    """A source without a task prefix gets that of the current request."""
    option, max_bytes, max_rows = settings
    files = {upload.name: upload.content for upload in uploads}
    if (size := sum(map(len, files.values()))) > max_bytes:
        name = " and ".join(files)
        raise InputError(f"{name} has {size:,} bytes and the limit is {max_bytes:,}. Split it.")
    model, columns = (
        context.model,
        list(filter(None, context.options.get(option, "").split(","))),
    )
    prefix = model.split_prefix(context.request.text)[0]
    expected = get_expectation(model, prefix, needs_target=False)
    corpus = parse_corpus(files, columns, expected, MAX_DECOMPRESSION_RATIO * max_bytes)
    if len(corpus.rows) > max_rows:
        raise InputError(
            f"{corpus.name} has {len(corpus.rows):,} rows and the limit is {max_rows:,}. Split it."
        )
    has_references = any(row.target for row in corpus.rows)
    for row in corpus.rows:
        if not row.source or (has_references and not row.target):
            missing = "reference" if row.source else "source"
            raise InputError(
                f"{corpus.name}, line {row.line}: it has no {missing}. Add one, or delete the row."
            )
    corpus = add_prefixes(model, prefix, corpus)
    check_corpus(model, corpus)
    return replace(corpus, columns=corpus.columns[:MAX_PREVIEW_COLUMNS])


def render_column_preview(error: ColumnChoiceError) -> Block:
    columns = error.columns[:MAX_PREVIEW_COLUMNS]
    rows = zip_longest(*(column.sample[:PREVIEW_ROWS] for column in columns), fillvalue="")
    table_rows = (blocks.make_table_row(*(cell[:80] for cell in cells)) for cells in rows)
    header = [column.title or f"column {column.index + 1}" for column in columns]
    return blocks.make_card(
        "", blocks.text(str(error), name="choice"), blocks.make_table("preview", header, table_rows)
    )


def make_column_pickers(
    context: PanelContext,
    columns: Sequence[Column],
    selected: Sequence[Column],
    settings: UploadSettings,
) -> list[Control]:
    option = settings.columns_option
    is_whole_line = context.options.get(option) == WHOLE_LINE
    if is_whole_line:
        return [blocks.text(blocks.make_button("Split into columns", {"options": {option: ""}}))]
    if len(columns) < 2:
        return []
    source, target = [*(str(column.index + 1) for column in selected), "", ""][:2]
    labels = {str(column.index + 1): column.label[:40] for column in columns[:MAX_PREVIEW_COLUMNS]}
    sources = {} if source else {"": "Source…"}
    sources |= {
        f"{key},{target * (key != target)}": f"Source: {label}" for key, label in labels.items()
    }
    sources[WHOLE_LINE] = "Source: the whole line"
    references = {f"{source},": "No reference"}
    references |= {
        f"{source},{k}": f"Reference: {label}" for k, label in labels.items() if k != source
    }
    pickers = {"Source column": sources} | ({"Reference column": references} if source else {})
    current = f"{source},{target}" if source else ""
    return [
        context.make_picker(name, option, options, current, True)
        for name, options in pickers.items()
    ]
