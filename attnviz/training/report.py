"""The loss curve and the card of a model that has just been trained."""

import re
from pathlib import Path

import pandas as pd

from attnviz.models.catalog import CARD
from attnviz.training.checkpoint import Checkpoint
from attnviz.training.epochs import EpochDataset


def write_report(dataset: EpochDataset, checkpoint: Checkpoint, directory: Path) -> None:
    curve = pd.DataFrame(checkpoint.curve, columns=["update", "seconds", "train", "dev"]).round(4)
    curve.round({"seconds": 1}).to_csv(directory / "loss.csv", index=False)
    write_loss_chart(curve, directory / "loss.svg")

    names = ", ".join(Path(weighted.corpus.name).name for weighted in dataset.corpora)
    sources = re.sub(r"([^\w\s,])", r"\\\1", names)  # as text, not as Markdown
    parameters = sum(parameter.numel() for parameter in dataset.model.network.parameters())
    best_update, _, train, dev = min(reversed(checkpoint.curve), key=lambda point: point[-1])
    facts = {
        "Data": f"{dataset.pair_count:,} pairs from {sources}",
        "Size": f"{parameters:,} parameters",
        "Training": f"{checkpoint.update:,} updates in {checkpoint.seconds / 60:.1f} minutes. "
        f"The weights are those of update {best_update:,}, which had the lowest dev loss",
        "Loss per token": f"{train:.2f} on the training rows and {dev:.2f} on the dev rows",
    }
    card = "".join(f"- **{name}**: {fact}\n" for name, fact in facts.items())
    (directory / CARD).write_text(card, encoding="utf-8")


def write_loss_chart(curve: pd.DataFrame, path: Path) -> None:
    import altair as alt  # slow to import, and needed only at the end of a run

    lines = curve.melt("update", ["train", "dev"], var_name="rows", value_name="loss per token")
    chart = alt.Chart(lines, width=480, height=280).mark_line(point=True)
    chart.encode(x="update:Q", y="loss per token:Q", color="rows:N").save(path)
