"""All that a training run needs to resume, in one file that is replaced atomically."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from attnviz.errors import InputError
from attnviz.utils.files import report_read_errors, write_atomic

CHECKPOINT = "checkpoint.pt"


@dataclass
class Checkpoint:
    fingerprint: str  # of the recipe and the corpus
    vocabulary: bytes
    spellings: list[str]
    states: list[dict[str, Any]] = field(default_factory=list)  # the network's, then optimizers'
    best_weights: dict[str, Any] = field(default_factory=dict)  # those with the lowest dev loss
    update: int = 0
    progress: float = 0.0  # the completed fraction of the schedule
    # For the main and the final phase: the epoch, and the batch within it.
    positions: list[list[int]] = field(default_factory=lambda: [[0, 0], [0, 0]])
    seconds: float = 0.0
    # Rows of update, seconds, training loss and dev loss.
    curve: list[tuple[int, float, float, float]] = field(default_factory=list)

    def save(self, directory: Path) -> None:
        written = io.BytesIO()
        torch.save(vars(self), written)
        write_atomic(directory / CHECKPOINT, written.getvalue())

    @classmethod
    def find(cls, directory: Path, fingerprint: str, overwrite: bool) -> "Checkpoint | None":
        """With `overwrite`, a checkpoint of another run is ignored."""
        if not (directory / CHECKPOINT).exists():
            return None
        with report_read_errors(directory / CHECKPOINT, "Delete it to start again.") as path:
            fields = torch.load(path, map_location="cpu", weights_only=True)
            if fields["fingerprint"] == fingerprint:
                return cls(**fields)
        if not overwrite:
            raise InputError(
                f"{path} is from another recipe or corpus. Resume with those, choose another "
                "--output, or add --overwrite to start again."
            )
        return None
