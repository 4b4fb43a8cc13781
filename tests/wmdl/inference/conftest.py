import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL
from wmdl.data.dataset import Nuisances
from wmdl.data.inputs import check_fit_input
from wmdl.inference.scores import Scores


@pytest.fixture(scope="session")
def trial():
    """Three sites with shifted ages and the CATE 1 + (age - 50) / 10 + [sex is M]."""

    def draw(seed=0, n=900, gap=0.0):
        rng = np.random.default_rng(seed)
        site = rng.choice(["A", "B", "C"], n)
        table = pd.DataFrame(
            {
                "age": rng.normal(50, 10, n) + 5 * (site == "B"),
                "sex": rng.choice(["F", "M"], n),
                "dose": rng.uniform(size=n),
                "site": site,
                "arm": rng.integers(2, size=n),
            },
            index=rng.permutation(n),
        )
        table["tau"] = 1 + (table.age - 50) / 10 + (table.sex == "M") + gap * (site == "C")
        return table.assign(y=table.dose + table.arm * table.tau + rng.normal(size=n))

    return draw


@pytest.fixture(scope="session")
def fit():
    def run(table, target=None, fusion="auto", **extra):
        return WMDL(target, fusion=fusion, random_state=0).fit(
            table[["age", "sex", "dose"]], table.y, treatment=table.arm, source=table.site, **extra
        )

    return run


@pytest.fixture(scope="session")
def model(trial, fit):
    return fit(trial(), "A")


@pytest.fixture(scope="session")
def plain_scores():
    """The textbook AIPW score."""

    def compute(model):
        data, p = model.data_, model.nuisances_.propensity
        treated = model.nuisances_.main_effect + model.oof_effect_ / 2
        control = model.nuisances_.main_effect - model.oof_effect_ / 2
        w = data.arm > 0
        return treated - control + w * (data.y - treated) / p - ~w * (data.y - control) / (1 - p)

    return compute


@pytest.fixture(scope="session")
def known_scores():
    """Scores of a randomised trial whose fitted outcome and CATE are zero: cheap, and poor."""

    def build(X, y, treated, source, propensity=0.5, pooled=False, **extra):
        data, _ = check_fit_input(X, y, treatment=treated, source=source, **extra)
        zero, one = np.zeros(len(y)), np.ones(len(y))
        nuisances = Nuisances(
            np.arange(len(y)) % 5, zero, propensity * one, zero > 0, one > 0, one, one
        )
        return Scores(data, nuisances, zero, zero, lambda: np.zeros(len(data.X_target)), pooled)

    return build
