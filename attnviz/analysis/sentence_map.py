"""Many sentences in two dimensions, by their encoder vectors."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from attnviz.analysis.states import compute_cosine_similarities, project_pca
from attnviz.decoding.plan import read_source
from attnviz.decoding.recorder import RecordingHooks, to_readonly_numpy
from attnviz.errors import InputError
from attnviz.models.devices import run_inference
from attnviz.models.forward import encode_sources
from attnviz.models.model import Model
from attnviz.trace.pieces import Floats

MAX_SENTENCES = 100


@run_inference()
def compute_encoder_vector(model: Model, text: str) -> Floats:
    """The one vector of a model with no attention; else the mean of the last layer's states."""
    if not model.capabilities.states:
        raise InputError(f"{model.name} gives no hidden states, so it has no sentence map.")
    source, recorder = read_source(model, text), RecordingHooks(model.choose_score(None))
    encode_sources(model.get_inference_network(), [source.ids], recorder)
    recorded = recorder.collect()
    if not model.capabilities.cross_attention:
        return to_readonly_numpy(recorded["vector"].flatten())
    return np.delete(
        to_readonly_numpy(recorded["states"][0, -1]), list(source.set_aside), axis=0
    ).mean(axis=0)


def sentence_map(
    model: Model,
    texts: Sequence[str],
    vector: Callable[[Model, str], Floats] = compute_encoder_vector,
) -> pd.DataFrame:
    """x and y on two principal components, and each text's nearest other in the full space.

    `attrs["variance"]` is the explained variance ratio of x and y.
    """
    if isinstance(texts, str) or not 2 <= len(texts) <= MAX_SENTENCES:
        raise InputError(f"A map needs a list of 2 to {MAX_SENTENCES} texts.")
    vectors = np.stack([vector(model, text) for text in texts])
    points, variance = project_pca(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    cosines = compute_cosine_similarities(vectors, vectors)
    np.fill_diagonal(cosines, -np.inf)
    table = pd.DataFrame({"text": texts, "x": points[:, 0], "y": points[:, 1]})
    table = table.assign(nearest=cosines.argmax(axis=1), cosine=cosines.max(axis=1))
    table.attrs["variance"] = variance
    return table
