import numpy as np
import pytest

from wmdl_study.experiments.contract import Estimate
from wmdl_study.experiments.replicate import Replicate, run_replicate
from wmdl_study.experiments.scoring import score
from wmdl_study.scenarios.base import Truth
from wmdl_study.scenarios.paper import Paper

TRUTH = Truth(np.array([1.0, 2.0]), None, None, estimands={"ate": 1.0, "groups": np.arange(4)})


def test_metrics():
    estimate = Estimate(
        np.array([2.0, -1.0]),
        intervals={"ate": (1.5, 2.0), "groups": (np.full(4, 0.5), np.arange(1, 5))},
        p_values={"equal": 0.049, "zero": 0.05},
        extras={"trees": 7},
    )
    assert score(estimate, TRUTH) == {
        "mse": 5,
        "bias": -1,
        "covered_ate": 0,
        "width_ate": 0.5,
        "lower_ate": 1.5,
        "upper_ate": 2,
        "estimate_ate": 1.75,
        "se_ate": pytest.approx(0.25 / 1.959964),
        "truth_ate": 1,
        "covered_groups": 0.75,
        "width_groups": 2,
        "rejected_equal": 1,
        "rejected_zero": 0,
        "extra_trees": 7,
    }


def test_an_interval_is_recorded_even_without_a_true_value():
    intervals = {"other": (1, 4), "delta": ([0, 3], [2, 4])}
    estimate = Estimate(TRUTH.delta, intervals, estimates={"other": 2}, std_errors={"other": 0.7})
    row = score(estimate, TRUTH)
    other = {key.removesuffix("_other"): row[key] for key in row if key.endswith("_other")}
    assert other == {"lower": 1, "upper": 4, "width": 3, "estimate": 2, "se": 0.7}
    assert row["covered_delta"] == 0.5


@pytest.mark.parametrize("fusion", ["homogeneous", "heterogeneous"])
def test_the_papers_scenario_has_a_true_average_effect(fusion):
    truth = Replicate("I", fusion, 40, 0, 0, 1, 10**6).sample(Paper()).truth
    assert truth.estimands["average"] == pytest.approx(2 * truth.delta.mean(), abs=0.008)


@pytest.mark.parametrize(
    ("estimate", "named"),
    [
        (Estimate(np.zeros((2, 1))), "shape"),
        (Estimate(np.array([0, np.nan])), "mse"),
        (Estimate(np.zeros(2), {"ate": (-np.inf, np.inf)}), "width_ate"),
        (Estimate(np.zeros(2), p_values={"equal": np.nan}), "rejected_equal"),
    ],
)
def test_an_unusable_estimate_is_a_failure(estimate, named):
    with pytest.raises(ValueError, match=named):
        score(estimate, TRUTH)


@pytest.mark.parametrize(("draws", "distinct"), [(1, 1), (3, 3), (None, 6)])
def test_cells_share_their_draws_and_not_their_units(draws, distinct):
    class Streams:
        def sample(self, n, n_test, fusion, design, rng):
            return design.random(), rng.random()

    replicates = [
        Replicate("I", "homogeneous", n, k, 0, draws, 9) for n in (1, 2) for k in range(6)
    ]
    designs, units = zip(*(r.sample(Streams()) for r in replicates), strict=True)
    assert (len(set(designs)), len(set(units))) == (distinct, 12)


def test_only_an_oracle_sees_the_truth():
    def plain(task):
        return Estimate(task.truth.delta)

    def oracle(task):
        return plain(task)

    oracle.oracle = True
    replicate = Replicate("I", "homogeneous", 40, 0, 0, 1, 9)
    failed, ok = run_replicate(replicate, Paper(), {"plain": plain, "oracle": oracle})
    assert (failed["status"], ok["mse"]) == ("failed", 0)
