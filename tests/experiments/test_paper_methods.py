from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.contract import Task
from wmdl_study.experiments.methods import readings
from wmdl_study.experiments.methods.boosting import Boosting
from wmdl_study.experiments.methods.causal_forest import CausalForest
from wmdl_study.experiments.methods.direct import Direct
from wmdl_study.experiments.methods.metalearners import SLearner, TLearner, XLearner
from wmdl_study.scenarios.base import Data, Truth

QUADRATIC = make_pipeline(PolynomialFeatures(2), LinearRegression())


@pytest.fixture
def task():
    """Confounded and free of noise; delta is X1 + 1 in the target and X1 + 2 in source 2."""
    rng = np.random.default_rng(0)
    X, X_test = rng.uniform(-1, 1, (2000, 2)), rng.uniform(-0.8, 0.8, (100, 2))
    source, propensity = np.arange(2000) % 2 + 1, 0.5 + 0.3 * X[:, 1]
    treatment, m = rng.binomial(1, propensity), 3 * X[:, 1]
    y = m + (2 * treatment - 1) * (X[:, 0] + source)
    truth = Truth(X_test[:, 0] + 1, m, propensity)
    return Task(Data(X, y, treatment, source), X_test, "heterogeneous", 0, truth)


@pytest.mark.parametrize(
    "method",
    [
        TLearner(QUADRATIC, with_source=True),
        SLearner(QUADRATIC, with_source=True),
        XLearner(QUADRATIC, with_source=True, propensity_learner=LogisticRegression()),
        readings.TLearnerWithIndicators(QUADRATIC),
        Direct(
            tell_fusion=True,
            oracle=["main_effect", "propensity"],
            effect_learner=LinearRegression(),
        ),
    ],
    ids=lambda method: type(method).__name__,
)
def test_a_right_model_recovers_the_targets_delta(task, method):
    np.testing.assert_allclose(method(task).delta, task.truth.delta, atol=1e-6)


def test_without_the_source_the_effects_are_averaged(task):
    np.testing.assert_allclose(TLearner(QUADRATIC)(task).delta, task.truth.delta + 0.5, atol=0.1)


def test_seeing_z_removes_its_confounding(task):
    Z = task.data.treatment + np.random.default_rng(1).normal(size=2000)
    task = replace(task, data=replace(task.data, y=task.data.y + 2 * Z, Z=Z[:, None]))
    delta = readings.TLearnerWithZ(QUADRATIC)(task).delta
    np.testing.assert_allclose(delta, task.truth.delta, atol=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        CausalForest(64, 1.0, with_source=True),
        TLearner(Boosting(2000, 10, n_jobs=1, max_depth=3), with_source=True),
    ],
    ids=["forest", "early stopping"],
)
def test_trees_come_near(task, method):
    assert np.mean((method(task).delta - task.truth.delta) ** 2) < 0.03


def test_a_misspelt_argument_of_the_estimator_is_named():
    with pytest.raises(StudyError, match="Did you mean 'n_folds'"):
        Direct(n_fold=3)
