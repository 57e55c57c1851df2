"""The evaluation of an uploaded file. It is cached, so a stopped one keeps its rows and resumes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock

from attnviz.data.corpus import Corpus
from attnviz.decoding.batching import MAX_BATCH_ROWS
from attnviz.errors import JobStoppedError
from attnviz.evaluation.evaluate import Evaluator
from attnviz.evaluation.result import Evaluation
from attnviz.server.panels.context import PanelContext, Upload
from attnviz.server.panels.uploads import UploadSettings, read_upload

UPLOAD = UploadSettings("dataset_columns", max_bytes=1_400_000, max_rows=2000)
BYTES_PER_OUTPUT = 2000  # an estimate for the cache, besides the text


@dataclass
class DatasetRun:
    corpus: Corpus
    evaluator: Evaluator
    evaluation: Evaluation | None = None
    is_stopped: bool = False
    lock: Lock = field(default_factory=Lock)

    @property
    def nbytes(self) -> int:
        row_bytes = (BYTES_PER_OUTPUT + 4 * len(row.source) for row in self.corpus.rows)
        return sum(row_bytes) * len(self.evaluator.systems)


def run_dataset(
    context: PanelContext,
    uploads: Sequence[Upload],
    strategies: Sequence[str],
    scores: Sequence[str],
    resumes: bool,
) -> DatasetRun:
    """`evaluation` is None if the run was stopped before any row was done."""
    model, request, job = context.model, context.request, context.job

    def create_run() -> DatasetRun:
        corpus = read_upload(context, uploads, UPLOAD)
        sources, references = zip(*corpus.pairs, strict=True)
        evaluator = Evaluator(
            model,
            sources,
            references if references[0] else None,
            strategies,
            scores,
            max_length=request.max_length,
        )
        return DatasetRun(corpus, evaluator)

    # With the page's id, so that one visitor's Stop never ends another's run of the same file.
    key = (
        context.page_id,
        (model.name, model.split_prefix(request.text)[0], request.max_length),
        tuple((each.name, hashlib.sha256(each.content).digest()) for each in uploads),
        (context.options.get(UPLOAD.columns_option, ""), tuple(strategies), tuple(scores)),
    )
    run = context.service.get_or_compute(key, job, model, create_run)
    with job.acquire_lock(run.lock, "Waiting for a turn"):
        if resumes or not (run.evaluation or run.is_stopped):
            plan = run.evaluator.first_plan
            job.reserve(plan.max_trace_bytes)
            job.acquire_slot(large=len(run.corpus.rows) * plan.row_count > MAX_BATCH_ROWS)
            try:
                run.evaluator.run(context.make_progress_callback("Evaluating"))
            except JobStoppedError:
                if not job.is_stopped:  # superseded: the page's next request continues the run
                    raise
            run.is_stopped = job.is_stopped
            if run.evaluator.list_finished_indices():
                run.evaluation = run.evaluator.build_evaluation()
    return run
