"""`launch_app`, with a model in memory, in a notebook, and behind a reverse proxy."""

import socket
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from unittest.mock import Mock
from urllib.parse import urlsplit

import httpx
import nbformat
import pytest
from nbconvert.preprocessors import ExecutePreprocessor
from pages import assert_draws, download_file, press_button, submit_text
from playwright.sync_api import expect
from support import get_test_model

from attnviz import InputError, decode, launch_app

PREFIX = "/course/nlp"


@pytest.fixture(scope="module")
def model():
    tiny = get_test_model("luong")
    return replace(tiny, name="mine", config=tiny.config.model_copy(update={"examples": ("bad",)}))


@pytest.fixture(scope="module")
def app(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_ROOT_PATH", "/forwarded")
        running = launch_app(models=[model], device="cpu", block=False)
    with closing(running):
        yield running


@contextmanager
def run_proxy(upstream_url):
    """Maps PREFIX to `upstream_url`. It sends no header that reveals its own address."""

    class Handler(BaseHTTPRequestHandler):
        def forward_request(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {"content-type": self.headers.get("content-type", "")}
            url = upstream_url + self.path.removeprefix(f"{PREFIX}/")
            reply = client.request(self.command, url, content=content, headers=headers)
            self.send_response(reply.status_code)
            self.send_header("content-type", reply.headers.get("content-type", ""))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = forward_request

        def log_message(self, *arguments):
            pass

    with (
        httpx.Client(timeout=60, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as proxy,
    ):
        proxy.request_queue_size = 128
        proxy.server_bind()
        proxy.server_activate()
        Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


@pytest.fixture
def address(app):
    """The `page` fixture fails the test on any request outside this sub-path."""
    with run_proxy(app.url) as url:
        yield url


def test_a_model_in_memory_is_served_behind_a_proxy_at_a_sub_path(visit, model, address):
    page = visit()
    assert_draws(page, "attention", decode(model, "bad").best.alignment())
    submit_text(page, "Source text", "face")
    expect(page.get_by_test_id("source-tokens")).to_contain_text("face")
    assert page.url.startswith(f"{address}?")
    page.reload()
    assert_draws(page, "attention", decode(model, "face").best.alignment())
    page.get_by_text("Export", exact=True).click()
    assert b'"face"' in download_file(page, "Export JSON").path().read_bytes()
    press_button(page, "Model card")
    expect(page.locator("#card")).to_contain_text("reads up to")


def test_a_forwarded_sub_path_is_removed(app):
    with httpx.Client(base_url=app.url, trust_env=False) as client:
        assert client.get("forwarded?text=a").headers["location"] == "/forwarded/?text=a"
        assert "gradio_config" in client.get("forwarded/").text
        reply = client.post("forwarded/attnviz/decode", json={"link": "text=bad"})
        assert reply.json()["trace"]["request"]["model"] == "mine"
        assert client.post("forwarded/gradio_api/upload").status_code == 404


def test_colab_displays_the_app_through_its_port_proxy(app, monkeypatch):
    output = Mock()
    monkeypatch.setitem(sys.modules, "google.colab", Mock())
    monkeypatch.setitem(sys.modules, "google.colab.output", output)
    app._ipython_display_()
    assert output.serve_kernel_port_as_iframe.call_args.args == (urlsplit(app.url).port,)


def test_close_releases_the_loopback_port(model):
    running = launch_app([model], block=False)
    url = urlsplit(running.url)
    running.close()
    assert url.hostname == "127.0.0.1"
    socket.create_server((url.hostname, url.port)).close()


def test_the_error_names_a_bad_model_list(model):
    with pytest.raises(InputError, match="must be a list"):
        launch_app(model)
    with pytest.raises(InputError, match=r"models\[1\] must be a Model"):
        launch_app([model, model.network])
    with pytest.raises(InputError, match="Two models are called 'mine'"):
        launch_app([model, model])


@pytest.mark.exhaustive
def test_in_a_jupyter_kernel_it_returns_and_keeps_serving(tmp_path):
    sources = [
        "import attnviz, httpx\napp = attnviz.launch_app([attnviz.load('toy-add')])\napp",
        "reply = httpx.post(app.url + 'attnviz/decode', json={'link': 'text=12'}, timeout=60)\n"
        "app.close()\nreply.json()['trace']['request']['model']",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    ExecutePreprocessor(timeout=120).preprocess(notebook, {"metadata": {"path": tmp_path}})
    frames = [each.get("data", {}).get("text/html", "") for each in notebook.cells[0].outputs]
    assert 'src="http://127.0.0.1:' in "".join(frames)
    assert notebook.cells[1].outputs[-1].data["text/plain"] == "'toy-add'"
