import pytest

from attnviz.models.recurrent import CELLS
from attnviz.models.scores import SCORES
from attnviz.training import live


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    "score",
    [s if s == "additive" else pytest.param(s, marks=pytest.mark.exhaustive) for s in SCORES],
)
def test_attention_forms_a_clear_anti_diagonal(cell, score, monkeypatch):
    monkeypatch.setattr(live, "SNAPSHOT_INTERVAL", live.UPDATES)
    *_, moment = live.watch(cell, score)
    weights = moment.trace.best.alignment_weights()
    assert moment.trace.results[1].best.text == "stenalp"
    assert weights[range(7), range(6, -1, -1)].mean() > 0.45
