"""Renders a Vega-Lite chart as SVG, PNG or PDF, without a browser."""

import json
import re
from functools import cache
from importlib.resources import files

import regex
import vl_convert

from attnviz.plotting.payload_types import VegaSpec

PNG_SCALE = 2
_CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u3000-\u303f\uff00-\uffef]")
_SVG_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)"')


@cache
def _register_cjk_font() -> None:
    """Many servers have no font with these glyphs."""
    vl_convert.register_font_directory(str(files("noto_cjk_sans_jp_regular")))


def _resize_svg(svg: str, width: int | None, height: int | None) -> str:
    """The viewBox is unchanged, so the drawing is scaled to fit and keeps its aspect ratio."""

    def format_size(match: re.Match[str]) -> str:
        ratio = float(match[1]) / float(match[2])
        new_width = width or round((height or float(match[2])) * ratio)
        new_height = height or round(new_width / ratio)
        return f'width="{new_width}" height="{new_height}"'

    svg = _SVG_SIZE.sub(format_size, svg, count=1)
    background = '<rect x="-1000%" y="-1000%" width="2100%" height="2100%" fill="white"/>'
    return svg.replace(">", f">{background}", 1)


def render_image(
    spec: VegaSpec, suffix: str, width: int | None = None, height: int | None = None
) -> bytes:
    """`width` and `height` are in CSS pixels. A PNG has `PNG_SCALE` pixels for each."""
    if _CJK.search(json.dumps(spec | {"datasets": None}, ensure_ascii=False)):
        _register_cjk_font()
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    if width or height:
        svg = _resize_svg(svg, width, height)
    if suffix == ".png":
        return vl_convert.svg_to_png(svg, scale=PNG_SCALE)
    return vl_convert.svg_to_pdf(svg) if suffix == ".pdf" else svg.encode()
