from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from wmdl import WMDL
from wmdl.data.inputs import check_fit_input
from wmdl.effect.forecast import Forecast
from wmdl.inference.scores import Scores
from wmdl.nuisance.nuisances import Nuisances


@pytest.fixture(scope="session")
def trial():
    """Three sites with shifted ages and the CATE 1 + (age - 50) / 10 + [sex is M]."""

    def draw(seed=0, n=900, gap=0.0):
        rng = np.random.default_rng(seed)
        site = rng.choice(["A", "B", "C"], n)
        table = pd.DataFrame(
            {
                "age": rng.normal(50, 10, n) + 5 * (site == "B"),
                "sex": rng.choice(["F", "M"], n),
                "dose": rng.uniform(size=n),
                "site": site,
                "arm": rng.integers(2, size=n),
            },
            index=rng.permutation(n),
        )
        table["tau"] = 1 + (table.age - 50) / 10 + (table.sex == "M") + gap * (site == "C")
        return table.assign(y=table.dose + table.arm * table.tau + rng.normal(size=n))

    return draw


@pytest.fixture(scope="session")
def fit():
    def run(table, target=None, fusion="auto", **extra):
        return WMDL(target, fusion=fusion, random_state=0).fit(
            table[["age", "sex", "dose"]], table.y, treatment=table.arm, source=table.site, **extra
        )

    return run


@pytest.fixture(scope="session")
def model(trial, fit):
    return fit(trial(), "A")


@pytest.fixture(scope="session")
def plain_scores():
    """The AIPW score, after a dense weighted regression of arm and residual on X in each source."""

    def compute(model):
        data, nuisances, scores = model.data_, model.nuisances_, model.oof_effect_.copy()
        weight = 1 / np.where(data.arm > 0, nuisances.propensity, 1 - nuisances.propensity)
        y = data.y - data.arm * scores / 2
        columns = data.arm, y - nuisances.main_effect + nuisances.level, y
        for rows in data.source_rows:
            squares = stats.zscore(data.X[rows]).clip(-3, 3) ** 2
            design = np.column_stack([np.ones(len(rows)), data.X[rows], squares])
            arm, left, plain = (sm.WLS(v[rows], design, weight[rows]).fit().resid for v in columns)
            gain = sm.add_constant(arm * (left - plain))
            left += (plain - left) * sm.WLS(arm * left, gain, weight[rows]).fit().params[1].clip(
                0, 1
            )
            scores[rows] += 2 * weight[rows] * arm * left / np.mean(weight[rows] * arm**2)
        return scores

    return compute


@pytest.fixture(scope="session")
def known_scores():
    """Scores of a randomised trial whose fitted outcome and CATE are zero: cheap, and poor."""

    def build(X, y, treated, source, propensity=0.5, pooled=False, forecast=None, **extra):
        data, _ = check_fit_input(X, y, treatment=treated, source=source, **extra)
        zero, one = np.zeros(len(y)), np.ones(len(y))
        p, everywhere = propensity * one, one > 0
        nuisances = Nuisances(
            fold=np.arange(len(y)) % 5,
            treated_mean=zero,
            control_mean=zero,
            level=zero,
            propensity=p,
            own_propensity=np.where(data.arm > 0, p, 1 - p),
            clipped=~everywhere,
            observation_weight=one,
            information=one,
            transfer=one,
            fault=np.full(len(data.labels), "", dtype=object),
            usable=everywhere,
            could_be_treated=everywhere,
            could_be_control=everywhere,
            adjusted=~everywhere,
        )
        external = None if data.X_target is None else np.zeros(len(data.X_target))
        fusion, borrowing = "homogeneous" if pooled else "auto", np.ones(len(data.labels))
        # `forecast` is each row's step and its prediction.
        seer = SimpleNamespace(run=lambda: Forecast(*forecast, forecast[1]))
        return Scores(data, nuisances, zero, zero, external, fusion, True, one, borrowing, seer)

    return build
