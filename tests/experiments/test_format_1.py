"""A folder that commit 8ddf956 wrote with COMMAND opens whole, draws and resumes.

Its figures are left out, and its checkpoints are kept under another name, which git accepts.
"""

import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from wmdl_study.experiments import exhibits, replay
from wmdl_study.experiments.results import read_results, read_rows

OLD = Path(__file__).with_name("format1")
COMMAND = [
    *("-m", "scenario=I,II", "n=200", "n_test=50", "seed=3", "learner=tree"),
    *("learner.max_depth=3", "scenario.n_sources=2", "methods=[TL,SL]"),
]


@pytest.fixture
def folder(study):
    study.write("learner/tree.yaml", "_target_: sklearn.tree.DecisionTreeRegressor\nmax_depth: 6\n")
    return shutil.copytree(OLD, study.root / "out")


def test_it_opens_draws_and_replays(study, folder, capsys):
    results = read_results(folder)
    assert results.cell_columns == ["fusion", "scenario", "n", "n_sources"]
    assert len(results.replicates) == results.summary["replicates"].sum() == 16
    (folder / "table1.tex").write_text("as an earlier release drew it")
    study.call(exhibits.main, "out")
    assert "tabular" in (folder / "table1.tex").read_text()
    study.call(replay.main, "out")
    assert capsys.readouterr().out.count("as stored") == 4


@pytest.mark.parametrize("kept", ["csv", "checkpoints", "both"])
def test_it_resumes_with_every_row_as_it_was(study, folder, kept):
    if kept != "csv":
        (folder / "log").rename(folder / "checkpoints")
    if kept == "checkpoints":
        for name in exhibits.DATA_FILES:
            (folder / name).unlink()
    study.run(*COMMAND, "replicates=5")
    rows = read_results(folder).replicates.drop(columns="fingerprint")
    old = read_rows(OLD / "replicates.csv").drop(columns="fingerprint")
    assert len(rows) == 20
    assert_frame_equal(rows.query("replicate < 4").reset_index(drop=True), old, rtol=1e-12)
