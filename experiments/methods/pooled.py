"""What the competitors see: the pooled rows, without gaps and without any source's own Z."""

import numpy as np
from sklearn.impute import SimpleImputer

from wmdl_study.experiments.contract import Task


def complete_covariates(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """X and X_test, with each missing value replaced by the mean and flagged."""
    X, X_test = task.data.X, task.X_test
    if not (np.isnan(X).any() or np.isnan(X_test).any()):
        return X, X_test
    imputer = SimpleImputer(add_indicator=True, keep_empty_features=True).fit(X)
    return imputer.transform(X), imputer.transform(X_test)


def pooled_features(task: Task, with_source: bool) -> tuple[np.ndarray, np.ndarray]:
    """The training and test predictors; the `-s` methods add the source's number."""
    data = task.data
    X, X_test = complete_covariates(task)
    if not with_source:
        return X, X_test
    if data.target is None:
        raise ValueError("A method that predicts from the source needs a target source.")
    target = np.full(len(X_test), data.target)
    return np.column_stack([X, data.source]), np.column_stack([X_test, target])
