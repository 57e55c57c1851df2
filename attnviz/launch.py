"""`attnviz.launch_app`: the web app from a script or a notebook."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.model import Model

if TYPE_CHECKING:
    from attnviz.server.running_app import RunningApp


def _is_in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def launch_app(
    models: Sequence[Model | str | Path] = (),
    *,
    host: str | None = None,
    port: int | None = None,
    device: str = "auto",
    lessons: str | Path | None = None,
    password: str | None = None,
    block: bool | None = None,
) -> "RunningApp":
    """Serve the page, with `models` before the bundled ones. The options are `attnviz serve`'s.

    `block` defaults to false in a notebook, and to true elsewhere.
    """
    if sys.version_info < (3, 15):
        raise InputError(f"launch_app needs Python 3.15, and this is {sys.version.split()[0]}.")
    # Imported here, so that `import attnviz` needs neither Gradio nor Python 3.15.
    from attnviz.server.app import create_server
    from attnviz.server.running_app import RunningApp

    if isinstance(models, str) or not isinstance(models, Sequence):
        raise InputError(f"models must be a list such as [model], not {type(models).__name__}.")
    for index, model in enumerate(models):
        if not isinstance(model, Model | str | Path):
            raise InputError(
                f"models[{index}] must be a Model, a name or a path, not {type(model).__name__}."
            )
    port = None if port is None else int(Range(1, 65535, whole=True).check("port", port))
    directory = None if lessons is None else Path(lessons)
    app = RunningApp(*create_server(host, port, device, models, directory, password))
    print(f"Open {app.url}", flush=True)
    if block or (block is None and not _is_in_notebook()):
        app.wait()
    return app
