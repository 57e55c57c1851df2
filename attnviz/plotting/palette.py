"""The colors of `frontend/styles/palette.json`, which the browser also uses."""

import json

from attnviz.plotting.assets import FRONTEND

_PALETTE = json.loads((FRONTEND / "styles/palette.json").read_text(encoding="utf-8"))
ACCENT: str = _PALETTE["accent"]
INK: str = _PALETTE["light"]["ink"]
FAINT, GREY = "#5b6573", "#8a94a3"
# Okabe and Ito's, which are distinct with any color vision.
CATEGORY_COLORS = ["#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", GREY]


def get_palette_colors(name: str) -> list[str]:
    """The light theme's low, middle and high color for "attention", "signed" or "gate"."""
    return [f"#{bytes(channels).hex()}" for channels in _PALETTE["light"][name]]
