import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from wmdl import DataError, DataWarning, NotEstimableError, OverlapWarning


def study(n=400, treated=1.0, gap=0.0, seed=0):
    """A trial and five times as many registry rows, with higher x. The effect is 1 + x."""
    rng, outside = np.random.default_rng(seed), np.arange(6 * n) >= n
    table = pd.DataFrame({"x": rng.normal(outside, 1), "u": rng.normal(size=6 * n)})
    table["source"] = np.where(outside, "registry", "trial")
    table["a"] = 1 * (~outside & (rng.random(6 * n) < treated))
    noise = rng.normal(0, 0.5, 6 * n)
    return table.assign(y=2 * table.x + table.a * (1 + table.x) + gap * outside + noise)


@pytest.fixture(scope="module")
def borrow(fit):
    return lambda table, **extra: fit(table, "trial", controls_from="registry", **extra)


def is_near(found, truth):
    return abs(found.estimate - truth) < 3 * found.std_error


@pytest.mark.parametrize("treated", [1.0, 0.8])
def test_every_question_is_about_the_trials_rows(borrow, treated):
    table = study(treated=treated)
    model, trial = borrow(table), table[:400]
    found = model.average_effect()
    assert found.estimate == pytest.approx(1 + trial.x.mean(), abs=0.12)
    assert (found.n, found.note) == (400, "")
    assert np.mean((model.predict(trial[["x", "u"]]) - 1 - trial.x) ** 2) < 0.05
    np.testing.assert_allclose(model.best_linear_projection().estimate, [1, 1, 0], atol=0.15)
    assert list(model.group_effects("x").n) == [101, 100, 99, 100]
    curve = model.effect_curve("x")
    assert (np.abs(curve.estimate - 1 - curve.index) < 4 * curve.std_error).all()
    assert is_near(model.arm_means().loc["control"], 2 * trial.x.mean())
    assert is_near(model.calibration().slope, 1)
    assert model.targeting_curve().p_value < 1e-4
    assert model.importance().p_value["x"] < 1e-4 < model.importance().p_value["u"]
    assert model.balance().arms.abs().max().tolist() == pytest.approx([1, 0], abs=0.2)
    assert 0.3 < model.sensitivity().robustness_value < 0.9
    counts = model.diagnostics().loc["trial", ["rows", "external_controls"]]
    assert counts.tolist() == [400, 2000]


def test_with_one_arm_it_is_the_effect_on_the_treated_of_both_sources_as_one(fit, borrow):
    table = study()
    found = borrow(table).average_effect()
    plain = fit(table.drop(columns="source")).average_effect(among="treated")
    assert found.estimate == pytest.approx(plain.estimate, abs=plain.std_error / 2)
    assert found.std_error == pytest.approx(plain.std_error, rel=0.1)


def test_the_weights_make_up_for_a_wrong_outcome_model(borrow):
    table = study(2000)
    model = borrow(table, outcome_learner=DummyRegressor())
    assert model.average_effect().estimate == pytest.approx(1 + table.x[:2000].mean(), abs=0.1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_propensity_learner_serves_the_other_sources(borrow):
    table = pd.concat([study(), study(treated=0.5, seed=1)[:400].assign(source="another")])
    assert is_near(borrow(table, propensity_learner=LogisticRegression()).average_effect(), 1)


def test_they_narrow_the_interval_of_a_trial_with_few_controls(borrow):
    table = study(treated=0.9).assign(propensity=0.9)
    table["y"] -= table.a * table.x
    found = borrow(table).compare_fusion()
    assert found.std_error["borrowed_models"] < 0.6 * found.std_error["target_alone"]
    assert "external controls" in found.assumption["borrowed_models"]


def test_they_are_taken_only_when_asked_and_a_refusal_offers_them(fit):
    table = study(100)
    with pytest.raises(DataError, match="controls_from="):
        fit(table, "trial")
    other = study(100, treated=0.5, seed=1)[:100].assign(source="other")
    with pytest.warns(OverlapWarning, match="controls_from="):
        model = fit(pd.concat([table, other]), "trial")
    with pytest.raises(NotEstimableError, match="controls_from="):
        model.average_effect()
    with pytest.raises(NotEstimableError, match="no external controls"):
        model.check_controls()


def test_the_check_measures_the_gap_and_a_failure_reaches_the_reader(borrow):
    assert is_near(borrow(study(treated=0.7)).check_controls(), 0)
    with pytest.warns(DataWarning, match="may be biased"):
        model = borrow(study(treated=0.7, gap=0.5))
    assert is_near(model.check_controls(), 0.5)
    assert model.check_controls().std_error < 0.07
    for text in (model.average_effect().note, *model.group_effects("x").note, model.summary()):
        assert "may be biased" in " ".join(text.split())
    with pytest.raises(NotEstimableError, match="two independent controls in the target"):
        borrow(study()).check_controls()


def test_columns_of_z_count_if_both_sources_have_them(borrow):
    table, rng = study(), np.random.default_rng(1)
    trial = table.source == "trial"
    table["both"] = rng.normal(1.0 * trial)
    table["y"] += table.both
    table["lab"] = pd.Series(rng.normal(size=2400)).where(trial)
    table["doctor"] = pd.Series(rng.integers(200, size=2400)).astype("category").mask(trial)
    table = table.sample(frac=1, random_state=0)
    assert is_near(borrow(table, Z=["lab", "both", "doctor"]).average_effect(), 1)
    assert borrow(table, Z=["lab"]).average_effect().ci_lower > 1.5


def test_a_confounder_that_only_the_target_records_is_still_adjusted_for(borrow):
    table, rng = study(3000, treated=0), np.random.default_rng(1)
    trial, lab = table.source == "trial", rng.normal(size=len(table))
    table["a"] = 1 * (trial & (rng.random(len(table)) < expit(lab)))
    table = table.assign(y=table.y + table.a + lab, lab=np.where(trial, lab, np.nan))
    assert is_near(borrow(table, Z=["lab"]).average_effect(), 1)


def test_the_registrys_treated_rows_are_left_out(borrow):
    table = study(100)
    treated = table[-50:].assign(a=1, y=50)
    with pytest.warns(DataWarning, match="50 treated rows are left out"):
        found = borrow(pd.concat([table, treated])).average_effect()
    assert found == borrow(table).average_effect()


def test_registry_rows_that_resemble_no_trial_row_hardly_count(borrow):
    table = study()
    strangers = study(seed=1)[400:].assign(u=lambda t: t.u + 10, y=lambda t: t.y + 20 * t.x**2)
    found, plain = (borrow(t).average_effect() for t in (pd.concat([table, strangers]), table))
    assert found.estimate == pytest.approx(plain.estimate, abs=plain.std_error)
    assert found.std_error < 1.2 * plain.std_error


def test_trial_rows_that_no_control_resembles_are_refused(borrow):
    table = study()
    model = borrow(table[(table.source == "trial") | (table.u < 0.3)])
    with pytest.raises(NotEstimableError, match=r"nearly no control resembles them.*trim"):
        model.average_effect()
    assert is_near(model.average_effect(trim=True), 1)
    with pytest.raises(DataError, match="no controls that resemble 100%"):
        borrow(table.assign(u=table.u + 20 * (table.source == "trial")))


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_it_combines_with_other_sources_weights_and_missing_outcomes(borrow, fusion):
    other = study(treated=0.5, seed=1)[:400].assign(source="another")
    table = pd.concat([study(800), other], ignore_index=True)
    table["sample_weight"] = np.exp(-table.x / 2) * np.where(table.source == "registry", 900, 1)
    table["y"] = table.y.mask(np.random.default_rng(2).random(len(table)) < expit(table.x - 2))
    model = borrow(table, fusion=fusion)
    assert is_near(model.average_effect(), 0.5)
    assert model.average_effect().std_error < 0.08
    assert model.test_homogeneity().p_value > 0.01
    assert list(model.source_effects().index) == ["another", "trial"]


@pytest.mark.parametrize(
    ("target", "controls", "message"),
    [
        (None, "registry", "needs source= and target="),
        ("trial", "trial", "another source"),
        ("trial", "regstry", "Did you mean 'registry'"),
        ("registry", "trial", "has no controls"),
    ],
)
def test_bad_requests_are_named(fit, target, controls, message):
    with pytest.raises(DataError, match=message):
        fit(study(50), target, controls_from=controls)
