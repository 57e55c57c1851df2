"""Plotly's and Vega's scripts, read from installed packages so that the page works offline."""

import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from threading import Condition

from cachetools import cached

from attnviz.errors import InputError
from attnviz.utils.files import get_cache_path, write_atomic

FRONTEND = Path(__file__).parents[1] / "frontend"
_BUNDLE = "import sys, vl_convert as v; sys.stdout.buffer.write(v.javascript_bundle().encode())"


def read_plotly_script() -> str:
    """With V8's compile hint: it is then parsed once, off the main thread, instead of twice."""
    script = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return f"//# allFunctionsCalledOnLoad\n{script}"


@cached({}, condition=Condition())
def bundle_vega_script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one module. Bundling holds the GIL for seconds, so it runs
    in a subprocess and is cached on disk for each version."""
    path = get_cache_path(f"vega-{version('vl-convert-python')}.js")
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    script = subprocess.check_output([sys.executable, "-c", _BUNDLE])
    with suppress(InputError):
        write_atomic(path, script)
    return script.decode()
