"""The server's routes, called as any program could call them."""

import base64
import math
import re
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from starlette.testclient import TestClient
from support import load_cached

from attnviz.models.catalog import BUNDLED
from attnviz.plotting.block_types import PanelLayout
from attnviz.server import middleware, scheduler
from attnviz.server.app import describe_addresses, make_app
from attnviz.server.cache import TraceService
from attnviz.server.decode_route import DecodeReply
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.panels import PANELS, list_available_panels, teaching
from attnviz.trace.types import Request

PASSWORD = "contraseña 1:2"
CAT = Request("luong-en-es", "The cat sleeps.")
PANEL_LAYOUT, DECODE_REPLY = TypeAdapter(PanelLayout), TypeAdapter(DecodeReply)


@pytest.fixture(scope="module")
def app():
    return make_app(TraceService(ModelRegistry()), password=PASSWORD)


@pytest.fixture(scope="module")
def client(app):
    with TestClient(app) as test_client:
        test_client.auth = ("anyone", PASSWORD)
        yield test_client


def post_panel(client, name, request=CAT, **fields):
    return client.post("/attnviz/panel", json={"panel": name, "request": asdict(request), **fields})


def assert_finite(value, label):
    """In numbers, in packed arrays and in formatted text."""
    if isinstance(value, dict) and {"shape", "data"} <= value.keys():
        content = base64.b64decode(value["data"])
        dtype = f"<f{len(content) // math.prod(value['shape'])}"
        assert np.isfinite(np.frombuffer(content, dtype)).all(), label
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            assert_finite(each, label)
    else:
        assert not re.search(r"\b(nan|inf)\b", str(value), re.IGNORECASE), label


@pytest.mark.parametrize("name", [*BUNDLED, "google-t5/t5-small"])
def test_every_available_panel_renders(client, name):
    model = load_cached(name)
    request = Request(name, model.config.examples[0], ("greedy", "sample"), max_length=6)
    names = [each for tab in list_available_panels(model).values() for each in tab]
    assert len(names) >= 9
    for each in names:
        reply = post_panel(client, each, request, step=1)
        assert "body" in reply.json(), (each, reply.text)
        PANEL_LAYOUT.validate_json(reply.content, strict=True, extra="forbid")
        assert_finite(reply.json(), each)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_decode_reply_matches_its_declared_type(client, name):
    reply = client.post("/attnviz/decode", json={"link": f"model={name}&strategy=beam:width=2"})
    payload = DECODE_REPLY.validate_json(reply.content, strict=True, extra="forbid")
    assert payload["trace"]["request"].model == payload["values"].model == name


OPTIONS = "cell tool side layer gate bias first model input over top_k top_p temperature sentences"
EVENTS = "cell head sharpen window clear add remove six use width seed branch"
small = st.integers(-1, 4)
values = st.text(max_size=5) | st.sampled_from(["1", "0,9", "²,²", "nan", "1e9", "drop", "focus"])


@settings(max_examples=400)
@given(
    st.sampled_from(["luong-en-es", "transformer-en-es", "plain-en-es"]),
    st.sampled_from([name for name in PANELS if name not in ("Watch attention form", "Sweeps")]),
    st.dictionaries(st.sampled_from(OPTIONS.split()), values, max_size=2),
    st.just({})
    | st.fixed_dictionaries(
        {
            "name": st.sampled_from(EVENTS.split()),
            "value": st.none() | values | small | st.tuples(small, small),
        }
    ),
    st.fixed_dictionaries(
        {},
        optional={
            "node": small,
            "head": st.tuples(small, small),
            "kind": st.sampled_from(["encoder", "decoder", "x"]),
        },
    ),
)
def test_any_panel_request_returns_a_reply_or_an_error_message(
    client, model, name, options, event, selection
):
    request = Request(model, "I am tired.", ("beam:width=2",), max_length=8)
    reply = post_panel(
        client, name, request, options=options, event=event, selection=selection, step=2
    )
    assert reply.json().keys() & ({"body", "action"} if reply.status_code == 200 else {"error"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": "I " * 5000}, "5,001 tokens"),
        ({"text": "a" * 100_001}, "100,000"),
        ({"strategies": ["beam:width=65"]}, "1 to 64"),
        ({"strategies": ["sample:count=33"]}, "1 to 32"),
        ({"strategies": ["greedy"] * 9}, "limit is 8"),
        ({"strategies": ["beam:width=64"] * 2}, "limit is 96"),
        ({"max_length": 513}, "1 to 512"),
        ({"model": "../pretrained/toy-add"}, "Unknown model"),
        ({"text": 3}, "request.text"),
        ({"text": "a" * middleware.MAX_BODY}, "limit is 2,000,000"),
    ],
)
@pytest.mark.parametrize("call", ["part", "export", "panel"])
def test_limits_hold_on_every_route(client, call, changes, message):
    body = {"request": asdict(CAT) | changes, "selection": {}, "panel": "Gates", "name": ".csv"}
    assert message in client.post(f"/attnviz/{call}", json=body).json()["error"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("I am tired.\r\n\r\nYes, it is.\r\n".encode("utf-8-sig"), "Means over 2 from"),
        (b"en\tes\nI am tired.\tEstoy cansado.\n", "chrF"),
        ("I am tired.".encode("utf-16"), "not UTF-8"),
        (b"\n \n", "no rows of text"),
        (b"Hi.\n" + b"I " * 5000, "line 2: The source text has 5,001"),
        (b"Hi.\n" * 201, "201 rows and the limit is 200"),
        (b"a" * 500_001, "limit is 500,000"),
    ],
    ids=range(7),
)
def test_a_sweep_parses_an_upload_or_reports_the_error(client, content, expected):
    upload = {"name": "mine.txt", "content": base64.b64encode(content).decode()}
    assert expected in post_panel(client, "Sweeps", options={"over": "beam"}, upload=[upload]).text


def test_an_overloaded_server_returns_503_and_recovers(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "MAX_JOBS", 0)
        reply = post_panel(client, "Gates")
    assert (reply.status_code, reply.json()["error"]) == (503, scheduler.BUSY_MESSAGE)
    assert post_panel(client, "Gates").status_code == 200


def test_one_model_trains_at_a_time(client):
    with teaching._training_lock:
        reply = post_panel(client, "Watch attention form", event={"name": "train"})
    assert "Someone else is training" in reply.json()["error"]


def test_gradios_scripts_are_compressed_and_cacheable(client):
    script = re.search(r"assets/index-[\w-]+\.js", client.get("/").text)[0]
    zipped, plain = (client.get(script, headers={"accept-encoding": e}) for e in ("gzip", ""))
    assert zipped.headers["content-encoding"] == "gzip"
    assert zipped.text == plain.text != ""
    assert "max-age" in zipped.headers["cache-control"]


ROUTES = ["/", "/config", "/theme.css", "/gradio_api/info", "/attnviz/static/page.js"]


@pytest.mark.parametrize("route", [*ROUTES, "/attnviz/part", "/gradio_api/run/predict", "/x"])
def test_the_password_covers_every_route(client, route):
    for auth in (None, ("anyone", "wrong"), (PASSWORD, "")):
        for method in ("GET", "POST"):
            assert client.request(method, route, auth=auth).status_code == 401
    assert (client.get(route).status_code == 200) == (route in ROUTES)


def test_no_file_but_the_apps_assets_can_be_fetched_or_stored(client, tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    for route in (
        f"/gradio_api/file={tmp_path}/notes.txt",
        "/gradio_api/file=app.py",
        "/attnviz/static/%2e%2e/data.py",
        "/attnviz/static/types.d.ts",
        "/openapi.json",
    ):
        assert client.get(route).status_code == 404
    assert client.post("/gradio_api/upload", files={"files": b"x"}).status_code == 404


def test_a_public_address_is_printed_only_when_reachable():
    assert "Students" not in "".join(describe_addresses("127.0.0.1", 7860))
    assert "Students open http://192.0.2.7:7860" in describe_addresses("192.0.2.7", 7860)
    assert not [line for line in describe_addresses("0.0.0.0", 7860) if "0.0.0.0" in line]
