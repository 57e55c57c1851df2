import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import assert_close_traces, make_tiny_model

from attnviz import InputError
from attnviz.decoding.api import decode_plan
from attnviz.decoding.plan import DecodingPlan
from attnviz.errors import JobStoppedError
from attnviz.server.batcher import Batcher
from attnviz.server.scheduler import Scheduler

TEXTS = ["bad cafe", "abc", "headache", "faded", "dead beef"]


def decode_together(plans, stopped_index=None):
    """The futures of requests that arrive while another job has the slot."""
    scheduler = Scheduler()
    batcher = Batcher(scheduler)

    def request_trace(index):
        with scheduler.start(str(index)) as job:
            return batcher.decode(plans[index], job)

    with ThreadPoolExecutor(len(plans)) as pool, scheduler.start() as blocker:
        blocker.acquire_slot()
        futures = [pool.submit(request_trace, index) for index in range(len(plans))]
        deadline = time.monotonic() + 20
        while sum(map(len, list(batcher._open_batches.values()))) < len(plans):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        if stopped_index is not None:
            scheduler.find_job(str(stopped_index)).is_stopped = True
    return futures


def make_plans(model, *specs):
    return [DecodingPlan.of(model, t, [s], None, (), 6) for t, s in zip(TEXTS, specs, strict=False)]


def test_waiting_requests_share_a_batch_and_an_error_or_a_stop_ends_only_its_own():
    model, batch_sizes = make_tiny_model("transformer"), []
    plans = make_plans(model, "greedy", "beam", "greedy:min_length=50", "sample:count=2", "greedy")
    expected = {index: decode_plan(plans[index]) for index in (0, 1, 3)}
    model.network.encoder.register_forward_pre_hook(lambda _, x: batch_sizes.append(len(x[0])))
    futures = decode_together(plans, stopped_index=4)
    assert batch_sizes == [4]
    for index, trace in expected.items():
        assert_close_traces(futures[index].result(), trace)
    assert isinstance(futures[2].exception(), InputError)
    assert isinstance(futures[4].exception(), JobStoppedError)


def test_if_the_shared_pass_fails_each_request_is_tried_alone():
    model = make_tiny_model("transformer")
    plans = make_plans(model, "greedy", "greedy")

    def fail_on_long_sources(_, arguments):
        if arguments[0].shape[1] == len(plans[0].source.ids):
            raise MemoryError

    model.network.encoder.register_forward_pre_hook(fail_on_long_sources)
    long, short = decode_together(plans)
    assert_close_traces(short.result(), decode_plan(plans[1]))
    with pytest.raises(MemoryError):
        long.result()
