import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL, NotEstimableError

INTERVAL = ["estimate", "std_error", "ci_lower", "ci_upper"]


def numbers(effect):
    return [getattr(effect, name) for name in INTERVAL]


def test_the_rows_are_the_targets_own_fit_the_default_and_the_pooled_effect(trial, fit, model):
    table, rows = model.compare_fusion(), trial()
    alone = fit(rows[rows.site == "A"]).average_effect()
    assert table.loc["target_alone", INTERVAL].tolist() == numbers(alone)
    assert table.loc["borrowed_models", INTERVAL].tolist() == numbers(model.average_effect())
    pooled = model.with_effect(fusion="homogeneous")
    expected = numbers(pooled.average_effect())
    assert pooled.compare_fusion().loc["pooled", INTERVAL].tolist() == expected
    assert table.loc["pooled", INTERVAL].tolist() == pytest.approx(expected, abs=0.02)
    # The target's ages are a part of the error that no other source can reduce.
    assert table.effective_rows_gained["target_alone"] == 0
    assert 0.3 * alone.n < table.effective_rows_gained["pooled"] < 2 * alone.n
    assert table.borrowed_share.tolist() == pytest.approx([0, 0, 2 / 3], abs=0.06)


def test_the_stated_bias_moves_the_pooled_limit_to_zero(trial, fit, model):
    rows, before = trial(), model.compare_fusion()
    bias = before.bias_to_overturn["pooled"]
    after = fit(rows.assign(y=rows.y - bias * rows.arm * (rows.site != "A")), "A").compare_fusion()
    moved = before.estimate - after.estimate
    assert moved["pooled"] == pytest.approx(before.ci_lower["pooled"], rel=0.04)
    assert moved["target_alone"] == 0
    assert abs(moved["borrowed_models"]) < 0.3 * before.std_error["borrowed_models"]


def test_the_target_alone_keeps_its_clusters_weights_propensity_and_own_columns(trial, fit):
    rows = trial(n=450).assign(group=np.arange(450) // 3, weight=1 + np.arange(450) % 4)
    rows["z"] = np.where(rows.site == "B", np.sin(np.arange(450)), np.nan)

    def fitted(rows):
        extra = {"groups": rows.group, "sample_weight": rows.weight, "Z": rows[["z"]]}
        return fit(rows, propensity=0.5, **extra)

    table = fitted(rows).compare_fusion("B", among="treated")
    alone = fitted(rows[rows.site == "B"]).average_effect(among="treated")
    assert table.loc["target_alone", INTERVAL].tolist() == pytest.approx(numbers(alone))


def test_a_target_with_one_arm_has_only_a_pooled_effect(trial, fit):
    rows = trial()
    table = fit(rows[(rows.site != "A") | (rows.arm == 0)], "A", "homogeneous").compare_fusion()
    assert table.estimate.isna().tolist() == [True, True, False]
    assert "cannot be analysed alone" in table.note["target_alone"]
    assert table.borrowed_share["pooled"] == pytest.approx(1)


def test_borrowing_needs_a_target_and_another_source(trial, fit):
    rows = trial(n=200)
    with pytest.raises(NotEstimableError, match="Name that source"):
        fit(rows).compare_fusion()
    with pytest.raises(NotEstimableError, match="only one source"):
        WMDL().fit(rows[["age"]], rows.y, treatment=rows.arm).compare_fusion()


@pytest.mark.parametrize("censored", [False, True])
def test_the_target_alone_completes_its_outcomes_alone(trial, censored):
    rows, rng = trial(n=600), np.random.default_rng(0)
    time, lost = np.exp(rows.y / 3), rng.uniform(0, 6, 600)
    rows["y"] = np.minimum(time, lost) if censored else rows.y.where(lost > 1)

    def fitted(rows):
        model = WMDL("A", horizon=1.5 if censored else None, random_state=0)
        event = (time < lost)[rows.index] if censored else None
        return model.fit(rows[["age"]], rows.y, treatment=rows.arm, source=rows.site, event=event)

    alone = fitted(rows[rows.site == "A"]).average_effect()
    table = fitted(rows).compare_fusion()
    assert table.loc["target_alone", INTERVAL].tolist() == pytest.approx(numbers(alone))


def test_external_controls_are_a_way_of_borrowing_with_a_bias_of_their_own(trial):
    rows = trial(n=1500).query("site == 'A' or site == 'B' and arm == 0")

    def fitted(rows, **extra):
        model = WMDL("A", random_state=0, **extra)
        return model.fit(rows[["age", "sex"]], rows.y, treatment=rows.arm, source=rows.site)

    table = fitted(rows, controls_from="B").compare_fusion()
    alone = fitted(rows[rows.site == "A"]).average_effect()
    assert table.loc["target_alone", INTERVAL].tolist() == pytest.approx(numbers(alone))
    assert table.effective_rows_gained["borrowed_models"] > 0
    assert np.isnan(table.estimate["pooled"])
    lowered = fitted(rows.assign(y=rows.y - 0.2 * (rows.site == "B")), controls_from="B")
    moved = lowered.average_effect().estimate - table.estimate["borrowed_models"]
    assert moved == pytest.approx(0.2 * table.borrowed_share["borrowed_models"], rel=0.1)


def test_the_target_alone_keeps_the_confounders_that_external_controls_lack(trial):
    rows, rng = trial(n=3000).query("site != 'C'"), np.random.default_rng(0)
    own, frail = rows.site == "A", rng.normal(size=len(rows))
    arm = own & (frail + rng.logistic(size=len(rows)) > 0)
    Z = pd.DataFrame({"frail": frail, "ward": rng.choice(["x", "y"], len(rows))}, rows.index)
    X, y, Z = rows[["age", "sex"]], 2 * frail + arm + rng.normal(size=len(rows)), Z.where(own)
    model = WMDL("A", controls_from="B", random_state=0)
    table = model.fit(X, y, treatment=arm, source=rows.site, Z=Z).compare_fusion()
    alone = WMDL(random_state=0).fit(X[own], y[own], treatment=arm[own], Z=Z[own])
    expected = numbers(alone.average_effect())
    assert table.loc["target_alone", INTERVAL].tolist() == pytest.approx(expected)
    assert table.estimate["target_alone"] == pytest.approx(1, abs=0.3)
    for arm_name in ("treated", "control"):
        with pytest.raises(NotEstimableError, match="do not record 'frail'"):
            model.average_effect(among=arm_name)


def test_a_target_without_events_does_not_look_certain_alone(trial, fit):
    rows = trial(n=300)
    table = fit(rows.assign(y=(rows.y > 1) & (rows.site != "A")), "A").compare_fusion()
    assert np.isnan(table.std_error["target_alone"])
    assert table.std_error["borrowed_models"] > 0.01
