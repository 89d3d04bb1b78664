"""What `make` does about .venv, with stand-ins for Python and pip."""

import os
import shutil
import subprocess

import pytest

from support import ROOT

PYTHON = """#!/bin/sh
if [ "$1" = -c ]; then echo {version}; exit; fi
mkdir -p .venv/bin && cp "$0" .venv/bin/python && cp pip .venv/bin/pip
"""


@pytest.fixture
def make(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    files = {"pyproject.toml": "", "constraints.txt": "", "pip": '#!/bin/sh\necho pip "$@"'}
    versions = {"python3": "3 11", "newer": "3 12", "old": ""}
    for name, text in (files | {n: PYTHON.format(version=v) for n, v in versions.items()}).items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(*arguments, fails=False):
        environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            ["make", "-s", *arguments], cwd=tmp_path, env=environment, capture_output=True
        )
        assert bool(done.returncode) == fails, done.stderr
        return done.stdout.decode()

    return run


def test_too_old_a_python_makes_nothing(make, tmp_path):
    assert "old is not Python 3.11" in make("install", "PYTHON=old", fails=True)
    assert not (tmp_path / ".venv").exists()


def test_its_own_environment_is_replaced_only_when_it_is_wrong(make, tmp_path):
    assert "--editable" in make("install")
    (tmp_path / ".venv/notes.txt").touch()
    assert not make("install")
    assert "--editable" in make("install", "PYTHON=newer")
    assert not make("install") + make("install", "PYTHON=newer")
    assert "3 12" in (tmp_path / ".venv/bin/python").read_text()
    (tmp_path / ".venv/bin/python").unlink()
    assert "--editable" in make("install")
    assert (tmp_path / ".venv/notes.txt").exists()


def test_another_environment_of_the_wrong_python_is_named_and_left(make, tmp_path):
    subprocess.run(["./old", "-m", "venv"], cwd=tmp_path, check=True)
    assert ".venv has the wrong Python" in make("install", fails=True)
    assert (tmp_path / ".venv/bin/python").read_text() == (tmp_path / "old").read_text()


def test_the_cpu_build_of_torch_is_installed_first(make):
    first, second = make("install-cpu").splitlines()
    assert first.endswith("/whl/cpu torch torchvision")
    assert "--editable" in second
    assert not make("install")
