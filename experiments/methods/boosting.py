"""XGBoost's trees, for the tens of thousands of small fits of the paper's study."""

from typing import Any, Self

import numpy as np
import xgboost
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import train_test_split

DEFAULT_BINS = 256  # XGBoost's own max_bin
HELD_OUT_SHARE = 0.2


class _UnnamedBooster(xgboost.Booster):
    def _assign_dmatrix_features(self, data: xgboost.DMatrix) -> None:
        """Skip the check of column names that every round repeats: an array has none."""


class Boosting(RegressorMixin, BaseEstimator):
    """The model of `xgboost.XGBRegressor`, without the bookkeeping around each fit and round.

    Parameters
    ----------
    n_estimators : int
        The number of rounds, or their limit if boosting stops early.
    early_stopping_rounds : int, optional
        Hold out a fifth of the rows, and stop when their error has not fallen for so many rounds.
    min_rows_per_bin : int
        XGBoost scans every bin at every node, which is most of the cost of a small fit.
    random_state : int, optional
    **settings
        XGBoost's parameters, such as `learning_rate` and `max_depth`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        early_stopping_rounds: int | None = None,
        min_rows_per_bin: int = 1,
        random_state: int | None = None,
        **settings: Any,
    ) -> None:
        self.n_estimators = n_estimators
        self.early_stopping_rounds = early_stopping_rounds
        self.min_rows_per_bin = min_rows_per_bin
        self.random_state = random_state
        self.__dict__.update(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. scikit-learn's own method would miss the settings."""
        return {name: value for name, value in vars(self).items() if not name.endswith("_")}

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        settings = self.get_params()
        rounds, patience = settings.pop("n_estimators"), settings.pop("early_stopping_rounds")
        bins = max(2, len(y) // settings.pop("min_rows_per_bin"))
        settings.setdefault("max_bin", min(bins, DEFAULT_BINS))
        rows = xgboost.DMatrix(np.asarray(X), y, weight=sample_weight, nthread=1)
        if patience is None:
            # `xgboost.train` would also run its callbacks and copy the model.
            self.booster_: xgboost.Booster = _UnnamedBooster(settings, [rows])
            for number in range(rounds):
                self.booster_.update(rows, number)
        else:
            train, held = train_test_split(
                np.arange(len(y)), test_size=HELD_OUT_SHARE, random_state=self.random_state
            )
            self.booster_ = xgboost.train(
                settings,
                rows.slice(train),
                rounds,
                evals=[(rows.slice(held), "held_out")],
                callbacks=[xgboost.callback.EarlyStopping(rounds=patience, save_best=True)],
                verbose_eval=False,
            )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(X)
