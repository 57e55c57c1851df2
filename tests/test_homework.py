from pathlib import Path

import nbformat
from nbconvert.preprocessors import ExecutePreprocessor

NOTEBOOK = Path(__file__).parents[1] / "examples/homework.ipynb"


def test_the_homework_runs_and_every_exercise_shows_its_figure(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    ExecutePreprocessor(timeout=120).preprocess(notebook, {"metadata": {"path": tmp_path}})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = [each for each in outputs if "application/vnd.plotly.v1+json" in each.get("data", {})]
    assert len(figures) == sum(cell.source.startswith("## ") for cell in notebook.cells) == 6
    assert (tmp_path / "exercise-6.png").read_bytes().startswith(b"\x89PNG")
