import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from wmdl import WMDL, NotEstimableError
from wmdl.inference.between import RandomEffects, between_sources


@pytest.fixture
def sites(known_scores):
    def build(effects, size, noise=1.0, binary=False, **extra):
        rng, source = np.random.default_rng(0), np.repeat(np.arange(len(effects)), size)
        treated = rng.integers(2, size=len(source))
        y = treated * np.array(effects)[source]
        if binary:
            y = 1.0 * (rng.random(len(y)) < 0.1 + y)
        else:
            y = y + (noise * np.ones(len(effects)))[source] * rng.normal(size=len(y))
        return known_scores(rng.normal(size=(len(y), 1)), y, treated, source, **extra)

    return build


def test_the_meta_analysis_is_that_of_statsmodels(sites):
    result = between_sources(sites([0, 0.3, 1, 0.5, -0.4], [100, 400, 200, 900, 300]), 0.9)
    estimates, variances = result.sources.estimate.to_numpy(), result.sources.std_error.values**2

    def expected(kept):
        fit = combine_effects(estimates[kept], variances[kept], method_re="pm", atol=1e-10)
        return fit, [fit.mean_effect_re, *fit.conf_int(alpha=0.1, use_t=True)[3], fit.tau2**0.5]

    fit, numbers = expected(slice(None))
    mean = result.mean
    assert [mean.estimate, mean.ci_lower, mean.ci_upper, result.sd] == pytest.approx(numbers)
    assert result.i_squared == pytest.approx(fit.i2)
    assert result.sources.weight.tolist() == pytest.approx(fit.weights_rel_re)
    without = result.leave_one_out.loc[2, ["estimate", "ci_lower", "ci_upper", "sd"]]
    assert without.tolist() == pytest.approx(expected([0, 1, 3, 4])[1])


@pytest.mark.parametrize("count", [3, 30])
def test_exact_estimates_give_the_textbook_intervals_of_a_normal_sample(count):
    values = np.random.default_rng(0).normal(size=count)
    model, sd = RandomEffects(values, np.full(count, 1e-12)), values.std(ddof=1)
    lower, upper = stats.t.interval(0.95, count - 1, values.mean(), sd * np.sqrt(1 + 1 / count))
    assert model.prediction(0.95) == pytest.approx((lower, upper), abs=0.005 * (upper - lower))
    least = (count - 1) * sd**2 / stats.chi2.ppf(0.975, count - 1)
    assert model.between_quantiles(np.array([0.025]))[0] == pytest.approx(least)


def test_sources_that_agree_by_chance_are_no_surer_than_one_common_effect():
    mean = RandomEffects(np.array([1, 1.001, 0.999]), np.full(3, 3.0)).mean(0.95)
    assert (mean["sd"], mean["ci_upper"]) == pytest.approx((0, 2.96), abs=1e-3)


def test_small_sites_with_rare_events_neither_bias_the_mean_nor_invent_a_spread(sites):
    result = between_sources(sites([0.15] * 600, 20, binary=True), 0.95)
    assert result.mean.estimate == pytest.approx(0.15, abs=0.015)
    assert result.sd_lower == 0
    assert result.i_squared < 0.1


def test_large_sources_keep_their_own_noise(sites):
    result = between_sources(sites([0, 0, 0], 3000, noise=np.array([1, 2, 4])), 0.95)
    assert result.sources.std_error.values == pytest.approx(np.array([2, 4, 8]) / 3000**0.5, 0.05)


def test_sources_without_an_estimate_are_named_and_too_few_refused(sites):
    result = between_sources(sites([0, 1, 2, 3], [200, 3, 200, 200]), 0.95)
    assert result.sources.index.tolist() == [0, 2, 3]
    assert "Left out source 1" in repr(result)
    with pytest.raises(NotEstimableError, match="there are 2"):
        between_sources(sites([0, 1], 100), 0.95)
    with pytest.raises(NotEstimableError, match="not independent"):
        between_sources(sites([0, 1, 2], 100, groups=np.arange(300) % 50), 0.95)


@pytest.mark.parametrize("propensity", [None, 0.5])
def test_the_average_cluster_counts_large_and_small_clusters_alike(propensity):
    rng = np.random.default_rng(0)
    size, arm = np.repeat([5, 45], 40), np.arange(80) % 2
    cluster = np.repeat(np.arange(80), size)
    y = (arm * np.where(size > 5, 3, 1) + rng.normal(0, 0.3, 80))[cluster]
    X, y = rng.normal(size=(2000, 2)), y + rng.normal(0, 0.5, 2000)
    model = WMDL(random_state=0)
    model.fit(X, y, treatment=arm[cluster], groups=cluster, propensity=propensity)
    effect, means = model.average_effect(per="cluster"), model.arm_means(per="cluster").estimate
    assert model.average_effect().estimate == pytest.approx(2.8, abs=0.25)
    assert effect.estimate == pytest.approx(2, abs=0.25)
    assert means["treated"] - means["control"] == pytest.approx(effect.estimate)
    assert effect.population == "the average cluster of all rows"


def test_the_average_cluster_needs_clusters(model):
    with pytest.raises(NotEstimableError, match="needs groups="):
        model.average_effect(per="cluster")
    with pytest.raises(ValueError, match="per must be one of"):
        model.average_effect(per="site")
