"""No run loses a row of a folder, or leaves one beside rows from other data or code."""

import shutil
from contextlib import nullcontext

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from wmdl_study.experiments import definitions, exhibits, runner


@pytest.fixture
def as_library(monkeypatch):
    """Take the toy modules for a library's, in which a change may be harmless."""
    monkeypatch.setattr(definitions, "is_plug_in", lambda module: False)


def test_a_small_run_in_a_clone_keeps_every_row(study):
    study.run("-m", "seed=0,1", "methods=[toy,half]", "metrics=[mae]", "replicates=5")
    before = pd.read_csv("out/replicates.csv")
    shutil.rmtree("out/checkpoints")
    study.run("replicates=2")
    assert study.fits() == 20
    assert_frame_equal(pd.read_csv("out/replicates.csv"), before, rtol=1e-14)


def test_a_clone_can_recompute_and_says_how_far_it_is(study, capsys):
    study.run()
    rows = pd.read_csv("out/replicates.csv")
    shutil.rmtree("out/checkpoints")
    rows.assign(mse=rows["mse"] * 2).to_csv("out/replicates.csv", index=False)
    study.run("recompute=true", "replicates=2")
    assert "by at most 50.00%" in capsys.readouterr().out
    assert list(study.rows()["mse"] / rows["mse"]) == pytest.approx([1, 1, 2])
    study.run("recompute=true")
    assert study.fits() == 6


def test_rows_that_a_pull_brings_are_kept(study):
    study.run()
    study.run("replicates=6", "output_dir=theirs")
    for name in exhibits.DATA_FILES:
        shutil.copy(f"theirs/{name}", "out")
    study.call(exhibits.main, "out")
    study.run()
    assert len(study.rows()) == 6


def test_rows_of_unknown_origin_are_refused(study):
    study.run()
    shutil.rmtree("out/checkpoints")
    (study.root / "out/run.json").unlink()
    with pytest.raises(SystemExit, match=r"run\.json is missing"):
        study.run("methods=[half]")
    assert len(study.rows()) == 3


def test_a_users_edit_replaces_all_rows_of_the_methods_that_import_it(study):
    study.run("methods=[toy,TL]")
    before = study.rows()
    study.write("toy_helper.py", '"""Words."""\nOFFSET = (0.0)  # and layout do not count\n')
    study.run("methods=[toy,TL]")
    assert study.logged() == 6

    study.write("toy_helper.py", "OFFSET = 7.0\n")
    with pytest.raises(SystemExit, match="method toy: other code in toy_helper\nChoose"):
        study.run("methods=[TL]")
    assert_frame_equal(study.rows(), before)
    study.run("methods=[TL]", "replicates=1", "set_aside_stale=true")
    assert study.logged() == 9
    changed = study.rows()["mse"] != before["mse"]
    assert list(changed) == list(before["method"] == "toy")
    kept = pd.read_csv("out/checkpoints/set_aside.csv")
    assert list(kept["mse"]) == pytest.approx(list(before.loc[changed, "mse"]))


def test_an_interrupted_replacement_leaves_the_csvs_whole(study, monkeypatch):
    study.run("replicates=6")
    before, compute = study.rows(), runner.compute

    def interrupted(*arguments):
        yield next(compute(*arguments))
        raise KeyboardInterrupt

    study.write("toy_helper.py", "OFFSET = 7.0\n")
    with monkeypatch.context() as patch:
        patch.setattr(runner, "compute", interrupted)
        with pytest.raises(SystemExit):
            study.run("set_aside_stale=true")
    study.call(exhibits.main, "out")
    assert_frame_equal(study.rows(), before)
    study.run("replicates=1")
    assert (study.rows()["mse"] > before["mse"]).tolist() == [True] * 6


@pytest.mark.usefixtures("as_library")
def test_a_librarys_change_stales_rows_only_if_it_changes_them(study):
    study.run("replicates=20")
    before = study.rows().drop(columns="fingerprint")
    study.write("toy_helper.py", "OFFSET = 0.0\nUNUSED = 1\n")
    for _ in range(2):
        study.run("replicates=20")
        assert study.fits() == 20 + 5
    assert_frame_equal(study.rows().drop(columns="fingerprint"), before)

    study.write("toy_helper.py", "OFFSET = 0.001\n")
    with pytest.raises(SystemExit, match="20 rows in out are stale"):
        study.run()
    study.run("set_aside_stale=true")
    assert study.fits() == 25 + 20
    assert (study.rows()["mse"] != before["mse"]).all()


@pytest.mark.parametrize(
    ("learner", "named"),
    [
        ("sklearn.tree.ExtraTreeRegressor, splitter: best, max_depth: 2", None),
        ("sklearn.tree.ExtraTreeRegressor, max_depth: 2", "ExtraTreeRegressor"),
        ("sklearn.tree.DecisionTreeRegressor, max_depth: 2, ccp_alpha: 1e-12", "ccp_alpha"),
    ],
)
def test_another_class_is_checked_and_another_argument_is_not(study, learner, named):
    study.write("learner/tree.yaml", "{_target_: sklearn.tree.DecisionTreeRegressor, max_depth: 2}")
    study.run("learner=tree", "methods=[TL]")
    study.write("learner/tree.yaml", f"{{_target_: {learner}}}")
    with pytest.raises(SystemExit, match=named) if named else nullcontext():
        study.run("learner=tree", "methods=[TL]")


@pytest.mark.parametrize("named", [True, False])
def test_a_changed_data_file_stales_its_rows(study, named):
    study.write(
        "toy_scenario.py",
        "from wmdl_study.scenarios.paper import Paper\n"
        "def mine(path='noise.txt'):\n"
        "    return Paper(noise=float(open(path).readline()))\n",
    )
    study.write("scenario/mine.yaml", "_target_: toy_scenario.mine\n" + "path: noise.txt" * named)
    (study.root / "noise.txt").write_text("1\n")
    study.run("scenario=mine")
    # A file that the config names counts in full, even where the first sample does not show it.
    (study.root / "noise.txt").write_text("1\n2\n" if named else "2\n")
    with pytest.raises(SystemExit, match="scenario mine: other data in"):
        study.run("scenario=mine", "replicates=5")


def test_the_rows_of_a_method_that_this_command_lacks_stay(study):
    study.run("methods=[toy,half]")
    (study.plug / "estimator/half.yaml").unlink()
    study.run("replicates=4")
    assert study.rows()["method"].value_counts().to_dict() == {"toy": 4, "half": 3}
