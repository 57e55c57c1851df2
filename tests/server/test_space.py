"""The directory that `make space` writes, started as a Hugging Face Space starts it."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from benchmarks.browser import find_free_port, run_server

ROOT = Path(__file__).parents[2]


def make_space(directory):
    command = ["make", "space", f"SPACE={directory}", f"PYTHON={sys.executable}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    directory = tmp_path_factory.mktemp("space")
    make_space(directory).check_returncode()
    return directory


@pytest.fixture(scope="module")
def settings(space):
    return yaml.safe_load((space / "README.md").read_text("utf-8").split("---")[1])


@pytest.fixture(scope="module")
def address(space, settings):
    """A Space's variables, except that it binds loopback and a free port."""
    port = find_free_port()
    env = os.environ | {
        "SYSTEM": "spaces",
        "SPACE_ID": "someone/attnviz",
        "GRADIO_SSR_MODE": "true",
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_SERVER_PORT": str(port),
        "HF_HUB_OFFLINE": "1",
    }
    with run_server([sys.executable, settings["app_file"]], port, cwd=space, env=env):
        yield f"http://127.0.0.1:{port}/"


@pytest.mark.exhaustive
def test_the_space_serves_its_own_copy_of_the_app(space, address, page, visit):
    with (space / "attnviz/frontend/styles/print.css").open("a") as style:
        style.write("/* from the Space */")
    assert "from the Space" in httpx.get(f"{address}attnviz/static/styles/print.css").text
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    visit(model="toy-reverse", text="stream")
    expect(page.get_by_test_id("source-tokens")).to_contain_text("stream")


def test_the_space_pins_its_versions_and_tracks_every_binary_file(space, settings):
    assert (settings["sdk"], settings["sdk_version"]) == ("gradio", version("gradio"))
    assert settings["python_version"] == (ROOT / ".python-version").read_text().strip()
    patterns = [line.split()[0] for line in (space / ".gitattributes").read_text().splitlines()]
    for file in space.rglob("*.*"):
        if file.is_file() and file.suffix != ".pyc" and not any(map(file.match, patterns)):
            assert b"\0" not in file.read_bytes(), file


def test_a_directory_with_other_content_is_refused(tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    assert "neither empty nor a Space" in make_space(tmp_path).stderr
    assert (tmp_path / "README.md").read_text() == "My notes"
