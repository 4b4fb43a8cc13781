"""Intervals, tests and diagnostics: plain functions of a fit's doubly robust `Scores`."""

from wmdl.exceptions import NotEstimableError, OverlapWarning
from wmdl.inference.results import Calibration, Effect, HomogeneityTest, Targeting

__all__ = [
    "Calibration",
    "Effect",
    "HomogeneityTest",
    "NotEstimableError",
    "OverlapWarning",
    "Targeting",
]
