"""Any setting can be swept into one table, and gives the rows that it would give alone."""

import pytest

from wmdl_study.experiments import app
from wmdl_study.experiments.results import read_results

TREES = "_target_: sklearn.tree.DecisionTreeRegressor\nmax_depth: {}\n"


@pytest.fixture
def study(study):
    study.write("learner/tree.yaml", TREES.format(6))
    study.write("learner/stump.yaml", TREES.format(1))
    study.defaults += " learner=tree"
    return study


def overlay(study, keys):
    block = f"{{scenario: I, fusion: homogeneous, n: 40, {keys}}}"
    study.write("experiment/own.yaml", f"# @package _global_\ngrid:\n  - {block}\n")


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("seed", [0, 1]),
        ("draws", ["1", "null"]),
        ("n_test", [10, 20]),
        ("learner", ["stump", "tree"]),
        ("learner.max_depth", [2, 4]),
        ("+learner.min_samples_leaf", [1, 5]),
        ("+estimators.toy.scale", [1, 2]),
    ],
)
def test_a_swept_key_is_a_column_of_both_tables(study, key, values):
    column, listed = key.lstrip("+"), ",".join(map(str, values))
    methods = "methods=[toy,TL]"
    study.run("-m", methods, f"{key}={listed}")
    swept = study.rows()
    assert list(read_results("out").summary[column]) == [v for v in values for _ in "ab"]
    first, last = (list(swept.loc[swept[column] == value, "mse"]) for value in values)
    assert first != last

    study.run(methods, f"{key}={values[1]}", "output_dir=alone")
    assert list(study.rows("alone")["mse"]) == last

    overlay(study, f"{key}: [{listed}]")
    arguments = study.arguments(["experiment=own", methods, "output_dir=grid"])
    study.call(app.main, *(a for a in arguments if not a.startswith(f"{key}=")))
    assert study.rows("grid").equals(swept)


def test_a_method_that_ignores_the_swept_key_is_fitted_once(study):
    study.run("-m", "methods=[toy,TL]", "learner.max_depth=1,2,3")
    assert (study.fits(), len(study.rows())) == (3, 18)


def test_earlier_rows_join_a_sweep_at_their_own_value(study):
    study.run("methods=[TL]")
    study.run("-m", "methods=[TL]", "learner.max_depth=2,4")
    study.run("methods=[TL]", "learner.max_depth=6")
    study.run("methods=[TL]")
    assert list(read_results("out").summary["learner.max_depth"]) == [2, 4, 6]
    assert study.logged() == 9


def test_an_argument_that_no_file_sets_is_blank_where_it_was_not_given(study):
    study.run("methods=[TL]")
    study.run("methods=[TL]", "+learner.min_samples_leaf=5")
    study.run("methods=[TL]")
    assert list(read_results("out").summary["learner.min_samples_leaf"].fillna(0)) == [5, 0]


def test_a_new_variant_adds_no_column(study):
    study.run()
    study.run("methods=[mine]", "+estimators.mine={base:toy,scale:3}")
    study.run("methods=[other]", "+estimators.other.base=toy", "+estimators.other.scale=4")
    results = read_results("out")
    assert results.cell_columns == ["fusion", "scenario", "n"]
    assert list(results.summary["method"]) == ["toy", "mine", "other"]


def test_an_edited_file_is_not_mixed_into_a_longer_sweep(study):
    study.run("-m", "methods=[TL]", "learner.max_depth=2,4")
    study.write("learner/tree.yaml", TREES.format(6) + "min_samples_leaf: 5\n")
    with pytest.raises(SystemExit, match="min_samples_leaf was not set, is now 5"):
        study.run("methods=[TL]", "learner.max_depth=8")


def test_a_misspelt_learner_key_in_a_grid_is_refused(study):
    overlay(study, "learner.max_dept: [2, 4]")
    with pytest.raises(SystemExit, match=r"Did you mean 'learner\.max_depth'"):
        study.run("experiment=own")


def test_a_swept_scenario_takes_a_fixed_parameter(study):
    study.run("-m", "scenario=I,II", "scenario.n_sources=2")
    assert list(study.rows()["n_sources"]) == [2] * 6
