"""The JSON type of a job's progress, which the browser polls."""

from typing import TypedDict

from attnviz.plotting.block_types import Block


class PartialResult(TypedDict, total=False):
    output: str  # the best hypothesis so far
    preview: Block  # replaces the panel's body


class JobProgress(PartialResult, total=False):
    status: str
    share: float | None  # the completed fraction
