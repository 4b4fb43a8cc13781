"""Calibration, targeting, diagnostics and the score."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from wmdl import WMDL
from wmdl.inference.calibration import calibration
from wmdl.inference.targeting import targeting_curve


def with_forecast(known_scores, predicted, effect, noise, step):
    """Scores of a trial with this effect, and these predictions in every step but the first."""
    treated = np.arange(len(step)) // 5 % 2
    forecast = step, np.where(step > 0, predicted, np.nan)
    y = (treated - 0.5) * effect + noise
    return known_scores(predicted[:, None], y, treated, None, forecast=forecast)


def test_true_predictions_have_slope_one_and_the_closed_form_toc(known_scores):
    rng = np.random.default_rng(0)
    tau, noise, step = rng.uniform(-1, 1, 20_000), rng.normal(0, 0.2, 20_000), np.arange(20_000) % 5
    right, wrong = (with_forecast(known_scores, k * tau, tau, noise, step) for k in (1, -1))
    found = calibration(right, 4, None, 0.95, False)
    assert found.slope.estimate == pytest.approx(1, abs=0.02)
    for column in ("predicted", "estimate"):
        np.testing.assert_allclose(found.table[column], [-0.75, -0.25, 0.25, 0.75], atol=0.03)
    targeting = targeting_curve(right, None, 0.95, False)
    share = targeting.curve.index
    np.testing.assert_allclose(targeting.curve.toc, 1 - share, atol=0.03)
    np.testing.assert_allclose(targeting.curve.qini, share * (1 - share), atol=0.01)
    assert targeting.autoc.estimate == pytest.approx(1 / 2, abs=0.02)
    assert targeting.qini.estimate == pytest.approx(1 / 6, abs=0.01)
    assert targeting_curve(wrong, None, 0.95, False).p_value > 0.999
    assert calibration(wrong, 4, None, 0.95, False).p_value > 0.999


@pytest.mark.parametrize("digits", [0, 9], ids=["ties", "no ties"])
def test_the_areas_average_the_curves_over_every_rank(known_scores, digits):
    rng, step = np.random.default_rng(0), 1 * (np.arange(300) >= 100)
    tau = rng.normal(size=300)
    scores = with_forecast(known_scores, tau.round(digits), tau**3, rng.normal(size=300), step)
    value, rank = pd.Series(scores.value[100:]), np.arange(1, 201)
    priority = -tau[100:].round(digits)
    ordered = value.groupby(priority).transform("mean").to_numpy()[np.argsort(priority)]
    toc = ordered.cumsum() / rank - ordered.mean()
    found = targeting_curve(scores, None, 0.95, False)
    np.testing.assert_allclose(found.curve.toc, toc[9::10], atol=1e-12)
    assert found.autoc.estimate == pytest.approx(toc.mean())
    assert found.qini.estimate == pytest.approx((toc * rank / 200).mean())


def test_real_heterogeneity_holds_up_and_a_constant_has_none(model):
    assert max(model.calibration().p_value, model.targeting_curve().p_value) < 1e-4
    constant = model.with_effect(fusion="homogeneous", effect_learner=DummyRegressor())
    assert np.isnan(constant.calibration().slope.estimate)
    np.testing.assert_allclose(constant.targeting_curve().curve, 0, atol=1e-12)
    assert constant.targeting_curve().p_value >= 0.5
    assert "vary too little" in constant.summary()


def test_a_fluke_among_many_columns_is_not_taken_for_heterogeneity(known_scores):
    found = []
    for seed in range(100):
        rng, step = np.random.default_rng(seed), np.arange(300) % 5
        X, noise = rng.normal(size=(300, 40)), rng.normal(size=300)
        value = with_forecast(known_scores, X[:, 0], 0, noise, step).value
        slopes = np.array([value[step < k] @ X[step < k] / max(60 * k, 1) for k in range(5)])
        slopes *= np.abs(slopes) == np.abs(slopes).max(axis=1, keepdims=True)
        scores = with_forecast(known_scores, (X * slopes[step]).sum(axis=1), 0, noise, step)
        slope = calibration(scores, 1, None, 0.95, False)
        targeting = targeting_curve(scores, None, 0.95, False)
        above = (targeting.curve.toc_lower > 0).any()
        found.append([slope.p_value < 0.05, targeting.p_value < 0.05, above, slope.slope.estimate])
    *rates, mean_slope = np.mean(found, axis=0)
    assert max(rates[:2]) <= 0.1  # a 5% test exceeds this once in 90 runs
    assert rates[2] <= 0.05
    assert abs(mean_slope) < 0.15


def test_diagnostics_match_their_definitions(model, trial):
    table, found = trial(), model.diagnostics().loc["B"]
    rows = (table.site == "B").to_numpy()
    weights, propensity = model.weights_[rows], model.nuisances_.propensity[rows]
    fitted = model.nuisances_.main_effect + model.data_.arm * model.oof_effect_ / 2
    expected = {
        "rows": rows.sum(),
        "treated": table.arm[rows].sum(),
        "propensity_max": propensity.max(),
        "effective_rows": weights.sum() ** 2 / (weights**2).sum(),
        "weight_share": weights.sum() / model.weights_.sum(),
        "outcome_r2": r2_score(table.y[rows], fitted[rows]),
        "propensity_auc": roc_auc_score(table.arm[rows], propensity),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_summary_stays_short_with_many_sources(trial, fit):
    model = fit(trial().assign(site=np.arange(900) % 30), 29)
    summary = model.summary()
    assert repr(summary) == str(summary)
    assert "\n    29 " in summary
    assert "15 more" in summary


def test_score_is_the_fall_in_squared_error_on_shared_scores(model, trial):
    new = trial(7, 6000)
    X, rows = new[["age", "sex", "dose"]], new.site == "A"

    def score(candidate):
        return candidate.score(X, new.y, treatment=new.arm, source=new.site)

    error = np.mean((new.tau - model.predict(X))[rows] ** 2)
    assert score(model) == pytest.approx(new.tau[rows].var() - error, abs=0.25)
    # Candidates that predict alike score alike, whatever else they were set to.
    constant = DummyRegressor(strategy="constant", constant=0.5)
    first = model.with_effect(fusion="homogeneous", effect_learner=constant)
    second = first.with_effect(weighting="none").set_params(n_folds=2, random_state=5)
    assert score(first) == score(second) < 0


def test_score_in_model_selection(trial):
    table = trial(n=600)
    X, metadata = table[["age", "dose"]], {"treatment": table.arm, "source": table.site}
    model = WMDL("A", fusion="homogeneous", n_folds=2, random_state=0)
    search = GridSearchCV(model, {"effect_learner": [DummyRegressor(), LinearRegression()]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, table.y, **metadata).best_index_ == 1
        params = {**metadata, "groups": np.arange(600) // 3, "propensity": 0.5}
        assert cross_val_score(model, X, table.y, cv=GroupKFold(2), params=params).mean() > 0.3


def test_a_search_that_cannot_score_stops(trial):
    table = trial(n=300)
    X, metadata = table[["age"]], {"treatment": table.arm, "source": table.site}
    search = GridSearchCV(WMDL("A"), {"fusion": ["auto", "homogeneous"]}, cv=2)
    with pytest.raises(UserWarning, match="enable_metadata_routing=True"):
        search.fit(X, table.y, **metadata)
    without_target = [(np.arange(300), np.flatnonzero(table.site != "A"))]
    routing = sklearn.config_context(enable_metadata_routing=True)
    with routing, pytest.raises(UserWarning, match=r"cannot score these rows.*'A'"):
        search.set_params(cv=without_target).fit(X, table.y, **metadata)
    assert not hasattr(search, "best_params_")


def test_score_at_the_end_of_a_pipeline(trial):
    table = trial(n=600)
    X, metadata = table[["age", "dose"]], {"treatment": table.arm, "source": table.site}
    model = WMDL("A", random_state=0)
    pipeline = make_pipeline(StandardScaler(), model)
    with sklearn.config_context(enable_metadata_routing=True):
        found = pipeline.fit(X, table.y, **metadata).score(X, table.y, **metadata)
        assert found == model.score(pipeline[0].transform(X), table.y, **metadata)
        metadata["sample_weight"] = table.dose
        weighted = model.score(pipeline[0].transform(X), table.y, **metadata)
        assert pipeline.score(X, table.y, **metadata) == weighted != found


def test_the_targeting_curve_counts_rows_by_their_survey_weights(known_scores):
    rng, row = np.random.default_rng(0), np.arange(40_000)
    # The density of tau is proportional to tau, so the weights make it uniform from 0.2 to 1.
    tau, treated = np.sqrt(rng.uniform(0.04, 1, 40_000)), row // 5 % 2
    forecast, y = (row % 5, np.where(row % 5, tau, np.nan)), (treated - 0.5) * tau
    y = y + rng.normal(0, 0.1, 40_000)
    scores = known_scores(tau[:, None], y, treated, None, forecast=forecast, sample_weight=1 / tau)
    found = targeting_curve(scores, None, 0.95, False)
    np.testing.assert_allclose(found.curve.toc, 0.4 * (1 - found.curve.index), atol=0.01)
    assert found.autoc.estimate == pytest.approx(0.2, abs=0.005)
