"""Thumbnails are pooled in Python and zoomed heatmaps in the browser. Both must agree."""

import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from attnviz.plotting.arrays import THUMBNAIL_SIZE, max_pool_thumbnails
from attnviz.plotting.assets import FRONTEND

SCRIPT = """
import { readFileSync } from "node:fs";
const { url, rows, spans } = JSON.parse(readFileSync(0, "utf8"));
const { maxPool } = await import(url);
const cellIndices = maxPool(rows.map((row) => Float32Array.from(row)), ...spans, 0);
console.log(JSON.stringify(cellIndices.map((row) => [...row])));
"""


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("shape", [(1, 1), (32, 33), (7, 500), (129, 65)])
def test_python_and_javascript_pool_to_the_same_values(shape: tuple[int, int], dtype: type) -> None:
    weights = np.random.default_rng(0).dirichlet(np.full(shape[1], 0.1), shape[0]).astype(dtype)
    spans = [{"first": 0, "stop": size, "stride": -(-size // THUMBNAIL_SIZE)} for size in shape]
    url = (FRONTEND / "components/pooling.js").as_uri()
    arguments = json.dumps({"url": url, "rows": weights.tolist(), "spans": spans})
    command = ["node", "--no-warnings", "--input-type=module", "--eval", SCRIPT]
    cell_indices = json.loads(subprocess.check_output(command, input=arguments, text=True))
    assert_array_equal(weights.ravel()[cell_indices], max_pool_thumbnails(weights), strict=True)
