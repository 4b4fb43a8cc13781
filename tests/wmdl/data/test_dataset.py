import numpy as np
import pytest

from wmdl.data.inputs import check_fit_input

RNG = np.random.default_rng(0)
X, ARM, SITE = RNG.normal(size=(300, 2)), RNG.integers(2, size=300), np.arange(300) % 3


def check(y, **kwargs):
    return check_fit_input(X, y, treatment=ARM, source=SITE, **kwargs)[0]


@pytest.mark.parametrize("values", [[0, 1], [1, 2], [5], [0, 1, 2]])
def test_binary_is_any_two_values(values):
    data = check(np.random.default_rng(1).choice(values, 300))
    assert data.binary == (len(values) <= 2)
    assert data.outcome_range == (values[0], values[-1])


@pytest.mark.filterwarnings("ignore::wmdl.exceptions.DataWarning")
@pytest.mark.parametrize("tame", [RNG.normal(120, 15, 300), RNG.integers(2, size=300) * 1.0])
@pytest.mark.parametrize("code", [999, -999])
def test_a_wild_outcome_in_another_source_is_pulled_in_to_the_edge(tame, code):
    y = np.where(np.arange(300) == 1, code, tame)
    others = np.delete(tame, 1)
    data = check(y, target=0)
    np.testing.assert_array_equal(data.y, y)
    np.testing.assert_array_equal(data.fenced.y, y.clip(others.min(), others.max()))


@pytest.mark.parametrize("target", [None, 1])
def test_the_population_keeps_its_heavy_tail(target):
    y = np.random.default_rng(1).lognormal(0, 2, 300)
    y[1] = 10.3 * y.max()
    np.testing.assert_array_equal(check(y, target=target).fenced.y, y)
