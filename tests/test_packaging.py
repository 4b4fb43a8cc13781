import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PLAIN = PROJECT["dependencies"]
EVERY = PLAIN + [line for extra in PROJECT["optional-dependencies"].values() for line in extra]

FIT = """
import sys
import numpy as np
from wmdl import *

rng = np.random.default_rng(0)
X, y, treated = rng.normal(size=(200, 2)), rng.normal(size=200), rng.random(200) < 0.5
WMDL(target=0).fit(X, y, treatment=treated, source=np.arange(200) % 2).summary()
print(*sys.modules)
"""


def test_a_fit_loads_none_of_the_studys_libraries():
    run = subprocess.run([sys.executable, "-c", FIT], capture_output=True, text=True, check=True)
    loaded = set(run.stdout.split())
    assert "wmdl.estimator" in loaded
    assert not loaded & {
        "wmdl_study",
        "xgboost",
        "econml",
        "numba",
        "hydra",
        "omegaconf",
        "filelock",
    }


def imported(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "requirements"),
    [
        ("wmdl", PLAIN),
        ("scenarios", EVERY),
        ("scripts", PLAIN),
        ("experiments", EVERY),
        ("tests", EVERY),
    ],
)
def test_every_imported_library_is_declared(folder, requirements):
    declared = {canonicalize_name(Requirement(line).name) for line in requirements} | {"wmdl"}
    homes = packages_distributions()
    libraries = set(imported(folder)) & set(homes)
    assert "numpy" in libraries
    assert not [
        name for name in libraries if declared.isdisjoint(map(canonicalize_name, homes[name]))
    ]
