"""Copies installed outside the checkout, alone and as replicas behind nginx."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest
from gradio_client import Client
from pages import press_button
from playwright.sync_api import expect

from attnviz.models.catalog import BUNDLED
from benchmarks.browser import find_free_port, run_server

ROOT = Path(__file__).parents[2]
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder, port and process of a server installed in each way."""
    home = tmp_path_factory.mktemp("installed")
    source, git = home / "source", ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for name in ("attnviz", "pretrained"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".gitattributes"):
        shutil.copy(ROOT / name, source)
    for words in (["init"], ["config", "core.compression", "0"], ["add", "."], ["commit", "-mx"]):
        run(*git, *words, cwd=source)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home, cwd=source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target"]
    servers = {}
    with ExitStack() as stack:
        for way, what in (("wheel", next(home.glob("*.whl"))), ("git", f"git+{source.as_uri()}")):
            site, port = home / way, find_free_port()
            run(*pip, site, what, cwd=home)
            env = os.environ | {"PYTHONPATH": str(site), "PORT": str(port)}
            started = run_server([site / "bin/attnviz", "serve"], port, env=env, cwd=home)
            servers[way] = site, port, stack.enter_context(started)
        yield servers


@pytest.fixture(scope="module")
def address():
    return "http://127.0.0.1:"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_serves_the_page_its_models_and_its_lessons(installed, page, way):
    site, port, process = installed[way]
    (listener,) = (c for c in psutil.Process(process).net_connections() if c.status == "LISTEN")
    assert listener.laddr == ("127.0.0.1", port)
    with (site / "attnviz/frontend/styles/panels.css").open("a") as style:
        style.write(f"/* from {way} */")  # to see that it is this copy that answers
    assert (
        f"from {way}" in httpx.get(f"http://127.0.0.1:{port}/attnviz/static/styles/panels.css").text
    )
    shipped = {path.name for path in (site / "attnviz/pretrained").iterdir()}
    assert shipped == {*BUNDLED, "phrases.tsv"}
    page.goto(f"http://127.0.0.1:{port}/?lesson=alignment")
    expect(page.get_by_test_id("lesson")).to_contain_text("Reading the map")
    expect(page.get_by_test_id("output")).to_contain_text("gato")


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_replicas_behind_nginx_are_sticky_and_fail_over(installed, page, tmp_path):
    port, text = find_free_port(), (ROOT / "deploy/nginx.conf").read_text(encoding="utf-8")
    ports = {"7861": installed["wheel"][1], "7862": installed["git"][1]}
    for old, new in (ports | {"8080": f"127.0.0.1:{port}"}).items():
        text = text.replace(old, str(new))
    text = text.replace("add_header", "add_header Replica $upstream_addr; add_header")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    settings = "daemon off; master_process off; pid pid; error_log log; events {}"
    (tmp_path / "conf").write_text(f"{settings} http {{ access_log off; {paths}\n{text} }}")
    with run_server([NGINX, "-p", tmp_path, "-c", "conf"], port):
        url, replicas = f"http://127.0.0.1:{port}/", set()
        for _ in range(20):
            with httpx.Client(base_url=url) as visitor:
                visitor.get("/")
                (replica,) = {visitor.get("/robots.txt").headers["replica"] for _ in range(4)}
                replicas.add(replica)
        assert len(replicas) == 2
        reply = Client(url, verbose=False).predict("toy-add", "1+2", "", api_name="/decode")
        assert reply["text"] == "3"

        with page.expect_response("**/attnviz/decode") as answer:
            page.goto(f"{url}?tab=What+if")
        expect(page.get_by_test_id("after-output")).to_contain_text("negro")
        used = int(answer.value.headers["replica"].rpartition(":")[2])
        psutil.Process(next(pid for _, at, pid in installed.values() if at == used)).kill()
        press_button(page, "Hide black")
        expect(page.get_by_test_id("output")).to_have_text("El gato duerme en la cocina.")


def test_decoding_imports_neither_gradio_nor_transformers():
    code = "import sys, attnviz as a; a.decode(a.load('toy-add'), '1+1'); print(*sys.modules)"
    assert not {"gradio", "transformers"} & set(run(sys.executable, "-c", code, cwd=ROOT).split())
