"""Writes a directory that is ready to push as a Hugging Face Space. `make space` runs this."""

import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DIRECTORIES = ("attnviz", "pretrained")
FILES = ("app.py", "requirements.txt", "LICENSE")
BINARY_PATTERNS = ("*.safetensors", "*.model")  # the hub accepts binary files only through Git LFS
README = """---
title: attnviz
sdk: gradio
sdk_version: "{gradio_version}"
python_version: "{python_version}"
app_file: app.py
license: mit
short_description: See how a sequence model decodes, step by step
---

# attnviz

Type a sentence and step through a model's attention, candidates, beam search and hidden states.

The translators were trained on sentences by [Tatoeba](https://tatoeba.org)'s contributors and
other public data, and their weights are under CC BY-SA 4.0. Each model's card names its data.
"""


def render_readme() -> str:
    requirements = (ROOT / "requirements.txt").read_text(encoding="utf-8")
    (gradio_version,) = re.findall(r"^gradio==([\w.]+)", requirements, re.MULTILINE)
    python_version = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
    return README.format(gradio_version=gradio_version, python_version=python_version)


def check_output_directory(directory: Path) -> None:
    """Building deletes `DIRECTORIES` in it, so it must hold nothing but a Space."""
    if any(directory.is_relative_to(ROOT / name) for name in DIRECTORIES):
        sys.exit(f"{directory} is inside a directory that is copied. Choose another SPACE.")
    readme = directory / "README.md"
    is_space = readme.is_file() and re.match(rb"---\s.*\nsdk: ", readme.read_bytes(), re.DOTALL)
    if directory.exists() and not is_space and (directory.is_file() or any(directory.iterdir())):
        sys.exit(f"{directory} is neither empty nor a Space. Choose another SPACE.")


def build_space(directory: Path) -> None:
    """Other files in `directory`, such as its .git, are kept."""
    check_output_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "README.md").write_text(render_readme(), encoding="utf-8")
    ignore = shutil.ignore_patterns("__pycache__", "*.d.ts", ".*")
    for name in DIRECTORIES:
        shutil.rmtree(directory / name, ignore_errors=True)
        shutil.copytree(ROOT / name, directory / name, ignore=ignore)
    for name in FILES:
        shutil.copy(ROOT / name, directory)
    attributes = (f"{each} filter=lfs diff=lfs merge=lfs -text\n" for each in BINARY_PATTERNS)
    (directory / ".gitattributes").write_text("".join(attributes), encoding="utf-8")
    (directory / ".gitignore").write_text("__pycache__/\n", encoding="utf-8")


if __name__ == "__main__":
    build_space(Path(sys.argv[1]).resolve())
    print(f"Wrote {sys.argv[1]}. docs/hosting.md says how to upload it.")
