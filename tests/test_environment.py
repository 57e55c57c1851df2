"""The files that name Python versions and dependencies."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_requirements_pin_every_dependency_at_the_installed_version():
    lines = (ROOT / "requirements.txt").read_text().splitlines()[1:]
    pins = {pin.name: pin for pin in map(Requirement, lines)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for dependency in map(Requirement, project["dependencies"]):
        assert version(dependency.name) in pins[dependency.name].specifier
        assert version(dependency.name) in dependency.specifier


def test_app_names_the_required_python(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 12, 3))
    with pytest.raises(SystemExit, match=r"needs Python 3\.15"):
        runpy.run_path(ROOT / "app.py", run_name="__main__")


def run_make(directory, *arguments):
    for name in ("Makefile", ".python-version", ".node-version"):
        shutil.copy(ROOT / name, directory)
    (directory / ".venv").mkdir()
    (directory / ".venv/run.stamp").touch()
    environment = {"PATH": os.environ["PATH"]}
    command = ["make", ".venv/python-3.15.stamp", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def test_make_refuses_a_missing_python_and_keeps_the_environment(tmp_path):
    (message,) = run_make(tmp_path, "PYTHON=false").stderr.splitlines()
    assert "needs Python 3.15" in message
    assert (tmp_path / ".venv/run.stamp").exists()


def test_make_replaces_an_older_environment(tmp_path):
    assert run_make(tmp_path, f"PYTHON={sys.executable}").returncode == 0
    assert not (tmp_path / ".venv/run.stamp").exists()
    assert (tmp_path / ".venv/bin/python").exists()
