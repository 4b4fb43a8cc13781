from importlib.resources import files

import numpy as np
import pytest
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from wmdl_study.experiments import app  # noqa: F401  registers the schema
from wmdl_study.experiments.catalogue import Catalogue, build
from wmdl_study.experiments.definitions import define
from wmdl_study.experiments.grid import plan_cells
from wmdl_study.experiments.replicate import Replicate, run_replicate
from wmdl_study.scripts.published import published

CONF = files("wmdl_study.conf")


def names(group):
    return sorted(file.name.removesuffix(".yaml") for file in (CONF / group).iterdir())


def load(*overrides):
    with initialize_config_module("wmdl_study.conf"):
        config = OmegaConf.to_object(compose("config", list(overrides)))
    return config, Catalogue(config, [CONF])


@pytest.fixture(scope="module")
def catalogue():
    return load("learner.n_estimators=5")[1]


@pytest.mark.parametrize("experiment", names("experiment"))
def test_every_overlay_plans_and_builds(experiment):
    config, catalogue = load(f"experiment={experiment}")
    catalogue.check_mentions()
    plan = plan_cells(config, None, {})
    assert {name for methods in plan.values() for name in methods} == set(config.methods)
    for name in config.methods:
        assert callable(build(name, catalogue.method(name)))
    for cell in plan:
        assert build(cell.scenario, catalogue.scenario(cell.scenario, dict(cell.parameters))).sample
    assert files("wmdl_study.scripts").joinpath(f"{config.exhibits.split('.')[-1]}.py").is_file()
    assert config.name == experiment


@pytest.mark.parametrize("name", names("estimator"))
def test_every_method_builds(catalogue, name):
    assert callable(build(name, catalogue.method(name)))


@pytest.mark.parametrize("name", sorted(set(names("scenario")) - {"plasmode"}))
def test_every_scenario_is_repeatable_and_aligned(catalogue, name):
    scenario = build(name, catalogue.scenario(name, {}))
    replicate = Replicate(name, "homogeneous", 3000, 0, 1, 1, 50)
    first, second = replicate.sample(scenario), replicate.sample(scenario)
    data, truth = first.data, first.truth
    np.testing.assert_array_equal(data.y, second.data.y)
    columns = (data.X, data.treatment, data.source, truth.main_effect, truth.propensity)
    assert {len(column) for column in columns} == {len(data.y)}
    assert first.X_test.shape == (*truth.delta.shape, data.X.shape[1])


def test_the_paper_overlay_covers_table_1_and_figure_2():
    plan = plan_cells(load("experiment=paper")[0], None, {})
    planned = {(*cell.columns.values(), name) for cell, methods in plan.items() for name in methods}
    table = set(published()[["fusion", "scenario", "n", "method"]].itertuples(index=False))
    assert len(table) == 96
    assert table <= planned
    assert {row[1:] for row in planned - table if row[3] != "WMDL+"} == {
        ("II", n, name) for n in (4000, 6000) for name in ("MDL", "WMDL")
    }


@pytest.mark.parametrize(
    ("overrides", "scenario", "cells"),
    [
        (["n=500"], None, 4),
        (["fusion=homogeneous"], None, 6),
        (["methods=[TL]"], None, 8),
        ([], "I", 4),
        ([], "another", 8),
    ],
)
def test_overrides_select_or_replace_cells(overrides, scenario, cells):
    assert len(plan_cells(load("experiment=paper", *overrides)[0], scenario, {})) == cells


def test_a_variant_merges_arguments_unless_it_changes_the_target():
    _, catalogue = load(
        "+estimators.a={base:TL,learner:{max_depth:2}}",
        "+estimators.b={base:TL,learner:{_target_:sklearn.svm.SVR}}",
    )
    assert catalogue.method("a")["learner"] == catalogue.method("TL")["learner"] | {"max_depth": 2}
    assert catalogue.method("b")["learner"] == {"_target_": "sklearn.svm.SVR"}


def test_the_library_is_in_the_fingerprint_of_its_own_rows_only(catalogue):
    assert {"wmdl.estimator", "wmdl.weights", "xgboost"} <= set(
        define(catalogue.method("MDL"))["code"]
    )
    code = define(catalogue.method("CF"))["code"]
    assert {"numba", "wmdl_study.experiments.methods.pooled"} <= set(code)
    assert not [module for module in code if module.split(".")[0] == "wmdl"]


def test_sharing_fits_changes_no_row(catalogue):
    replicate = Replicate("II", "heterogeneous", 300, 0, 1, 1, 50)
    scenario = build("II", catalogue.scenario("II", {"n_sources": 3}))
    methods = {m: build(m, catalogue.method(m)) for m in ("DL", "WDL", "MDL", "WMDL", "XL", "TL")}
    together = run_replicate(replicate, scenario, methods, record_errors=False)
    alone = [run_replicate(replicate, scenario, {m: methods[m]})[0] for m in methods]
    assert [row["mse"] for row in together] == [row["mse"] for row in alone]
    assert len({row["mse"] for row in alone}) == len(methods)
