from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support import make_tiny_model

from benchmarks.browser import run_app

expect.set_options(timeout=60_000)  # a hub model's first load takes over 20 s on a busy machine


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    """The app with the bundled models, and a few random ones of kinds that users can train."""
    directory = tmp_path_factory.mktemp("models")
    make_tiny_model("plain", directory=directory / "no-attention")
    make_tiny_model("copier", directory=directory / "copier", model={"max_source": 512})
    names = ["luong-en-es", str(directory / "no-attention"), str(directory / "copier")]
    with run_app(*(word for name in names for word in ("--model", name))) as url:
        yield url


@pytest.fixture(scope="package")
def context(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        # An open page keeps the site's process alive. A new one takes seconds to compile Plotly.
        idle_page = context.new_page()
        idle_page.route("**", lambda route: route.fulfill(body=""))
        idle_page.goto("http://127.0.0.1/")
        yield context


@pytest.fixture
def page(context, address):
    """Fails the test if the page throws, or asks anything of another host."""
    page, errors = context.new_page(), []
    page.requests = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: page.requests.append(request.url))
    yield page
    page.close()
    assert not errors
    assert not [url for url in page.requests if not url.startswith((address, "blob:", "data:"))]


@pytest.fixture
def visit(page, address):
    def open_page(**query):
        page.goto(f"{address}?{urlencode(query, doseq=True)}")
        page.locator(".body:not([hidden]), .message:not([hidden])").first.wait_for()
        return page

    return open_page
