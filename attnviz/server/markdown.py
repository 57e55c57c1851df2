"""Markdown from lessons and model cards."""

from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin

# Raw HTML stays text, and with no images a document cannot trigger third-party requests.
MARKDOWN = MarkdownIt("commonmark", {"html": False, "linkify": True})
MARKDOWN.enable(["table", "linkify", "strikethrough"]).disable("image").use(front_matter_plugin)
assert MARKDOWN.linkify
MARKDOWN.linkify.set({"fuzzy_link": False, "fuzzy_email": False})


def to_plain_text(source: str) -> str:
    """One line of Markdown without its markup."""
    tokens = MARKDOWN.parseInline(source)[0].children or []
    return " ".join("".join(" " if t.type == "softbreak" else t.content for t in tokens).split())
