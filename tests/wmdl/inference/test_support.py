"""Sources and targets about which the data say little."""

import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL, NotEstimableError, OverlapWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ss]ource:UserWarning")


@pytest.fixture(scope="module")
def awkward(trial, fit):
    extra = trial(1, 242).reset_index(drop=True)
    extra["site"] = np.repeat(["one arm", "two rows", "one treated", "ruled"], [20, 2, 20, 200])
    extra["arm"] = np.r_[np.zeros(20), 0, 1, 1, np.zeros(19), extra.age[42:] > 50].astype(int)
    extra["y"] = extra.dose + extra.arm * extra.tau + np.random.default_rng(0).normal(size=242)
    return fit(pd.concat([trial(), extra]))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("one arm", "only controls"),
        ("two rows", "single treated row"),
        ("one treated", "single treated row"),
        ("ruled", "predict"),
    ],
)
def test_a_source_that_cannot_stand_alone_is_named_with_the_cause(awkward, source, cause):
    with pytest.raises(NotEstimableError, match=f"(?=.*'{source}')(?=.*{cause})"):
        awkward.average_effect(source)
    row = awkward.source_effects().loc[source]
    assert np.isnan(row.estimate)
    assert cause in row.note
    assert cause in awkward.diagnostics().note[source]
    assert f"Source '{source}'" in awkward.summary()


def test_the_other_sources_go_on(awkward):
    effect = awkward.average_effect()
    assert effect.ci_lower < 1.65 < effect.ci_upper < effect.ci_lower + 0.6
    assert "'one arm'" in effect.note
    test = awkward.test_homogeneity()
    assert test.sources.p_value.dropna().index.tolist() == ["A", "B", "C"]
    assert "'two rows'" in test.note
    borrowed = awkward.with_effect(fusion="homogeneous").average_effect("ruled")
    assert borrowed.ci_lower < 1.5 < borrowed.ci_upper


def test_partial_overlap_is_refused_until_trimmed(trial, fit):
    table = trial(n=6000).assign(site="A")
    table["arm"] = table.arm.where(table.dose < 0.7, 1)
    # What the untreated would show at high doses, nobody can know.
    table["y"] = table.arm * (1 + 5 * (table.dose >= 0.7)) + table.y % 1
    model = fit(table)
    with pytest.raises(
        NotEstimableError, match=r"source 'A'.*run from 0\.\d+ to.*trim=True"
    ) as caught:
        model.average_effect()
    assert caught.value.trimmable
    trimmed = model.average_effect(trim=True)
    assert 0.65 * 6000 < trimmed.n < 0.8 * 6000
    assert "Trimmed" in trimmed.note
    assert model.group_effects("dose").estimate.isna().tolist()[::3] == [False, True]


def test_the_effect_on_a_few_treated_is_offered_where_the_average_is_refused():
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(5150, 4)), np.arange(5150) < 150
    X[treated] = 0.7 + 0.6 * X[treated]
    tau = 1 + (X[:, 0] + X[:, 1]) / 2
    y = X[:, 0] + treated * tau + rng.normal(size=5150)
    model = WMDL(random_state=0).fit(X, y, treatment=treated)
    with pytest.raises(NotEstimableError, match="among='treated' estimates"):
        model.average_effect()
    with pytest.raises(NotEstimableError, match="the control rows of all rows is unknown"):
        model.average_effect(among="control")
    effect = model.average_effect(among="treated")
    assert effect.ci_lower < tau[treated].mean() < effect.ci_upper < effect.ci_lower + 0.5
    assert (effect.n, effect.note) == (150, "")


def test_a_rare_treatment_is_no_lack_of_overlap(trial, fit):
    table = trial(n=6000).assign(site="A", arm=np.arange(6000) % 100 == 0)
    effect = fit(table.assign(y=table.dose % 0.01 * 100 + table.arm)).average_effect()
    assert effect.ci_lower < 1 < effect.ci_upper
    assert effect.note == ""


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_a_target_out_of_range_gets_no_number(trial, fit, fusion):
    model = fit(trial(), fusion=fusion, X_target=trial(1, 100).assign(dose=7.0))
    for trim in (False, True):
        with pytest.raises(NotEstimableError, match=r"'dose'.*7 to 7.*0\.00\d+ to 0\.99") as caught:
            model.average_effect(trim=trim)
        assert not caught.value.trimmable
    assert model.group_effects("sex").estimate.isna().all()
    assert "The average effect is not estimable" in model.summary()


def test_a_target_between_the_sources_or_of_a_new_kind_gets_no_number(trial, fit):
    table, target = trial(), trial(1, 100)
    apart = table.assign(dose=table.dose + 10 * (table.site == "B"))
    with pytest.raises(NotEstimableError, match="'dose' lies outside every source"):
        fit(apart, X_target=target.assign(dose=5.0)).average_effect()
    with pytest.raises(NotEstimableError, match=r"'sex'.*holds 'X'"):
        fit(table, X_target=target.assign(sex=["F"] + ["X"] * 99)).average_effect()
    linked = table.assign(dose=table.age + table.dose)
    with pytest.raises(NotEstimableError, match="Too few rows of the sources resemble"):
        fit(linked, X_target=target.assign(age=40.0, dose=65.0)).average_effect()


def test_a_few_rows_out_of_range_warn_and_can_be_trimmed(trial, fit):
    target = trial(1, 100)
    model = fit(trial(), X_target=target.assign(dose=target.dose + 2 * (np.arange(100) < 5)))
    with pytest.warns(OverlapWarning, match="5 of 100 rows"):
        assert model.average_effect().n == 100
    assert model.average_effect(trim=True).n == 95
