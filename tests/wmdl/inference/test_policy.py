"""Treatment rules, their trees and their values."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from wmdl import WMDL, DataError
from wmdl.inference.conditions import candidates
from wmdl.inference.rules import Cutoff
from wmdl.inference.tree import best_tree

COLUMNS = ["age", "sex", "dose"]


def fitted(table, target="A", sign=1, **options):
    extra = {name: options.pop(name) for name in ("X_target", "sample_weight") if name in options}
    model = WMDL(target, n_repeats=1, random_state=0, **options)
    return model.fit(
        table[COLUMNS], sign * table.y, treatment=table.arm, source=table.site, **extra
    )


def test_lower_is_better_mirrors_a_negated_outcome(trial):
    table = trial()
    higher, lower = fitted(table), fitted(table, sign=-1, better="lower")
    pd.testing.assert_frame_equal(
        lower.targeting_curve().curve, higher.targeting_curve().curve, atol=1e-6
    )
    for depth in (None, 2):
        ours, theirs = (model.policy(1.0, 0.4, depth=depth) for model in (lower, higher))
        np.testing.assert_array_equal(ours.predict(table), theirs.predict(table))
        assert ours.value.estimate == pytest.approx(theirs.value.estimate, rel=0.05)
    assert lower.policy(1.0).rule == "Treat where the predicted effect is below -1."


def test_the_value_is_the_mean_score_of_the_rows_that_earlier_rows_chose(model):
    scores, found = model._scores, model.policy(cost=1.5)
    rows = (scores.data.source == 0) & (scores.forecast.step > 0)
    treat, gain = scores.forecast.target[rows] > 1.5, scores.value[rows] - 1.5
    assert found.value.estimate == pytest.approx(np.mean(treat * gain))
    assert found.against_all.estimate == pytest.approx(-np.mean(~treat * gain))
    plain = (treat * gain * scores.error_scale[rows]).std(ddof=1) / np.sqrt(rows.sum())
    assert found.value.std_error == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize("depth", [None, 2])
def test_a_rule_that_picks_nobody_out_gains_the_average_effect(trial, depth):
    model = fitted(trial(), sign=-1, better="lower")
    average = model.average_effect()
    everyone, no_one = (model.policy(cost, depth=depth) for cost in (-50, 50))
    assert (everyone.share_treated, no_one.share_treated) == (1, 0)
    assert everyone.against_all.interval() == no_one.value.interval() == "0"
    assert everyone.value.ci_lower == pytest.approx(50 - average.ci_upper)
    assert no_one.against_all.ci_upper == pytest.approx(50 + average.ci_upper)
    assert "follow from the average effect" in repr(everyone)


@pytest.mark.parametrize("depth", [None, 2])
@pytest.mark.parametrize("way", ["own", "pooled", "X_target", "survey"])
def test_the_value_and_the_budget_hold_in_the_population(trial, way, depth):
    table, new = trial(1, 6000), trial(2, 30_000)
    new = new[new.site == "A"]
    if way == "X_target":
        new = new[(new.sex == "M") | (new.dose < 0.3)]
        model = fitted(table, None, X_target=new[COLUMNS])
    elif way == "survey":
        model = fitted(table, sample_weight=np.where(table.sex == "M", 3.0, 1.0))
        new = pd.concat([new, *[new[new.sex == "M"]] * 2])
    else:
        model = fitted(table, fusion="homogeneous" if way == "pooled" else "auto")
    found = model.policy(cost=0.5, budget=0.3, depth=depth)
    treat, gain = found.predict(new), new.tau - 0.5
    assert 0.27 < found.share_treated <= 0.3 + 1e-9
    assert treat.mean() == pytest.approx(0.3, abs=0.04)
    for effect, share in ((found.value, 0), (found.against_all, 1), (found.against_random, 0.3)):
        truth = np.mean((treat - share) * gain)
        assert effect.estimate == pytest.approx(truth, abs=3 * effect.std_error + 0.03)
    assert found.p_value < 1e-4


def test_a_constant_effect_spends_the_budget_by_lot(model, trial):
    constant = model.with_effect(fusion="homogeneous", effect_learner=DummyRegressor())
    found, table = constant.policy(budget=0.3), trial()
    assert found.predict(table).sum() == 270
    assert found.predict(table.head(9)).sum() == 2
    assert found.against_random.estimate == pytest.approx(0, abs=1e-12)
    assert "not shown to beat" in repr(found)
    assert constant.policy(budget=0.3, depth=2).predict(table[table.site == "A"]).mean() <= 0.3
    assert constant.policy(depth=2).rule == "treat"
    assert constant.policy(cost=10, depth=2).rule == "do not treat"


def test_rounding_does_not_break_a_tie():
    rule = Cutoff.within(np.full(10, 0.3), np.ones(10), 0.25)
    np.testing.assert_allclose(rule.chance(np.array([0.1 + 0.2, 0.3, 0.4])), [0.25, 0.25, 1])


def test_noise_does_not_look_like_a_gain():
    positive = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y, arm = rng.normal(size=(200, 8)), rng.normal(size=200), rng.integers(2, size=200)
        model = WMDL(n_repeats=1, n_folds=2, members=("linear",), random_state=seed)
        value = model.fit(X, y, treatment=arm, propensity=0.5).policy(budget=0.5).value
        positive.append(value.estimate / (value.std_error or 1))
    assert np.mean(positive) < 0.4  # 2.5 standard errors
    assert np.sum(np.array(positive) > 1.96) <= 3


@pytest.mark.parametrize("budget", [1.0, 0.4, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_the_tree_is_as_good_as_any_that_brute_force_finds(seed, budget, monkeypatch):
    monkeypatch.setattr("wmdl.inference.tree.PRICE_OF_QUESTION", 0)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.choice([0, 1, 2, np.nan], 60), "b": rng.integers(3, size=60)})
    frame["c"] = pd.Categorical(rng.choice(["u", "v", None], 60))
    gain, weight = rng.normal(0.2, 1, 60), rng.uniform(0.5, 2, 60)
    weight /= weight.sum()
    masks = [rows for _, rows in candidates(frame, gain)]
    choices = np.array([*masks, *np.logical_not(masks), np.zeros(60), np.ones(60)])
    rules = np.array(
        [np.where(m, yes, no) for m in masks for yes, no in itertools.product(choices, repeat=2)]
    )
    chance = best_tree(frame, gain, weight, 2, budget).chance(frame)
    assert chance @ weight <= budget + 1e-9
    best = (rules @ (weight * gain))[rules @ weight <= budget + 1e-9].max()
    assert chance @ (weight * gain) == pytest.approx(best)


def test_the_budget_holds_in_rows_that_the_search_did_not_see():
    for seed in range(5):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(20_000, 2)))
        gain = 5 + frame.sum(axis=1).to_numpy()
        assert 0.18 < best_tree(frame, gain, np.ones(20_000), 2, 0.2).chance(frame).mean() <= 0.2


def test_the_tree_speaks_the_users_names_units_and_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": rng.choice([10_000, 25_000, 60_000, np.nan], 500),
            "city": pd.Categorical(rng.choice(["Oslo", "Rome", "Lima", "Pune", "Kiev"], 500)),
            "seen": pd.to_datetime("2020-01-01") + pd.to_timedelta(rng.integers(3, size=500), "D"),
        }
    )
    poor = ~(frame.income > 25_000)
    treat = np.where(poor, frame.city.isin(["Oslo", "Rome"]), frame.seen <= "2020-01-02")
    tree = best_tree(frame, 2.0 * treat - 1, np.ones(500), 2, 1.0)
    assert str(tree).splitlines() == [
        "if income <= 30000 or is missing:",
        "    if city is 'Oslo' or 'Rome':",
        "        treat",
        "    else:",
        "        do not treat",
        "else:",
        "    if seen <= 2020-01-02:",
        "        treat",
        "    else:",
        "        do not treat",
    ]
    np.testing.assert_array_equal(tree.chance(frame), treat)
    new = frame[poor].head(3).assign(city=pd.Categorical(["OSLO", "Bern", None]))
    assert tree.chance(new).tolist() == [1, 0, 0]


def test_a_rule_outlives_a_new_fit_and_a_pickle(trial):
    table = trial()
    model = fitted(table)
    found = model.policy(cost=1.5)
    expected = model.predict(table) > 1.5
    model.fit(table[COLUMNS], -table.y, treatment=table.arm, source=table.site)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).predict(table), expected)


@pytest.mark.parametrize(
    "terms", [{"budget": 30}, {"budget": 0}, {"cost": np.nan}, {"cost": [1]}, {"depth": 3}]
)
def test_terms_that_make_no_sense_are_named(model, terms):
    with pytest.raises(DataError, match=f"{next(iter(terms))} must be"):
        model.policy(**terms)


@pytest.mark.parametrize("depth", [None, 2])
def test_external_controls_and_missing_outcomes_leave_the_population_as_it_is(trial, depth):
    table = trial(1, 9000)
    table = table[(table.site == "A") == (table.arm == 1)].query("site != 'C'")
    own, lost = table[table.site == "A"], (table.age > 55) & (table.dose < 0.5)
    lost &= np.random.default_rng(0).random(len(table)) < 0.6
    model = fitted(table.assign(y=table.y.mask(lost)), controls_from="B")
    found = model.policy(cost=0.5, budget=0.3, depth=depth)
    treat = found.predict(own)
    assert 0.27 < treat.mean() <= 0.3
    truth = np.mean(treat * (own.tau - 0.5))
    assert found.value.estimate == pytest.approx(truth, abs=3 * found.value.std_error + 0.03)
    assert found.value.std_error < 0.08
