import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def make(folder, *arguments):
    """What make runs, with nothing inherited from a make that may be running the tests."""
    command = ["make", ".venv/.installed", *arguments]
    env = {"PATH": os.environ["PATH"]}
    return subprocess.check_output(command, cwd=folder, env=env, text=True)


@pytest.fixture
def checkout(tmp_path):
    """A finished .venv. Its pip is an empty module, so that installing takes no time."""
    folder = tmp_path / "a checkout"
    venv.create(folder / ".venv", symlinks=True)
    (next(folder.glob(".venv/lib/*/site-packages")) / "pip.py").touch()
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    (folder / ".python-version").write_text(sysconfig.get_python_version())
    make(folder, "STALE=")
    return folder


def test_a_sound_venv_is_kept(checkout):
    assert "up to date" in make(checkout, "-n")
    assert "up to date" in make(checkout, "-n", f"PYTHON={sys.executable}")
    commands = make(checkout, "-n", "--what-if=constraints.txt")
    assert "pip install" in commands
    assert "--clear" not in commands


@pytest.mark.parametrize("lost", [".installed", "bin/python", "lib/*/site-packages/pip.py"])
def test_a_broken_venv_is_rebuilt(checkout, lost):
    next(checkout.glob(f".venv/{lost}")).unlink()
    assert "--clear" in make(checkout, "-n")


def test_a_moved_venv_is_rebuilt(checkout):
    assert "--clear" in make(checkout.rename(checkout.with_name("moved")), "-n")


def test_a_venv_of_another_python_is_rebuilt(checkout):
    assert "--clear" in make(checkout, "-n", "PYTHON=echo another")
    (checkout / ".python-version").write_text("3.99")
    assert "python3.99 -m venv --clear" in make(checkout, "-n")


def test_a_venv_with_xgboost_cpu_is_rebuilt(checkout):
    (next(checkout.glob(".venv/lib/*/site-packages")) / "xgboost_cpu-3.2.0.dist-info").mkdir()
    assert "--clear" in make(checkout, "-n")
