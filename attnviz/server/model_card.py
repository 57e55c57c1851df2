"""A model's card, and its chart of quality against length."""

import logging
from functools import cache
from pathlib import Path

import altair as alt
import pandas as pd

from attnviz.errors import InputError
from attnviz.models.catalog import BY_LENGTH, CARD, PRETRAINED
from attnviz.models.model import Model
from attnviz.server.markdown import MARKDOWN
from attnviz.utils.files import read_text

log = logging.getLogger(__name__)


def render_card(model: Model, directory: Path | None) -> str:
    """As HTML. Raw HTML in the card is escaped."""
    return MARKDOWN.render(_read_card(model, directory))


def _read_card(model: Model, directory: Path | None) -> str:
    if directory and (directory / CARD).is_file():
        try:
            return read_text(directory / CARD)
        except InputError as error:
            log.warning("%s", error)  # it contains a server path, which clients must not see
            return f"This model's {CARD} could not be read. It must be UTF-8 text."
    return (
        f"{model.config.description} It has about {model.nbytes / 4e6:,.0f} million weights and "
        f"reads up to {model.config.max_source:,} tokens. Its publisher has its card."
    )


@cache
def make_length_chart(name: str) -> alt.Chart | None:
    """For a bundled translator. All have the same axis, so that their charts can be compared."""
    if not (path := PRETRAINED / name / BY_LENGTH).is_file():
        return None
    table = pd.read_csv(path)
    title = alt.Title("BLEU against source length", subtitle="Test sentences, joined; beam 4")
    chart = alt.Chart(table, title=title, width=380, height=280).mark_line(point=True)
    return chart.properties(usermeta={"embedOptions": {"actions": False}}).encode(
        alt.X("words:Q", title="words in the source"),
        alt.Y("BLEU:Q").scale(domain=[0, 60]),
        tooltip=["words", "BLEU", "rows"],
    )
