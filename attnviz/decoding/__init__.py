"""Strategies, and the loop that grows one tree of prefixes for all of them."""

from attnviz.utils.gc import disable_gc

with disable_gc():
    import torch  # noqa: F401
