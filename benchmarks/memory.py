"""Peak memory for a full-length article on BART, with beam 4: `python -m benchmarks.memory`."""

import resource
import time

import attnviz
from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES

if __name__ == "__main__":
    model = attnviz.load("facebook/bart-large-cnn", "cpu")
    words = " ".join([ARTICLE, *CALIBRATION_SENTENCES] * 5).split()
    while len(model.source.encode_ids(" ".join(words))) > model.config.max_source:
        words.pop()
    start = time.perf_counter()
    trace = attnviz.decode(model, " ".join(words), attnviz.Beam(4, min_length=140))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    print(f"{len(trace.source.ids)} in, {len(trace.best.ids)} out, {seconds:.0f} s, {peak:.2f} GB")
