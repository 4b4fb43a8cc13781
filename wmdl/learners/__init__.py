"""Regressors and classifiers that know nothing of treatments or sources."""

from collections.abc import Callable

import numpy as np

Model = Callable[[np.ndarray], np.ndarray]  # A fitted learner, from rows to predictions.
CHUNK = 16_384  # Rows are predicted this many at a time, so that their features stay in the cache.
