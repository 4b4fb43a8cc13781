"""Which sources and rows can compare the arms, and what the others are allowed to do."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from wmdl import WMDL, NotEstimableError
from wmdl.nuisance.overlap import auc_by_source


def fit(X, y, a, settings=None, **arguments):
    return WMDL(random_state=0, **settings or {}).fit(X, y, treatment=a, **arguments)


def test_auc_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    score, arm, source = rng.integers(5, size=90), rng.choice([-1, 1], 90), np.arange(90) % 3
    arm[source == 2] = 1
    expected = [roc_auc_score(arm[source == s], score[source == s]) for s in (0, 1)]
    np.testing.assert_allclose(auc_by_source(score, arm, source), [*expected, np.nan])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("few", [1, 0])
def test_a_few_rows_in_a_corner_do_not_speak_for_the_rest(seed, few):
    rng = np.random.default_rng(seed)
    X = np.r_[rng.normal(0.7, 0.6, (150, 4)), rng.normal(size=(5000, 4))]
    a = np.where(np.arange(5150) < 150, few, 1 - few)
    model = fit(X, X[:, 0] + a * (1 + X[:, 1]) + rng.normal(size=5150), a)
    with pytest.raises(NotEstimableError):
        model.average_effect()
    nuisances = model.nuisances_
    assert (nuisances.could_be_control if few else nuisances.could_be_treated).mean() > 0.99


@pytest.mark.parametrize("directions", [1, 2])
def test_arms_that_differ_only_between_clusters(directions):
    rng, count = np.random.default_rng(0), 8 * directions
    group = np.repeat(np.arange(count), 100)
    X = np.c_[rng.normal(size=(count, directions))[group], rng.normal(size=(len(group), 2))]
    a = X[:, :directions].sum(axis=1) > 0
    y = a + rng.normal(size=len(group))
    with pytest.raises(ValueError, match="predictable"):
        fit(X, y, a, groups=group)
    assert fit(X, y, a, groups=group, propensity=0.5).nuisances_.overlap.all()


@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_trial_has_overlap(seed):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(20), 60)
    X = np.c_[rng.normal(size=20)[group], rng.normal(size=(1200, 2))]
    a = rng.permutation(20)[group] % 2
    assert fit(X, a + rng.normal(size=1200), a, groups=group).nuisances_.overlap.mean() > 0.9


@pytest.mark.parametrize(
    "learner",
    [LogisticRegression(class_weight="balanced"), RandomForestClassifier(5)],
    ids=["class weights", "overconfident"],
)
def test_scores_that_are_no_probabilities_are_calibrated(learner):
    rng = np.random.default_rng(0)
    X, source = rng.normal(size=(4000, 2)), np.arange(4000) % 2
    a = rng.random(4000) < expit(-2.2 + 0.7 * X[:, 0] + 1.5 * source)
    model = fit(
        X, X[:, 0] + rng.normal(size=4000), a, {"propensity_learner": learner}, source=source
    )
    for rows in (source == 0, source == 1):
        assert np.mean((a / model.nuisances_.propensity)[rows]) == pytest.approx(1, abs=0.15)


def test_a_source_of_controls_changes_nothing_for_the_others():
    rng, errors = np.random.default_rng(0), []
    for _ in range(4):
        X, source = rng.normal(size=(4500, 3)), 1 * (np.arange(4500) >= 500)
        a = rng.integers(2, size=4500) * (source == 0)
        y = np.where(source, 5 - 3 * X[:, 0] ** 2, X[:, 0]) + a + rng.normal(size=4500)
        both = fit(X, y, a, {"target": 0}, source=source)
        alone = fit(X[:500], y[:500], a[:500])
        errors.append(both.average_effect().std_error / alone.average_effect().std_error)
    assert np.mean(errors) == pytest.approx(1, abs=0.02)


def test_a_source_of_two_clusters_counts_as_two_clusters():
    rng = np.random.default_rng(0)
    group = np.r_[np.repeat(np.arange(40), 25), np.repeat([40, 41], 500)]
    X, a, source = rng.normal(size=(2000, 2)), group % 2, 1 * (group >= 40)
    y = a + 0.5 * rng.normal(size=42)[group] + rng.normal(size=2000)
    weights = fit(X, y, a, source=source, groups=group, propensity=0.5).weights_
    assert weights[source == 1].sum() / weights.sum() < 0.1  # it has half the rows
