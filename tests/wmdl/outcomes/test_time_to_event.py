import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time

from wmdl import DataError, NotEstimableError


def trial(n=600, seed=0, risk=0.0, loss=0.0):
    """Exponential times, at half the rate if treated. x raises it, and the treated's loss."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.choice([-1.0, 1.0], n), "u": rng.normal(size=n)})
    table["a"] = np.arange(n) % 2
    failure = rng.exponential(np.exp(-risk * table.x) * (1 + table.a))
    end = rng.exponential(1.5 * np.exp(-loss * table.x * table.a))
    return table.assign(y=np.minimum(failure, end), event=failure <= end)


def kaplan_meier(rows, measure="survival", horizon=1):
    curve = KaplanMeierFitter().fit(rows.y, rows.event, weights=rows.get("sample_weight"))
    if measure == "survival":
        return curve.predict(horizon)
    return restricted_mean_survival_time(curve, horizon)


@pytest.mark.parametrize("measure", ["survival", "restricted_mean"])
@pytest.mark.parametrize("visits", [None, 10])
@pytest.mark.parametrize("weighted", [False, True])
def test_without_covariates_the_outcomes_average_to_kaplan_meier(fit, measure, visits, weighted):
    table = trial().assign(x=0, u=0)
    if visits:  # Events tie with each other, with censored times and with the horizon.
        table["y"] = np.ceil(table.y * visits) / visits
    if weighted:
        table["sample_weight"] = 1 + table.index // 2 % 3
    data = fit(table, horizon=1, measure=measure).data_
    for _, rows in table.groupby("a"):
        found = np.average(data.y[rows.index], weights=rows.get("sample_weight"))
        assert found == pytest.approx(kaplan_meier(rows, measure), abs=1e-3 if not visits else 1e-5)


def test_the_standard_error_is_greenwoods_and_falls_with_a_prognostic_covariate(fit):
    def greenwood(table):
        variance = 0
        for _, rows in table.groupby("a"):
            steps = KaplanMeierFitter().fit(rows.y, rows.event).event_table.loc[:1]
            terms = steps.observed / steps.at_risk / (steps.at_risk - steps.observed)
            variance += kaplan_meier(rows) ** 2 * terms.sum()
        return np.sqrt(variance)

    plain, prognostic = trial(2000), trial(2000, risk=1.2)
    errors = [fit(table, horizon=1).average_effect().std_error for table in (plain, prognostic)]
    assert errors[0] == pytest.approx(greenwood(plain), rel=0.03)
    assert errors[1] < 0.85 * greenwood(prognostic)


@pytest.mark.parametrize("measure", ["survival", "restricted_mean"])
def test_censoring_that_follows_a_covariate_biases_kaplan_meier_only(fit, measure):
    table = trial(20_000, risk=1, loss=1)
    rates = np.exp([-1, 1]) / np.array([[2], [1]])
    means = np.exp(-rates) if measure == "survival" else -np.expm1(-rates) / rates
    tau = means[0] - means[1]
    model = fit(table, horizon=1, measure=measure)
    found = model.average_effect()
    assert abs(found.estimate - tau.mean()) < 3 * found.std_error
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": [-1, 1], "u": 0})), tau, atol=0.03)
    naive = kaplan_meier(table[table.a == 1], measure) - kaplan_meier(table[table.a == 0], measure)
    assert naive - tau.mean() > 4 * found.std_error


def test_without_censoring_it_is_the_fit_of_the_outcome_at_the_horizon(fit):
    table = trial(risk=1).assign(event=True)
    alive = table.assign(y=table.y > 1).drop(columns="event")
    assert fit(table, horizon=1).average_effect() == fit(alive).average_effect()


def test_the_unit_of_time_only_scales_the_restricted_mean(fit):
    table = trial(risk=1)
    years = fit(table, horizon=1, measure="restricted_mean").average_effect()
    days = fit(table.assign(y=365 * table.y), horizon=365, measure="restricted_mean")
    assert days.average_effect().estimate == pytest.approx(365 * years.estimate, rel=1e-4)


def test_predicted_differences_stay_within_what_is_possible(fit):
    table = trial(2000)
    table["event"] = (table.a == 0) == (table.u > 0)
    table["y"] = np.where(table.event, 0.01, 3 * table.index / 2000 + 0.01)
    new = pd.DataFrame({"x": 0, "u": np.linspace(-4, 4, 50)})
    for measure, limit in (("survival", 1), ("restricted_mean", 2)):
        found = np.abs(fit(table, horizon=2, measure=measure).predict(new))
        assert 0.9 * limit < found.max() <= limit


def test_a_horizon_beyond_a_sources_follow_up_is_refused(fit):
    table = trial().assign(source=np.repeat(["long", "short"], 300))
    cut = (table.source == "short") & (table.y > 0.8)
    table = table.assign(y=table.y.mask(cut, 0.8), event=table.event & ~cut)
    with pytest.raises(DataError, match=r"follow-up of source 'short'.*at most 0.8,"):
        fit(table, horizon=1)
    assert fit(table, horizon=0.8).average_effect().n == 600


@pytest.mark.parametrize("kind", ["a == 1", "x == 1"])
def test_a_kind_of_row_that_is_never_followed_to_the_horizon_is_refused(fit, kind):
    table = trial(2000)
    cut = table.eval(kind) & (table.y > 0.5)
    model = fit(table.assign(y=table.y.mask(cut, 0.5), event=table.event & ~cut), horizon=1)
    with pytest.raises(NotEstimableError, match="followed until the horizon"):
        model.average_effect()


def test_diagnostics_count_events_and_censored_rows_and_a_missing_time_is_censored(fit):
    table = trial()
    table.loc[:19, "y"] = np.nan
    found, treated = fit(table, horizon=1).diagnostics().iloc[0], table[table.a == 1]
    assert found.events_treated == (treated.event & (treated.y <= 1)).sum()
    assert found.censored_treated == 10 + (~treated.event & (treated.y < 1)).sum()


def test_the_target_alone_is_refitted_from_its_times(fit):
    table = trial(risk=1).assign(source=np.repeat(["A", "B"], 300))
    found = fit(table, "A", horizon=1).compare_fusion().loc["target_alone"]
    assert found.estimate == pytest.approx(fit(table[:300], horizon=1).average_effect().estimate)


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        (lambda t: t, {}, "need both event=.*horizon="),
        (lambda t: t.drop(columns="event"), {"horizon": 1}, "need both"),
        (lambda t: t.drop(columns="event"), {"measure": "restricted_mean"}, "need both"),
        (lambda t: t, {"horizon": -1}, "positive number"),
        (lambda t: t, {"horizon": 1, "measure": "median"}, "measure must be one of"),
        (lambda t: t, {"horizon": 1e-9}, "No row has the event"),
        (lambda t: t, {"horizon": 365}, "beyond the follow-up, so"),
        (lambda t: t.assign(event=t.event + 1), {"horizon": 1}, "2 is neither 1"),
        (lambda t: t.assign(y=t.y - 0.1), {"horizon": 1}, "negative time"),
        (lambda t: t.assign(u=np.log(t.y)), {"horizon": 1}, "'u' gives away the outcome"),
        (lambda t: t.assign(u=t.event), {"horizon": 1}, "'u' gives away the outcome"),
        (lambda t: t.assign(source=t.x, y=t.y * 20**t.x), {"horizon": 0.1}, "different units"),
    ],
)
def test_bad_input_is_named(fit, change, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(change(trial()), **parameters)
