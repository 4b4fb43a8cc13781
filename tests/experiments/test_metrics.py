import shutil

import numpy as np
import pytest

from wmdl_study.experiments.contract import Estimate
from wmdl_study.experiments.metrics import MeanAbsoluteError, Regret
from wmdl_study.experiments.predictions import load_estimate, save_estimate
from wmdl_study.experiments.results import read_results
from wmdl_study.scenarios.base import Sample, Truth

POWER = """
class Power:
    def __init__(self, p):
        self.p = p

    def __call__(self, estimate, sample):
        return ((estimate.delta - sample.truth.delta) ** self.p).mean()
"""


@pytest.fixture
def study(study):
    study.write("toy_metric.py", POWER)
    study.write("metric/power.yaml", "_target_: toy_metric.Power\np: 2\n")
    return study


def test_the_built_in_metrics():
    sample = Sample(None, None, Truth(np.array([1.0, -2, 3, 0.25]), None, None))
    estimate = Estimate(np.array([-1.0, 1, 3, 0.25]))
    assert MeanAbsoluteError()(estimate, sample) == 5 / 4
    assert Regret()(estimate, sample) == (2 + 4) / 4
    assert Regret(cost=1)(estimate, sample) == (1 + 5) / 4


@pytest.mark.parametrize(("stored", "fits"), [(True, 3), (False, 6)])
def test_a_later_metric_needs_no_refit_if_predictions_were_stored(study, stored, fits):
    study.run(f"store_predictions={stored}", "metrics=[mae]")
    before = study.rows()
    shutil.rmtree("out/checkpoints")
    study.run("metrics=[power]")
    rows = study.rows()
    assert study.fits() == fits
    assert list(rows["power"]) == list(rows["mse"]) == pytest.approx(list(before["mse"]))
    assert list(rows["mae"]) == pytest.approx(list(before["mae"]))
    assert read_results("out").summary["power_mean"].item() == pytest.approx(rows["mse"].mean())


def test_a_folders_metrics_are_scored_in_its_later_rows(study):
    study.run("metrics=[power]")
    study.run("replicates=5")
    assert list(study.rows()["power"]) == list(study.rows()["mse"])


def test_an_edited_metric_is_never_mixed_with_its_old_values(study):
    study.run("metrics=[power]", "store_predictions=true")
    study.write("metric/power.yaml", "_target_: toy_metric.Power\np: 1\n")
    with pytest.raises(SystemExit, match="metric power"):
        study.run("metrics=[power]")
    study.run("metrics=[power]", "replicates=2", "set_aside_stale=true")
    rows = study.rows()
    np.testing.assert_array_equal(rows["power"], [*rows["bias"][:2], np.nan])
    assert study.fits() == 3


def test_a_stored_estimate_comes_back_whole(tmp_path):
    parts = {"a.b": (1.0, 2.0)}, {"p": 0.1}, {"e": 3.0}, {"a.b": 1.4}, {"a.b": 0.2}
    estimate = Estimate(np.array([0.1]), *parts)
    assert load_estimate(tmp_path / save_estimate(estimate, tmp_path)) == estimate
