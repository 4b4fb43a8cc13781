from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint

from wmdl import WMDL, NotEstimableError
from wmdl.inference import Effect
from wmdl.inference.averages import arm_means, average_effect
from wmdl.inference.scales import NumberNeeded


@pytest.fixture(scope="module")
def risks():
    """Two confounded sites with one effect on a risk, and very different risks."""
    rng = np.random.default_rng(0)
    site = np.repeat(["A", "B"], [1500, 2500])
    X = pd.DataFrame({"x": rng.normal(size=4000), "sex": rng.integers(2, size=4000)})
    treated = rng.random(4000) < expit(X.x)
    control = 0.4 * expit(2 * X.x) + 0.3 * (site == "B")
    risk = pd.DataFrame({"treated": control + 0.25 * expit(3 * X.x), "control": control})
    y = 1 * (rng.random(4000) < np.where(treated, risk.treated, risk.control))
    model = WMDL("A", better="lower", random_state=0).fit(X, y, treatment=treated, source=site)
    return model, X, y, treated, site, risk


@pytest.fixture
def two_by_two(known_scores):
    """The scores of a trial with these events, whose outcome model is each arm's risk."""

    def build(events, size=200):
        y = np.concatenate([np.arange(size) < count for count in events]) * 1.0
        treated, (first, second) = np.repeat([1, 0], size), np.outer(events, [1 / size] * 2 * size)
        X = np.random.default_rng(0).normal(size=(2 * size, 1))
        scores = known_scores(X, y, treated, None)
        nuisances = replace(scores.nuisances, treated_mean=first, control_mean=second)
        return replace(scores, nuisances=nuisances, own_effect=first - second)

    return build


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
@pytest.mark.parametrize("among", [None, "treated", "control"])
def test_arm_means_are_true_and_differ_by_the_average_effect(risks, fusion, among):
    model, _, y, treated, site, risk = risks
    model = model.with_effect(fusion=fusion)
    members = (site == "A") & {None: True, "treated": treated, "control": ~treated}[among]
    means = model.arm_means(among=among)
    first, second = means.estimate
    assert (abs(means.estimate - risk[members].mean()) < 3 * means.std_error).all()
    assert (means.std_error < 0.03).all()
    assert first - second == pytest.approx(model.average_effect(among=among).estimate, abs=1e-12)
    ratio = model.average_effect(among=among, scale="ratio")
    assert ratio.estimate == pytest.approx(first / second)
    if among:
        assert means.estimate[among] == pytest.approx(y[members].mean())


def test_arm_means_are_carried_to_a_target_without_outcomes(risks):
    _, X, y, treated, site, risk = risks
    rows = site == "A"
    older = rows & (X.x > -0.5)
    model = WMDL(random_state=0).fit(X[rows], y[rows], treatment=treated[rows], X_target=X[older])
    means = model.arm_means()
    assert (abs(means.estimate - risk[older].mean()) < 3 * means.std_error).all()
    assert -np.diff(means.estimate)[0] == pytest.approx(model.average_effect().estimate)
    assert "not only the effect" in model.average_effect(scale="ratio").note


def test_a_control_only_target_keeps_its_own_risk_when_pooled(risks):
    _, X, y, treated, site, _ = risks
    rows = (site == "B") | ~treated
    model = WMDL("A", fusion="homogeneous", random_state=0)
    model.fit(X[rows], y[rows], treatment=treated[rows], source=site[rows])
    assert model.arm_means().estimate["control"] == pytest.approx(y[rows & (site == "A")].mean())


def test_ratios_are_those_of_a_two_by_two_table(two_by_two):
    scores, table = two_by_two([60, 90]), Table2x2([[60, 140], [90, 110]])
    for scale, name in (("ratio", "riskratio"), ("odds_ratio", "oddsratio")):
        effect = average_effect(scores, None, 0.95, False, scale=scale)
        assert effect.estimate == pytest.approx(getattr(table, name))
        limits = getattr(table, f"{name}_confint")()
        assert (effect.ci_lower, effect.ci_upper) == pytest.approx(limits, rel=0.005)
        assert effect.p_value == pytest.approx(getattr(table, f"{name}_pvalue")(), rel=0.2)


@pytest.mark.parametrize("events", [[0, 7], [60, 200]])
def test_risks_have_wilsons_intervals_even_without_events(two_by_two, events):
    means = arm_means(two_by_two(events), None, 0.95, False, None, "row")
    expected = np.transpose(proportion_confint(events, 200, method="wilson"))
    assert means[["ci_lower", "ci_upper"]].to_numpy() == pytest.approx(expected, abs=0.001)


def test_an_arm_without_events_has_a_risk_but_no_ratio(risks):
    _, X, y, treated, site, _ = risks
    y = np.where((site == "A") & (treated | (X.x < 1)), 0, y)
    model = WMDL("A", random_state=0).fit(X, y, treatment=treated, source=site)
    means = model.arm_means()
    assert 0 <= means.ci_lower["treated"] <= means.estimate["treated"] < means.ci_upper["treated"]
    with pytest.raises(NotEstimableError, match="treated mean in source 'A' may be 0"):
        model.average_effect(scale="ratio")
    assert model.source_effects(scale="odds_ratio").estimate.isna().tolist() == [True, False]


def test_groups_and_sources_take_a_scale(risks):
    model, X, _, _, site, risk = risks
    ratio = model.average_effect(scale="odds_ratio")
    assert model.source_effects(scale="odds_ratio").ci_upper["A"] == ratio.ci_upper
    groups = model.group_effects("sex", scale="ratio")
    truth = risk[site == "A"].groupby(X.sex).mean()
    assert (abs(groups.estimate - truth.treated / truth.control) < 3 * groups.std_error).all()
    assert repr(ratio).startswith("Odds ratio ")


def test_scales_that_mean_nothing_are_refused(known_scores):
    rng = np.random.default_rng(0)
    X, treated, noise = rng.normal(size=(400, 1)), np.arange(400) % 2, rng.normal(size=400)

    def effect(y, scale):
        scores = known_scores(X, y, treated, None)
        return average_effect(scores, None, 0.95, False, scale=scale)

    # An outcome may be negative, so long as its means clearly are not.
    assert effect(1 + treated + noise, "ratio").estimate == pytest.approx(2, abs=0.3)
    with pytest.raises(NotEstimableError, match=r"control mean .* may be 0 or less"):
        effect(treated + noise - noise[::2].mean() + 0.01, "ratio")
    for y, scale in ((1 + (noise > 0), "ratio"), (np.exp(noise), "odds_ratio")):
        with pytest.raises(NotEstimableError, match="needs an outcome of 0 or 1"):
            effect(y, scale)
    with pytest.raises(ValueError, match="scale must be one of"):
        effect(noise, "log")


def test_the_number_needed_follows_which_outcome_is_good(risks, model):
    harm, number = risks[0].average_effect(), risks[0].number_needed_to_treat()
    assert number.estimate == pytest.approx(-1 / harm.estimate)
    assert (number.ci_lower, number.ci_upper) == (-1 / harm.ci_lower, -1 / harm.ci_upper)
    assert not number.through_infinity
    assert f"harm one (95% CI from {1 / harm.ci_upper:.1f} to {1 / harm.ci_lower:.1f})" in repr(
        number
    )
    with pytest.raises(NotEstimableError, match="needs an outcome of 0 or 1"):
        model.number_needed_to_treat()


def test_the_number_needed_passes_through_infinity_if_there_may_be_no_effect():
    number = NumberNeeded.invert(Effect(0.1, 0.077, -0.05, 0.25, 0.2, 100, 0.95, "all rows"), 1)
    assert number.through_infinity
    assert repr(number) == (
        "Treat 10.0 to benefit one (95% CI from 4.0 to benefit one, through no effect, to 20.0 "
        "to harm one) in all rows."
    )


def test_ratios_of_survival_allow_for_censoring():
    rng = np.random.default_rng(0)
    X, treated = rng.integers(2, size=(4000, 1)), rng.integers(2, size=4000)
    time = rng.exponential(size=4000) * (1 + treated) / (1 + X[:, 0])
    lost = rng.exponential(size=4000) * (1 + 3 * X[:, 0])
    model = WMDL(horizon=1, random_state=0)
    model.fit(X, np.minimum(time, lost), treatment=treated, event=time < lost)
    alive = np.exp(-np.outer([0.5, 1], [1, 2])).mean(axis=1)
    means, odds = model.arm_means(), alive / (1 - alive)
    assert (abs(means.estimate - alive) < 3 * means.std_error).all()
    for scale, (first, second) in {"ratio": alive, "odds_ratio": odds}.items():
        ratio = model.average_effect(scale=scale)
        assert abs(ratio.estimate - first / second) < 3 * ratio.std_error < 0.3 * ratio.estimate
    assert model.number_needed_to_treat().estimate == pytest.approx(1 / -np.diff(alive)[0], abs=1)


def test_arm_means_follow_survey_weights_and_keep_rows_without_an_outcome(risks):
    _, X, y, treated, site, risk = risks
    weight = 1 + 4 * (X.x > 0)
    seen = np.where(np.random.default_rng(1).random(4000) < expit(1 + X.x), y, np.nan)
    model = WMDL("B", random_state=0)
    model.fit(X, seen, treatment=treated, source=site, sample_weight=weight)
    truth = np.average(risk, axis=0, weights=weight * (site == "B"))
    for means in (model.arm_means(), model.with_effect(fusion="homogeneous").arm_means()):
        assert (abs(means.estimate - truth) < 3 * means.std_error).all()
        assert (means.std_error < 0.025).all()


def test_external_controls_give_the_control_risk_and_leave_the_treated_one(risks):
    _, X, y, treated, site, risk = risks
    rows, study = site == "A", np.where(treated, "trial", "registry")
    model = WMDL("trial", controls_from="registry", random_state=0)
    means = model.fit(X[rows], y[rows], treatment=treated[rows], source=study[rows]).arm_means()
    assert means.estimate["treated"] == pytest.approx(y[rows & treated].mean(), abs=1e-3)
    control = means.loc["control"]
    assert abs(control.estimate - risk.control[rows & treated].mean()) < 3 * control.std_error < 0.1
