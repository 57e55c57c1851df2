import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import load_cached

from attnviz import Forced, decode
from attnviz.analysis.head_calibration import choose_heads
from attnviz.analysis.states import compute_cosine_similarities, project_pca


def test_cosine_similarities():
    a, b = np.float32([[3, 0], [0, 0]]), np.float32([[1, 1], [-2, 0]])
    assert_allclose(compute_cosine_similarities(a, b), [[0.5**0.5, -1], [0, 0]], atol=1e-6)


def test_pca_preserves_distances_of_coplanar_states():
    random = np.random.default_rng(0)
    flat = random.normal(size=(6, 2))
    basis, _ = np.linalg.qr(random.normal(size=(9, 2)))
    points, kept = project_pca(np.float32(flat @ basis.T + 5))
    distances = [np.linalg.norm(x[:, None] - x, axis=-1) for x in (points, flat)]
    assert_allclose(*distances, atol=1e-4)
    assert kept == pytest.approx(1)
    assert project_pca(np.ones((1, 9), np.float32))[0].tolist() == [[0, 0]]


def test_chosen_heads_find_copied_tokens_more_often_than_the_others():
    model = load_cached("transformer-en-es")
    names = ["Okonkwo", "Bjorn", "Xiomara", "Thaddeus", "Ingrid", "Kwame", "Fyodor", "Yasmin"]
    traces = [decode(model, f"Yesterday I saw {n}.", Forced(f"Vi a {n} ayer.")) for n in names]
    heads, note = choose_heads(traces)
    trace = decode(model, "I have 7 cats.", Forced("Tengo 7 gatos."))
    on_seven = trace.best.attention()[
        :, :, trace.best.tokens.index("7"), trace.source.tokens.index("7")
    ]
    assert note.startswith("The heads that most often peak")
    assert choose_heads(traces[:1])[1].startswith("The last layer's heads")
    assert np.mean([on_seven[head] for head in heads]) > on_seven.mean()
