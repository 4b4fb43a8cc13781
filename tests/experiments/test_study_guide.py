"""The plug-in examples of docs/study.md run as printed."""

import itertools
import re
import shlex
from pathlib import Path

import pytest

from wmdl_study.experiments import app
from wmdl_study.experiments.results import read_results

GUIDE = (Path(__file__).parents[2] / "docs/study.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def _files(study):
    for block in re.findall(r"```\w+\n(.*?)```", GUIDE, re.DOTALL):
        if name := re.search(r"^# (mine/\S+)$", block, re.MULTILINE):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(block)


def run(study, scenario, *more):
    command = re.search(rf"wmdl-study (--config-dir mine .*scenario={scenario} .*)", GUIDE)[1]
    study.call(app.main, *shlex.split(command), "n_jobs=1", "plot=false", *more)


def test_the_guides_plasmode(study):
    people = itertools.product(["NY", "MN"], range(20, 80, 3), ["", 22, 31], ["yes", "no"])
    lines = ["clinic,age,bmi,smokes", *(",".join(map(str, person)) for person in people)]
    Path("patients.csv").write_text("\n".join(lines))
    run(study, "clinics")
    assert list(read_results("clinics").summary["replicates"]) == [3] * 4


def test_the_guides_own_scenario_method_metric_and_experiment(study):
    run(study, "sine", "metrics=[worst]")
    rows = read_results("sine").replicates
    assert (rows["worst"] ** 2 > rows["mse"]).all()
    mse = read_results("sine").summary.set_index("method")["mse_mean"]
    assert mse["WMDL+"] < mse["means"] / 4

    overrides = "experiment=noise methods=[means] replicates=1 n_jobs=1"
    study.call(app.main, "--config-dir", "mine", *overrides.split())
    assert list(read_results("outputs/noise").summary["noise"]) == [0.5, 2, 0.5, 2]
    assert Path("outputs/noise/mse.png").exists()
