import numpy as np
import pandas as pd
import pytest
from scipy import stats

from wmdl_study.experiments.summary import paired_difference, summarise


def table(values, draws, method="A"):
    number = np.arange(len(values))
    columns = {"replicate": number, "draw": number % draws, "status": "ok", "seconds": 1.0}
    return pd.DataFrame({"n": 1, "method": method, "mse": values, **columns})


VALUES = np.random.default_rng(0).normal(size=(10, 5)) + np.arange(5)  # one column a draw


def test_draws_are_clusters():
    row = summarise(table(VALUES.ravel(), 5), ["n"]).iloc[0]
    means = VALUES.mean(axis=0)
    assert row["mse_mean"] == pytest.approx(VALUES.mean())
    assert row["mse_sd"] == pytest.approx(VALUES.std(ddof=1))
    assert row["mse_mcse"] == pytest.approx(stats.sem(means))
    assert row["mse_sd_within"] == pytest.approx(np.sqrt(VALUES.var(axis=0, ddof=1).mean()))
    assert [row["mse_draw_min"], row["mse_draw_max"]] == pytest.approx([min(means), max(means)])


@pytest.mark.parametrize("draws", [1, 50])
def test_one_draw_or_fresh_draws_give_the_plain_standard_error(draws):
    row = summarise(table(VALUES.ravel(), draws), ["n"]).iloc[0]
    assert row["mse_mcse"] == pytest.approx(stats.sem(VALUES.ravel()))


def test_a_method_that_always_fails_keeps_its_row():
    failing = table([np.nan] * 3, 2, "B").assign(status="failed")
    summary = summarise(pd.concat([failing, table([1, 2, 6], 2)], ignore_index=True), ["n"])
    assert summary[["method", "replicates", "failed"]].to_numpy().tolist() == [
        ["B", 0, 3],
        ["A", 3, 0],
    ]
    np.testing.assert_array_equal(summary["mse_mean"], [np.nan, 3])


def test_paired_difference_is_a_paired_t_test():
    a, b = VALUES[:, 0], VALUES[:, 1]
    rows = pd.concat([table(a, 10), table(b[:8], 10, "B").iloc[::-1]], ignore_index=True)
    row, test = paired_difference(rows, ["n"], "A", "B").iloc[0], stats.ttest_rel(a[:8], b[:8])
    assert row["mean"] / row["mcse"] == pytest.approx(test.statistic)
    assert row["df"] == test.df


def test_the_sd_within_draws_needs_two_replicates_a_draw():
    assert np.isnan(summarise(table(VALUES.ravel()[:11], 10), ["n"])["mse_sd_within"].item())


def test_performance_measures_follow_the_formulas_of_morris_white_and_crowther():
    rng, n = np.random.default_rng(1), 400
    estimate, se = rng.normal(1.1, 0.5, n), rng.uniform(0.4, 0.6, n)
    rows = table(np.ones(n), n).assign(
        estimate_a=estimate,
        se_a=se,
        truth_a=1.0,
        lower_a=estimate - 2 * se,
        upper_a=estimate + 2 * se,
    )
    row = summarise(rows, ["n"]).iloc[0]
    empirical, model = estimate.std(ddof=1), np.sqrt(np.mean(se**2))
    power = np.mean(np.abs(estimate) > 2 * se)
    expected = {
        "bias": (estimate.mean() - 1, empirical / np.sqrt(n)),
        "empse": (empirical, empirical / np.sqrt(2 * (n - 1))),
        "modelse": (model, np.sqrt(np.var(se**2, ddof=1) / (4 * n * model**2))),
        "power": (power, np.sqrt(power * (1 - power) / (n - 1))),
    }
    for measure, values in expected.items():
        assert (row[f"{measure}_a_mean"], row[f"{measure}_a_mcse"]) == pytest.approx(values)
