"""How often a copied token peaks on its source token: `python -m benchmarks.copies NEWS_TSV`.

A token counts as copied if it is not a special token and its id occurs once in the source.
"""

from pathlib import Path

import numpy as np
import typer

import attnviz
from attnviz.data.reader import read_corpus


def main(
    news: Path, model: str = "google-t5/t5-small", language: str = "German", every: int = 12
) -> None:
    """Translate one in `every` sentences greedily."""
    loaded, hits = attnviz.load(model), []
    for row in read_corpus(news, ["en", "es"]).rows[::every]:
        trace = attnviz.decode(loaded, f"translate English to {language}: {row.source}", "greedy")
        best, source = trace.best, trace.source.ids
        heatmaps = (best.alignment_weights(), best.attention().mean(axis=(0, 1)))
        hits += [
            [heatmap[step].argmax() == source.index(piece.id) for heatmap in heatmaps]
            for step, piece in enumerate(best.pieces)
            if not piece.special and source.count(piece.id) == 1
        ]
    default, mean = 100 * np.mean(hits, axis=0)
    print(f"heads {loaded.config.alignment_heads}, {len(hits)} copied tokens")
    print(f"default picture {default:.1f}%, mean of all heads {mean:.1f}%")


if __name__ == "__main__":
    typer.run(main)
