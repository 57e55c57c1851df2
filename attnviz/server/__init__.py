"""The web app: routes, scheduler, cache and the Gradio page."""
