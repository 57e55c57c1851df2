"""Cosine similarity and PCA of hidden states."""

import numpy as np

from attnviz.trace.pieces import Floats

_EPSILON = 1e-12


def compute_cosine_similarities(a: Floats, b: Floats) -> Floats:
    """[..., m, hidden] and [..., n, hidden] to [..., m, n]."""
    a, b = (x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), _EPSILON) for x in (a, b))
    return a @ b.mT


def project_pca(states: Floats) -> tuple[Floats, float]:
    """[step, hidden] on its first two principal components, and their explained variance ratio."""
    centered = states - states.mean(axis=0)
    variances, directions = np.linalg.eigh(centered @ centered.T)  # the Gram matrix is small
    variances = variances.clip(min=0)[::-1]
    points = np.zeros((len(states), 2), np.float32)
    points[:, : len(states)] = (directions[:, ::-1] * np.sqrt(variances))[:, :2]
    points *= np.where(points[0] > 0, -1, 1)  # fix the arbitrary signs: start at lower left
    total = float(variances.sum())
    return points, float(variances[:2].sum()) / total if total > _EPSILON else 1.0
