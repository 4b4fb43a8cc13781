import json

import pytest
from pandas.testing import assert_frame_equal

from wmdl_study.experiments import exhibits, replay
from wmdl_study.experiments.results import read_results


def test_a_row_ignores_order_count_and_other_methods(study):
    study.run("methods=[half]", "replicates=2", "output_dir=alone")
    study.run("methods=[toy,half]", "replicates=4")
    among_others = study.rows().query("method == 'half' and replicate < 2").reset_index(drop=True)
    assert_frame_equal(among_others, study.rows("alone"), check_exact=True)
    assert study.rows()["mse"].is_unique


def test_only_new_rows_are_computed(study):
    study.run()
    study.run("replicates=5", "methods=[half,toy]")
    study.run("replicates=2")
    assert study.logged() == len(study.rows()) == 10


def test_a_sweep_leaves_one_table_with_varied_parameters_as_columns(study):
    study.run("-m", "scenario=I,II", "scenario.noise=0.1,2")
    study.run("scenario=I", "scenario.noise=2.0")
    summary = read_results("out").summary
    assert summary[["scenario", "noise", "replicates"]].to_numpy().tolist() == [
        [scenario, noise, 3] for scenario in ("I", "II") for noise in (0.1, 2)
    ]
    assert summary["mse_mean"].is_unique
    assert study.logged() == 12


def test_a_users_scenario_and_overlay(study):
    study.write(
        "toy_scenario.py",
        "from wmdl_study.scenarios.paper import Paper\nclass Mine(Paper): ...\n",
    )
    study.write("scenario/mine.yaml", "_target_: toy_scenario.Mine\n")
    study.write(
        "experiment/own.yaml",
        "# @package _global_\nscenario: {noise: 1}\ngrid:\n"
        "  - {scenario: mine, fusion: homogeneous, n: 40, n_sources: [2, 5]}\n"
        "  - {scenario: I, fusion: homogeneous, n: 40, only: [half]}\n",
    )
    study.run("experiment=own", "methods=[toy,half]")
    summary = read_results("out").summary.fillna({"n_sources": 0})
    assert summary[["scenario", "n_sources", "noise", "method"]].to_numpy().tolist() == [
        ["I", 0, 1, "half"],
        *(["mine", k, 1, method] for k in (2, 5) for method in ("toy", "half")),
    ]


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("replicats=3", "replicats"),
        ("replicates=0", "replicates=0"),
        ("draws=0", "draws=0"),
        ("n=5", "n=5"),
        ("n_jobs=0", "n_jobs=0"),
        ("fusion=homogenous", "Did you mean 'homogeneous'"),
        ("methods=[WMLD]", "Did you mean 'WMDL'"),
        ("methods=[]", "methods is empty"),
        ("scenario=III", "III"),
        ("scenario.nois=1", "nois"),
        ("scenario.noise=-1", "noise=-1"),
        ("learner.max_dept=3", "max_dept"),
        ("+estimators.toy.scael=2", "scael"),
        ("+estimators.tyo.scale=2", "tyo"),
        ("+estimators.toy.base=half", "own base"),
        ("metrics=[regert]", "Did you mean 'regret'"),
        ("hydra/launcher=joblib", "Add -m"),
        ("experiment=swept", "Add -m"),
        ("scenario=plasmode", "needs a `path`"),
        ("backend=dask", "address"),
    ],
)
def test_bad_settings_fail_by_name_before_any_work(study, capsys, override, named):
    study.write("experiment/swept.yaml", "# @package _global_\nhydra: {sweeper: {params: {n: 9}}}")
    with pytest.raises(SystemExit) as stop:
        study.run(override)
    assert stop.value.code
    message = f"{stop.value.code} {capsys.readouterr().err}"
    assert named in message
    assert "Traceback" not in message
    assert not (study.root / "out").exists()


def test_failures_are_recorded_counted_and_replayed(study):
    with pytest.raises(SystemExit, match="rows failed"):
        study.run("-m", "n=40,50", "+estimators.toy.fail_below=0.5", "replicates=8")
    rows, summary = study.rows(), read_results("out").summary
    failed = rows[rows["status"] == "failed"]
    assert set(failed["error"]) == {"RuntimeError: no luck"}
    assert 0 < len(failed) == summary["failed"].sum() < 16
    assert list(summary["replicates"] + summary["failed"]) == [8, 8]
    assert list(summary["mse_mean"]) == pytest.approx(list(rows.groupby("n")["mse"].mean()))
    for which in (["--failed"], ["--line", str(failed.index[-1] + 2)]):
        with pytest.raises(RuntimeError, match="no luck"):
            study.call(replay.main, "out", *which)


def test_replay_tells_whether_results_match_the_code(study, capsys):
    study.run("methods=[toy,half]")
    study.call(replay.main, "out")
    assert capsys.readouterr().out.count("as stored") == 2
    study.write("toy_helper.py", "OFFSET = 1e-2\n")
    with pytest.raises(SystemExit, match="2 of 2 rows differ"):
        study.call(replay.main, "out")
    assert "toy now has other code in toy_helper" in capsys.readouterr().out


def test_replay_allows_the_same_code_another_processors_rounding(study, capsys):
    study.run("methods=[toy]")
    path, rows = study.root / "out/replicates.csv", study.rows()
    rows.assign(mse=1.2 * rows["mse"]).to_csv(path, index=False)
    study.call(replay.main, "out")
    assert "near the stored row" in capsys.readouterr().out
    rows.assign(mse=2.2 * rows["mse"]).to_csv(path, index=False)
    with pytest.raises(SystemExit, match="1 of 1 rows differ"):
        study.call(replay.main, "out")


def test_files_of_the_user_and_of_newer_releases_are_left_alone(study):
    study.run()
    (study.root / "out/README.md").write_text("my notes")
    with pytest.raises(SystemExit, match="not written by wmdl-exhibits"):
        study.call(exhibits.main, "out", "--script", "wmdl_study.scripts.overview")
    assert (study.root / "out/README.md").read_text() == "my notes"

    run = study.root / "out/run.json"
    run.write_text(json.dumps(json.loads(run.read_text()) | {"format": 99}))
    with pytest.raises(SystemExit, match="upgrade wmdl"):
        study.call(replay.main, "out")

    (study.root / "out/replicates.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit, match="not this program's"):
        study.run()
    assert (study.root / "out/replicates.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("name", ["summary.csv", "replicates.csv", "run.json"])
def test_a_users_file_with_one_of_our_names_is_not_replaced(study, name):
    (study.root / name).write_bytes(b"caf\xe9,total\n1,2\n")
    with pytest.raises(SystemExit, match=f"{name} is not this program's"):
        study.run("output_dir=.")
    assert (study.root / name).read_bytes() == b"caf\xe9,total\n1,2\n"


@pytest.mark.parametrize("name", ["wmdl_study.scripts.papr", "no_such.module"])
def test_a_misspelt_exhibit_module_fails_before_any_work(study, name):
    with pytest.raises(SystemExit, match=name):
        study.run("plot=true", f"exhibits={name}")
    assert not (study.root / "out").exists()


def test_a_tilde_in_the_output_folder_is_the_home_folder(study, monkeypatch):
    monkeypatch.setenv("HOME", str(study.root / "home"))
    study.run("-m", "n=40,50", "output_dir=~/out")
    assert len(study.rows("home/out")) == 6
    assert not (study.root / "~").exists()


def test_a_sweep_that_changes_directory_still_leaves_one_table(study):
    study.run("-m", "n=40,50", "hydra.job.chdir=true")
    assert len(study.rows()) == 6


def test_a_folder_named_like_a_column_merges_nothing(study):
    study.run("-m", "n=40,50", "output_dir='n=3000/seed=1'")
    study.run("-m", "n=40,50")
    assert_frame_equal(study.rows("n=3000/seed=1"), study.rows())


def test_exhibits_replace_their_own_files_only(study):
    (study.root / "out").mkdir()
    (study.root / "out/mse.pdf").write_text("mine")
    with pytest.raises(SystemExit, match=r"mse\.pdf\. Move them"):
        study.run("plot=true")
    assert (study.root / "out/mse.pdf").read_text() == "mine"
    (study.root / "out/mse.pdf").unlink()
    study.call(exhibits.main, "out")
    study.run("plot=true", "replicates=4")
    assert "| 1 | toy | 4 |" in (study.root / "out/README.md").read_text("utf-8")

    (study.root / "out/ranking.csv").write_text("edited")
    with pytest.raises(SystemExit, match=r"ranking\.csv"):
        study.call(exhibits.main, "out")
    assert (study.root / "out/ranking.csv").read_text() == "edited"


def test_a_parameter_can_be_set_without_naming_the_scenario(study):
    study.run("+scenario.n_sources=5")
    assert list(study.rows()["n_sources"]) == [5] * 3


def test_the_index_gives_each_question_and_its_finding(study):
    study.run("output_dir=results/mine", "exhibits=wmdl_study.scripts.overview")
    study.call(exhibits.main, "results")
    page = (study.root / "results/README.md").read_text("utf-8")
    finding = (study.root / "results/mine/README.md").read_text("utf-8").split("\n\n")[2]
    assert finding.startswith("The error is ")
    assert f"### [Which method has the least error?](mine/README.md)\n\n{finding}\n" in page
