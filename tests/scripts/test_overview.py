"""The exhibits of a sweep, on made-up rows whose findings are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import summarise
from wmdl_study.scripts import leaderboard, overview, style

DEPTH = "learner.max_depth"


@pytest.fixture
def figures(monkeypatch):
    saved = {}
    monkeypatch.setattr(style, "save", lambda f, _, name, caption: saved.update({name: f}) or name)
    return saved


@pytest.fixture
def rows():
    """A is best at depth 4, and B ignores the depth."""
    noise = np.random.default_rng(0).normal(0, 0.05, (9, 6))
    return pd.DataFrame(
        {"fusion": "homogeneous", "scenario": scenario, "n": 100, DEPTH: depth, "method": method}
        | {"replicate": r, "draw": r, "status": "ok", "seconds": 0.0}
        | {"mse": 1 + abs(depth - 4) + noise[depth, r] if method == "A" else 4 + noise[0, r]}
        | {"fingerprint": f"{scenario}{method}{depth * (method == 'A')}"}
        for scenario, depth, method, r in product(["I", "II"], [2, 4, 8], "AB", range(6))
    )


def results(rows, folder, **config):
    summary = summarise(rows, ["fusion", "scenario", "n", DEPTH])
    return Results(folder, rows, summary, {"config": config})


def test_the_figure_has_a_line_a_method_and_a_panel_a_scenario(rows, figures, tmp_path):
    overview.draw(results(rows, tmp_path))
    panels = figures["mse"].axes
    assert [panel.get_title() for panel in panels] == ["scenario = I", "scenario = II"]
    first, second = panels[0].lines
    assert list(first.get_xdata()) == [2, 4, 8]
    assert list(first.get_ydata()) == pytest.approx([3, 1, 5], abs=0.1)
    assert (second.get_label(), len(panels[0].collections)) == ("B", 2)

    overview.draw(results(rows, tmp_path, against="scenario"))
    assert [panel.get_xlabel() for panel in figures["mse"].axes] == ["scenario"] * 3


def test_the_ranking_pairs_each_setting_with_the_best(rows, tmp_path):
    table = leaderboard.rank(results(rows, tmp_path)).query("scenario == 'II'")
    entrants = table[["rank", "method", DEPTH]].to_numpy().tolist()
    assert entrants == [[1, "A", "4"], [2, "A", "2"], [3, "B", "any"], [4, "A", "8"]]
    second, best = (rows.query(f"fingerprint == 'IIA{depth}'")["mse"] for depth in (2, 4))
    interval = table.iloc[1][["difference_lower", "difference_upper"]]
    assert tuple(interval) == pytest.approx(stats.ttest_rel(second, best).confidence_interval())


@pytest.mark.usefixtures("figures")
def test_one_replicate_and_a_method_that_always_fails_are_shown(rows, tmp_path):
    rows = rows.query("replicate == 0").reset_index(drop=True)
    rows.loc[rows["method"] == "B", ["status", "mse"]] = "failed", np.nan
    page = overview.draw(results(rows, tmp_path))
    assert "| 4 | B | any | 0 | 1 |  |" in page
    assert "nan" not in page


def test_the_zip_plot_puts_the_misses_on_top(rows, figures, tmp_path):
    rows = rows.query("fingerprint == 'IA2'").reset_index(drop=True)
    estimate = np.array([1.0, 4, 1.1, 0.8, -3, 1.5])
    bounds = {"lower_a": estimate - 1, "upper_a": estimate + 1, "width_a": 2.0, "width_b": 3.0}
    covered = 1.0 * (abs(estimate - 1) < 1)
    rows = rows.assign(estimate_a=estimate, se_a=0.5, truth_a=1.0, covered_a=covered, **bounds)
    page = overview.draw(results(rows, tmp_path))
    covers, misses = (np.array(c.get_segments()) for c in figures["zip_a"].axes[0].collections)
    assert misses[:, :, 0].tolist() == [[2, 4], [-5, -3]]
    assert misses[:, 0, 1].min() > covers[:, 0, 1].max()
    assert "| A | -0.1 (0.92) | 2.25 (0.71) | 0.5 (0) | 0.667 (0.21) | 2 (0) |" in page
    assert "the scenario has no true `b`" in page
