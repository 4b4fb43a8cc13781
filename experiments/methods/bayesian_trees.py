"""BART and Bayesian causal forests (Hahn, Murray and Carvalho, 2020), from `stochtree`.

Priors and chain lengths are its defaults. The source is a categorical covariate, and a 0/1
outcome has a probit link.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.rival_inputs import Table
from wmdl_study.experiments.methods.rivals_extra import require_stochtree
from wmdl_study.experiments.methods.target_rows import is_binary, mean_over_z

Effect = Callable[[pd.DataFrame, np.ndarray], np.ndarray]  # covariates and propensity, to tau


class _Trees(ABC):
    def __init__(self) -> None:
        require_stochtree()

    @abstractmethod
    def fit(self, table: Table, X: pd.DataFrame, propensity: np.ndarray, seed: int) -> Effect: ...

    def __call__(self, task: Task) -> Estimate:
        table = Table.of(task)
        inputs = task.shared("BART propensity", lambda: _Inputs(table, task.seed))
        effect = self.fit(table, *inputs(table), task.seed)
        return Estimate(mean_over_z(table, lambda rows: effect(*inputs(rows)), task.seed) / 2)


class BART(_Trees):
    """One sum of trees in the covariates, the estimated propensity and the treatment."""

    def fit(self, table: Table, X: pd.DataFrame, propensity: np.ndarray, seed: int) -> Effect:
        columns = X.assign(propensity=propensity, treated=table.treatment.astype(float))
        model = _bart(columns, table.y, seed)

        def effect(X: pd.DataFrame, propensity: np.ndarray) -> np.ndarray:
            control, treated = (
                _posterior_mean(model, X.assign(propensity=propensity, treated=arm))
                for arm in (0.0, 1.0)
            )
            return treated - control

        return effect


class BCF(_Trees):
    """One sum of trees for the prognosis, which sees the propensity, and one for the effect."""

    def fit(self, table: Table, X: pd.DataFrame, propensity: np.ndarray, seed: int) -> Effect:
        from stochtree import BCFModel

        model, settings = BCFModel(), _settings(table.y, seed)
        model.sample(X, table.treatment.astype(float), table.y, propensity, general_params=settings)
        inverse_link = ndtr if is_binary(table.y) else np.asarray

        def effect(X: pd.DataFrame, propensity: np.ndarray) -> np.ndarray:
            draws = model.predict(X, np.ones(len(X)), propensity)
            treated = draws["y_hat"]
            return np.mean(inverse_link(treated) - inverse_link(treated - draws["tau_hat"]), axis=1)

        return effect


class _Inputs:
    """The covariates of any rows, and their propensities from a probit BART."""

    def __init__(self, table: Table, seed: int) -> None:
        self._sources = range(table.n_sources)
        self._model = _bart(self._covariates(table), table.treatment.astype(float), seed)

    def _covariates(self, rows: Table) -> pd.DataFrame:
        columns = pd.DataFrame(np.hstack([rows.X, rows.Z])).add_prefix("x")
        if len(self._sources) > 1:
            columns["source"] = pd.Categorical(rows.source, self._sources)
        return columns

    def __call__(self, rows: Table) -> tuple[pd.DataFrame, np.ndarray]:
        covariates = self._covariates(rows)
        return covariates, _posterior_mean(self._model, covariates)


def _settings(y: np.ndarray, seed: int) -> dict[str, Any]:
    from stochtree import OutcomeModel

    probit = {"outcome_model": OutcomeModel("binary", "probit"), "sample_sigma2_global": False}
    return {"random_seed": seed} | (probit if is_binary(y) else {})


def _bart(columns: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    from stochtree import BARTModel

    model = BARTModel()
    model.sample(columns, y, general_params=_settings(y, seed))
    return model


def _posterior_mean(model: Any, columns: pd.DataFrame) -> np.ndarray:
    scale = "probability" if model.outcome_model.link == "probit" else "linear"
    return model.predict(columns, type="mean", terms="y_hat", scale=scale)
