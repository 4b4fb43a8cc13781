from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from wmdl import WMDL
from wmdl.inference.averages import average_effect


def ancova_error(X, y, treated):
    return sm.OLS(y, np.column_stack([treated, np.ones(len(y)), X])).fit(cov_type="HC2").bse[0]


@pytest.mark.parametrize("propensity", [None, 0.5])
def test_a_wrong_outcome_model_costs_no_more_than_an_analysis_of_covariance(propensity):
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(150, 4)), rng.integers(2, size=150)
    y = X.sum(axis=1) + treated + rng.normal(size=150)
    wrong = 5 * np.sin(3 * X[:, 0]) - X[:, 1]
    model = WMDL(random_state=0).fit(X, y, treatment=treated, propensity=propensity)
    misled = replace(model.nuisances_, treated_mean=wrong + 1, control_mean=wrong)
    effect = average_effect(replace(model._scores, nuisances=misled), None, 0.95, False)
    assert effect.std_error == pytest.approx(ancova_error(X, y, treated), rel=0.04)
    assert effect.ci_lower < 1 < effect.ci_upper


@pytest.mark.parametrize("propensity", [None, 0.5])
def test_a_good_outcome_model_is_kept(propensity):
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(150, 4)), rng.integers(2, size=150)
    main = 5 * np.sin(3 * X[:, 0])
    y = main + treated - 0.5 + rng.normal(size=150)
    model = WMDL(random_state=0)
    model.fit(X, y, treatment=treated, propensity=propensity, main_effect=main)
    assert model.average_effect().std_error < 0.4 * ancova_error(X, y, treated)
