"""Settle ties in a search by a fixed order, and never by rounding."""

import numpy as np

TIE_MARGIN = 2e-5  # well above the rounding of single precision, and too small to matter otherwise


def precedence(count: int) -> np.ndarray:
    """Factors for the gains of candidates, which let the earlier of two equal ones win.

    Many terms are equivalent, such as the two sides of a hinge. If rounding chose between them,
    the search would take another path on another processor.
    """
    return np.exp(-TIE_MARGIN * np.arange(count))


def ranking(values: np.ndarray) -> np.ndarray:
    """The positions from the largest value to the smallest."""
    return np.argsort(-values * precedence(len(values)), kind="stable")
