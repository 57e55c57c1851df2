"""The JavaScript views as one Gradio component."""

from urllib.parse import quote

import gradio as gr

# Gradio runs a template's text as JavaScript, so it must never contain user input.
_TEMPLATE = '<div class="attnviz"><div class="root"></div><small class="caveat"></small></div>'
# Inline, since a browser requests the icon again at each URL change, which is at every step.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 3 3">'
    '<path fill="#c6dff0" d="M0 0h3v3H0z"/>'
    '<path fill="#08306b" d="M0 0h1v1H0zM2 1h1v1H2zM1 2h1v1H1z"/></svg>'
)


def make_viewer() -> gr.HTML:
    return gr.HTML(
        html_template=_TEMPLATE,
        head=f'<link rel="icon" href="data:image/svg+xml,{quote(_ICON)}">'
        '<script src="attnviz/static/plotly.js"></script>'
        '<link rel="stylesheet" href="attnviz/static/styles/explorer.css">'
        '<link rel="stylesheet" href="attnviz/static/styles/panels.css">',
        js_on_load='import(new URL("attnviz/static/page.js", document.baseURI))'
        ".then((page) => page.mount(element, trigger));",
        apply_default_css=False,
        elem_id="viewer",
    )
