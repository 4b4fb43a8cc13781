"""Pull in wild values, such as a 9999 code, before the default learners train on them."""

import re

import numpy as np

from wmdl.data.thinning import spread

# The learners scale a column by its spread, which a value this far out would set on its own.
WILD_IN_CENTRAL_RANGES = 20
ROWS_FOR_CENTRAL_RANGE = 5_000  # enough for two deciles
# An outcome is cut off if it lies this many times the others' range beyond them all.
GAP_IN_RANGES = 5
FALSE_ALARM = 1e-4  # the chance that a real heavy tail leaves a gap that is taken as wild
FEWEST_IN_TAIL = 20  # with fewer values, a tail is too uncertain to rule out any gap
_CODE = re.compile(r"-?(9+(\.9+)?|9+[78]|88+|77+)")


def find_fences(X: np.ndarray) -> np.ndarray:
    """The least and greatest value to allow in each column, as two rows."""
    fences = np.tile([[-np.inf], [np.inf]], X.shape[1])
    least, greatest = X.min(axis=0), X.max(axis=0)
    for j, column in enumerate(X[spread(len(X), ROWS_FOR_CENTRAL_RANGE)].T):
        # Distinct values, so that neither a frequent code nor a mass of zeros sets the range.
        values = np.unique(column)
        tenth = -(-len(values) // 10)
        central = values[tenth:-tenth]
        if len(central) < 2:
            continue
        width = central[-1] - central[0]
        # Measured from the mean, so that a saved model's fences give away no row's value.
        reach = (WILD_IN_CENTRAL_RANGES + 0.5) * width
        low, high = central.mean() - reach, central.mean() + reach
        # Wild values stay just apart from the others, so that a step can still single them out.
        if least[j] < low:
            low = X[X[:, j] >= low, j].min() - width / 10
        if greatest[j] > high:
            high = X[X[:, j] <= high, j].max() + width / 10
        fences[:, j] = low, high
    return fences


def within(X: np.ndarray, fences: np.ndarray) -> np.ndarray:
    """X with its values inside the fences; not a copy, if they were."""
    return X.clip(*fences) if (fences[0] > X).any() or (fences[1] < X).any() else X


def is_code(value: float) -> bool:
    """Whether a number is one that commonly stands for a missing value, like 999 or -99."""
    return bool(_CODE.fullmatch(f"{value:.12g}"))


def tamed(y: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The outcomes, with wild ones pulled in to the edge of the others. NaN stays NaN."""
    known = ~np.isnan(y)
    ordered = np.sort(y[known])
    pulled = y.clip(-_upper_edge(-ordered[::-1]), _upper_edge(ordered))
    # A source that lies mostly beyond the edge has a level of its own.
    own_level = 2 * np.bincount(source, known & (pulled != y)) > np.bincount(source, known)
    return np.where(own_level[source], y, pulled)


def _upper_edge(ordered: np.ndarray) -> float:
    """The greatest of the ascending outcomes that is not wild.

    Wild values are among the top tenth of the distinct ones, beyond a wide gap. They also look
    like a code, or lie farther out than the tail of the others can explain.
    """
    values = np.unique(ordered)
    tenth = -(-len(values) // 10)
    top, floor = values[-tenth - 1 :], values[min(tenth, len(values) // 4)]
    gaps = (np.diff(top) > GAP_IN_RANGES * (top[:-1] - floor)) & (top[:-1] > floor)
    for edge, beyond in zip(top[:-1][gaps], top[1:][gaps], strict=True):
        if is_code(beyond) or _chance_of_gap(ordered[ordered <= edge], beyond) < FALSE_ALARM:
            return float(edge)
    return float(values[-1])


def _chance_of_gap(ordered: np.ndarray, beyond: float) -> float:
    """The chance of a next value as far out as `beyond`, if the tail is Pareto's.

    The scaled log spacings of such a tail are independent and exponential (Hill, 1975).
    """
    centre = min(np.median(ordered), ordered[ordered < ordered[-1]][-1])
    above = np.log(ordered[ordered > centre] - centre)
    tail = above[-max(FEWEST_IN_TAIL, len(above) // 5) :]  # the top tenth of all rows
    gap, spacings = np.log(beyond - centre) - tail[-1], (tail - tail[0]).sum()
    return float((spacings / (spacings + gap)) ** (len(tail) - 1))
