from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from wmdl_study.experiments.catalogue import Catalogue, build
from wmdl_study.experiments.config import Config
from wmdl_study.experiments.covariates import CovariateReader
from wmdl_study.experiments.replicate import Replicate, run_replicate
from wmdl_study.scenarios.plasmode import Plasmode

CONF = files("wmdl_study.conf")
# One method of each way in which the covariates reach a learner.
METHODS = ["WMDL", "WMDL+", "linear", "XL-s", "CF", "LinearDML", "MSR", "EconML-average"]


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 300
    columns = {
        "site": np.repeat(["b", "a", "c"], [150, 100, 50]),
        "age": rng.integers(20, 80, n),
        "bmi": np.where(rng.random(n) < 0.2, np.nan, rng.normal(26, 4, n).round(1)),
        "smokes": rng.choice(["yes", "no", "once", None], n),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def plasmode(table, tmp_path):
    def make(separator=",", **arguments):
        table.to_csv(path := tmp_path / "people.csv", index=False, sep=separator)
        given = {"covariates": ["age", "bmi", "smokes"], "source": "site", "target": "b"}
        return Plasmode(CovariateReader(), str(path), **given | arguments)

    return make


def draw(scenario, n=60_000, fusion="homogeneous"):
    return Replicate("plasmode", fusion, n, 0, 0, 1, 100).sample(scenario)


def test_formulas_are_in_the_tables_own_terms(plasmode, table):
    sample = draw(plasmode(";", effect="age / 50 + (smokes == 'yes')", baseline=3, treatment=0))
    own = table[table["site"] == "b"]
    effect = own["age"] / 50 + (own["smokes"] == "yes")
    assert sample.truth.estimands["average"] == pytest.approx(effect.mean())
    assert set((2 * sample.truth.delta).round(9)) <= set(effect.round(9))
    data = sample.data
    assert np.bincount(data.source).tolist() == [0, 30_000, 20_000, 10_000]
    assert data.y[data.treatment == 0].mean() == pytest.approx(3, abs=0.02)
    assert np.isnan(data.X).mean(axis=0) == pytest.approx([0, 0.2, 0, 0, 0], abs=0.05)


def test_a_source_in_two_spellings_is_refused(plasmode, table):
    table.loc[0, "site"] = "B."
    with pytest.raises(ValueError, match="look like one"):
        plasmode()


def test_numbers_can_be_read_as_codes(table, tmp_path):
    table.to_csv(path := tmp_path / "people.csv")
    read = CovariateReader(categorical=["age"])(str(path), ["age", "bmi"], None)
    assert read["age"].cat.categories.size == table["age"].nunique()
    np.testing.assert_array_equal(read["bmi"], table["bmi"])


@pytest.mark.parametrize("outcome", ["continuous", "binary"])
@pytest.mark.parametrize("fusion", ["homogeneous", "heterogeneous"])
def test_weighting_by_the_true_propensity_finds_the_true_average(plasmode, outcome, fusion):
    sample = draw(plasmode(outcome=outcome, disagreement=2), fusion=fusion)
    data, p = sample.data, sample.truth.propensity
    scores = (data.y * (data.treatment - p) / (p * (1 - p)))[data.source == 1]
    error = scores.std() / np.sqrt(len(scores))
    assert scores.mean() == pytest.approx(sample.truth.estimands["average"], abs=3.5 * error)


def test_text_and_gaps_reach_the_built_in_methods(plasmode):
    learner = OmegaConf.to_container(OmegaConf.create((CONF / "learner/fast.yaml").read_text()))
    catalogue = Catalogue(Config(learner=learner | {"n_estimators": 20}), [CONF])
    methods = {name: build(name, catalogue.method(name)) for name in METHODS}
    replicate = Replicate("plasmode", "homogeneous", 600, 0, 0, 1, 100)
    rows = run_replicate(replicate, plasmode(effect=4, noise=0.1), methods, record_errors=False)
    assert max(abs(row["bias"]) for row in rows) < 0.2  # delta is 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"covariates": ["agee"]}, "no column 'agee'"),
        ({"target": "d"}, "one of the sources: a, b, c"),
        ({"target": None}, "one of the sources"),
        ({"source": "smokes", "covariates": ["age"]}, "has no source"),
        ({"effect": "weight * 2"}, "'weight' is not defined"),
        ({"effect": "1 / (age - age)"}, "not finite"),
        ({"outcome": "count"}, "'continuous' or 'binary'"),
    ],
)
def test_bad_settings_are_refused_by_name(plasmode, arguments, named):
    with pytest.raises(ValueError, match=named):
        plasmode(**arguments)
