from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from support import make_tiny_model

from attnviz import InputError
from attnviz.errors import JobStoppedError, ServerBusyError
from attnviz.server import batcher, cache, model_registry, scheduler
from attnviz.server.model_card import render_card
from attnviz.server.scheduler import Job, Scheduler
from attnviz.trace.types import Request


def test_the_least_recently_used_model_is_evicted(monkeypatch):
    monkeypatch.setattr(model_registry, "MODEL_BYTES", 20_000_000)
    registry = model_registry.ModelRegistry(["luong-en-es"])
    first = registry.get_model("luong-en-es", Job(Scheduler()))
    assert registry.get_model("luong-en-es", Job(Scheduler())) is first
    registry.get_model("transformer-en-es", Job(Scheduler()))
    assert registry.get_model("luong-en-es", Job(Scheduler())) is not first


def test_two_directories_with_one_name_are_rejected(tmp_path):
    (tmp_path / "toy-add").mkdir()
    with pytest.raises(InputError, match="Two models"):
        model_registry.ModelRegistry([str(tmp_path / "toy-add")])


def test_traces_are_cached_until_evicted(monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 1)
    service = cache.TraceService(model_registry.ModelRegistry(["toy-add"]))
    first = service.get_trace(Request("toy-add", "1+2"), Job(Scheduler()))
    assert service.get_trace(first.request, Job(Scheduler())) is first
    service.get_trace(Request("toy-add", "3+4"), Job(Scheduler()))
    assert service.get_trace(first.request, Job(Scheduler())) is not first


@pytest.mark.parametrize("tickets", [(1, 2), (2, 1)])
def test_a_pages_older_job_ends_whichever_arrives_first(tickets):
    jobs = Scheduler()
    with (
        jobs.start("a", tickets[0]) as x,
        jobs.start("a", tickets[1]) as y,
        jobs.start("b", 0) as other,
    ):
        old, new = sorted((x, y), key=lambda job: job.ticket)
        new.report("fine")
        other.report("fine")
        with pytest.raises(JobStoppedError):
            old.report("late")
        assert jobs.find_job("a") is new
    assert jobs.find_job("a") is None


def test_identical_requests_at_once_are_computed_once(monkeypatch):
    service, runs, decode = (
        cache.TraceService(model_registry.ModelRegistry(["toy-add"])),
        [],
        batcher.Batcher.decode,
    )
    barrier = Barrier(8)
    monkeypatch.setattr(batcher.Batcher, "decode", lambda *a: runs.append(1) or decode(*a))

    def request_trace(index):
        barrier.wait()
        with service.scheduler.start() as job:  # the same request, spelled in two ways
            specs = ["beam:width=4", "BEAM: width = 4, length_penalty = 1"][index % 2]
            return service.get_trace(Request("toy-add", "1+2", (specs,)), job)

    with ThreadPoolExecutor(8) as pool:
        assert len({id(trace) for trace in pool.map(request_trace, range(8))}) == len(runs) == 1


def test_a_short_job_does_not_wait_for_a_long_one():
    service = cache.TraceService(model_registry.ModelRegistry(["toy-add"]))
    with service.scheduler.start() as long, ThreadPoolExecutor(1) as pool:
        long.acquire_slot(large=True)

        def request_trace():
            with service.scheduler.start() as job:
                return service.get_trace(Request("toy-add", "1+2"), job)

        assert pool.submit(request_trace).result(timeout=20).best.text == "3"


def test_a_job_that_exceeds_its_time_slice_moves_to_the_slow_queue(monkeypatch):
    monkeypatch.setattr(scheduler, "TIME_SLICE_SECONDS", -1)
    jobs = Scheduler()
    with jobs.start() as job:
        job.acquire_slot()
        assert not jobs.fast_queue.idle.is_set()
        job.report("still going")
        assert (jobs.fast_queue.idle.is_set(), jobs.slow_queue.idle.is_set()) == (True, False)
    assert jobs.slow_queue.idle.is_set()


def test_past_its_limits_the_server_is_busy_and_then_recovers(monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_JOBS", 2)
    jobs = Scheduler()
    with jobs.start() as first, jobs.start() as second:
        with pytest.raises(ServerBusyError, match="busy"), jobs.start():
            pass
        first.reserve(scheduler.MAX_BYTES)
        with pytest.raises(ServerBusyError):
            second.reserve(1)
    with jobs.start() as later:
        later.reserve(1)
        with pytest.raises(InputError, match="Lower the width"):
            later.reserve(scheduler.MAX_BYTES + 1)


def test_a_running_job_that_turns_slow_is_not_rejected(monkeypatch):
    monkeypatch.setattr(scheduler, "TIME_SLICE_SECONDS", -1)
    monkeypatch.setattr(scheduler, "MAX_SLOW_JOBS", 0)
    jobs = Scheduler()
    with jobs.start() as running, jobs.start() as new:
        running.acquire_slot()
        running.report("still going")
        assert running.is_slow
        with pytest.raises(ServerBusyError):
            new.acquire_slot(large=True)


def test_the_cache_counts_arrays_inside_containers():
    gates = {"forward": {name: np.zeros(250_000, np.float32) for name in "abcd"}}
    assert cache.estimate_bytes(gates) == pytest.approx(4_000_000, rel=0.01)


def test_a_card_is_escaped_and_a_read_error_reveals_no_path(tmp_path):
    model = make_tiny_model("luong")
    (tmp_path / "card.md").write_text("**Uses** <unk> and <s>: ![](http://example.org/a.png)")
    html = render_card(model, tmp_path)
    assert "<strong>Uses</strong> &lt;unk&gt; and &lt;s&gt;" in html
    assert "<img" not in html
    (tmp_path / "card.md").write_bytes(b"\xff\xfe")
    assert "could not be read" in render_card(model, tmp_path)
    assert str(tmp_path) not in render_card(model, tmp_path)
