"""Questions that must keep their answers under every kind of outcome and weight."""

import numpy as np
import pandas as pd
import pytest

import wmdl
from wmdl import WMDL, NotEstimableError

SITES = np.repeat(["A", "B", "C", "D", "E"], 500)


@pytest.fixture(scope="module", params=["censored", "missing", "survey", "external"])
def study(request):
    """A model, its covariates and the true effect, which a plain analysis would miss."""
    rng, n = np.random.default_rng(0), len(SITES)
    X, arm = pd.DataFrame({"frail": rng.integers(2, size=n)}), rng.integers(2, size=n)
    frail, parameters, extra, truth = X.frail.to_numpy(), {}, {}, 1.0
    if request.param == "external":
        arm = np.select([SITES == "A", SITES == "E"], [1, 0], arm)
        parameters = {"controls_from": "E"}
    y = 2 * frail * arm + rng.normal(size=n)
    if request.param == "censored":
        time = rng.exponential(-1 / np.log(0.2 + 0.6 * frail * arm))
        end = rng.exponential(np.where(frail, 1, 10))
        y, truth = np.minimum(time, end), 0.3
        parameters, extra = {"horizon": 1}, {"event": time < end}
    elif request.param == "missing":
        y[rng.random(n) < 0.7 * frail] = np.nan
    elif request.param == "survey":
        extra, truth = {"sample_weight": (1 + 2 * frail) * np.where(SITES == "B", 100, 1)}, 1.5
    model = WMDL("A", n_repeats=1, random_state=0, **parameters)
    return model.fit(X, y, treatment=arm, source=SITES, **extra), X, truth


def test_sources_with_one_effect_show_it_and_no_spread(study):
    model, _, truth = study
    found, each = model.between_sources(), model.source_effects()
    np.testing.assert_allclose(found.sources.estimate, each.estimate)
    np.testing.assert_allclose(found.sources.std_error, each.std_error, rtol=0.25)
    assert found.mean.estimate == pytest.approx(truth, rel=0.2)
    assert found.sd_lower == 0
    assert found.mean.n == each.n.sum()


def test_a_saved_model_predicts_the_same(study, tmp_path):
    model, X, _ = study
    model.save(tmp_path / "model.wmdl")
    saved = wmdl.load(tmp_path / "model.wmdl")
    for source in (None, "D"):
        np.testing.assert_allclose(saved.predict(X, source), model.predict(X, source), atol=1e-9)


def fitted(outcome):
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(len(SITES), 2)), rng.integers(2, size=len(SITES))
    return WMDL("A", random_state=0).fit(X, outcome(X, arm), treatment=arm, source=SITES), X


def test_an_outcome_that_never_varies_has_no_interval():
    model, X = fitted(lambda X, arm: 0 * arm)
    questions = model.average_effect, model.arm_means, lambda: model.predict_interval(X)
    for question in questions:
        with pytest.raises(NotEstimableError, match="never varies"):
            question()
    assert not model.predict(X).any()


def test_a_source_whose_amounts_are_all_zero_is_neither_certain_nor_dropped():
    model, _ = fitted(lambda X, arm: (SITES != "A") * np.exp(X.sum(axis=1)) * np.sin(9 * X[:, 0]))
    assert "never varies" in model.source_effects().note["A"]
    assert "A" in model.between_sources().sources.index


def test_sources_without_any_noise_can_be_pooled():
    assert fitted(lambda X, arm: arm)[0].between_sources().mean.estimate == pytest.approx(1)
