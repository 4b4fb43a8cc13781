import inspect
import re
from pathlib import Path

from sklearn.base import BaseEstimator

import wmdl
from wmdl import WMDL, plots

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")


def test_every_public_name_has_a_row():
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", PAGE))
    methods = set(dir(WMDL)) - set(dir(BaseEstimator))
    public = {
        *WMDL().get_params(),
        *inspect.signature(WMDL.fit).parameters,
        *(name for name in methods if not name.startswith(("_", "set_"))),
        *(name for name in dir(plots) if name.startswith("plot_")),
        *wmdl.__all__,
    }
    assert public - set(re.findall(r"`(\w+)", first_cells)) == {"WMDL", "fit", "self"}
