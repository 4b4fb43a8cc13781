"""The effect in new rows."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wmdl.data.encoding import Encoder
from wmdl.data.frames import check_same_index
from wmdl.data.inputs import find_sources
from wmdl.effect.fit import EffectPredictor
from wmdl.parallel import one_blas_thread, threads_for
from wmdl.questions.base import Fitted


class PredictionMixin(Fitted):
    """Predictions of tau."""

    n_jobs: int | None
    encoder_: Encoder
    _predictor: EffectPredictor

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
        check_is_fitted(self)
        check_same_index({"X": X, "source": source})
        data, X = self._scores.data, self.encoder_.select(X)
        sources = None if data.target is None else np.full(len(X), data.target)
        if source is not None:
            sources = find_sources(data.labels, source, len(X))
            if self._scores.fusion == "target_only" and (sources != data.target).any():
                raise ValueError("fusion='target_only' learns no effect for other sources.")
        return self._predict(X, sources)

    def _predict(self, X: Any, sources: np.ndarray | None) -> np.ndarray:
        encoded, factors = self.encoder_.transform(X), self.encoder_.factor_codes(X)
        with one_blas_thread():
            return self._predictor(encoded, factors, sources, threads_for(len(X), self.n_jobs))
