"""The effect in new rows, now or from a file."""

import os
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.encoding import Encoder
from wmdl.data.frames import check_same_index
from wmdl.data.labels import label_text, shown
from wmdl.effect.fit import EffectPredictor
from wmdl.exceptions import DataError
from wmdl.inference.individual import ErrorModel, interval_table
from wmdl.inference.support import check_request
from wmdl.parallel import one_blas_thread, threads_for
from wmdl.questions.base import Fitted
from wmdl.saving.columns import Name
from wmdl.saving.file import write
from wmdl.saving.kinds import POPULATION
from wmdl.saving.model import Sources
from wmdl.saving.translate import saved_model

# With fewer, a level of one or two rows gets an indicator, so the file would name it.
FEWEST_ROWS_TO_SAVE = 41


class PredictionMixin(Fitted):
    """Predictions of tau."""

    n_jobs: int | None
    encoder_: Encoder
    _predictor: EffectPredictor
    _error_models: dict[bool, ErrorModel]  # fitted on first use, with and without the sources
    _parameters_at_fit: dict[str, Any]

    def predict(self, X: Any, source: Any = None) -> np.ndarray:
        """Predict tau, the outcome if treated minus the outcome if not.

        Parameters
        ----------
        X : DataFrame or array of shape (m, p)
            Covariates; a DataFrame's columns are matched by name.
        source : label or array-like of shape (m,), default=None
            The source in which the effect is wanted, or one for each row. None is the target.

        Returns
        -------
        ndarray of shape (m,)
        """
        sources = self._sources()
        check_same_index({"X": X, "source": source})
        X = self.encoder_.select(X)
        positions = sources.of_rows(source, len(X))
        return self._predict(X, None if (positions == POPULATION).all() else positions)

    def predict_interval(self, X: Any, source: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Predict tau with an interval for the mean effect among people with each row's covariates.

        The intervals cover about `level` of a population's true values; they promise nothing for
        one chosen row. The first call fits a Bayesian model of the predictions' errors.

        Parameters
        ----------
        X, source
            As in `predict`.
        level : float, default=0.95
            The share of true values to cover.

        Returns
        -------
        DataFrame
            One row for each of `X`, with its index: the `estimate` of `predict`, `std_error`, which
            counts bias as well as noise, `ci_lower` and `ci_upper`.
        """
        check_request(scores := self._fitted(), level)
        estimate = self.predict(X, source)
        positions = self._sources().of_rows(source, len(estimate))
        by_source = not scores.pooled and bool((positions != POPULATION).all())
        with one_blas_thread():
            if by_source not in self._error_models:
                self._error_models[by_source] = ErrorModel.fit(scores, by_source)
            encoded = self.encoder_.transform(X)
            error = self._error_models[by_source].std_error(
                encoded, positions * by_source, estimate
            )
        table = interval_table(estimate, error, level, scores.data.effect_limit)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file from which `wmdl.load` predicts. It holds no row of the training data.

        Parameters
        ----------
        path : str or path
            Such as "model.wmdl". An existing file is replaced only if its name ends in ".wmdl".
        """
        if (n_rows := len(self._fitted().data.y)) < FEWEST_ROWS_TO_SAVE:
            raise DataError(
                "A model of {rows} rows is not saved, since it could give away their values. "
                "It needs {fewest}.",
                rows=n_rows,
                fewest=FEWEST_ROWS_TO_SAVE,
            )
        if self._parameters_at_fit["effect_learner"] is not None:
            raise ValueError(
                "A model with an effect_learner cannot be saved, since a model file holds no code "
                "and the learner may hold training rows. Save the default last step with "
                "model.with_effect(effect_learner=None).save(path), or pickle the model and guard "
                "the pickle as you guard the data."
            )
        for name in self.encoder_.columns.tolist():
            if not isinstance(name, Name):
                template = "Column {name} must be named by text or a number to be saved."
                raise DataError(template, name=shown(name))
        write(saved_model(self._predictor, self.encoder_, self._sources()), path)

    def _sources(self) -> Sources:
        scores = self._fitted()
        labels = [label_text(label) for label in scores.data.labels]
        target = POPULATION if scores.data.target is None else scores.data.target
        return Sources(labels, target, scores.fusion == "target_only")

    def _predict(self, X: Any, sources: np.ndarray | None) -> np.ndarray:
        encoded, factors = self.encoder_.transform(X), self.encoder_.factor_codes(X)
        with one_blas_thread():
            return self._predictor(encoded, factors, sources, threads_for(len(X), self.n_jobs))
