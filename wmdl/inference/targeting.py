"""What is gained by treating the largest predicted benefits first (Yadlowsky et al., 2025)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wmdl.inference.forecasts import forecasts, one_sided
from wmdl.inference.regression import LinearFit, regress, simultaneous_level
from wmdl.inference.results import Targeting
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request

FRACTIONS = np.arange(1, 21) / 20


def targeting_curve(scores: Scores, source: Any, level: float, trim: bool) -> Targeting:
    check_request(scores, level)
    scores = scores.as_one_study()
    tested = forecasts(scores, source, trim)
    population, note = tested.population, tested.population.vet()
    above, through, size = tested.ranks(scores.benefit_sign)
    centred = scores.benefit_sign * tested.centred(scores.value[population.rows])

    def gain(weight: np.ndarray) -> LinearFit:
        """The mean of the scores times weights that sum to zero in each step."""
        weight = weight * (through - above < size)  # exactly zero where all rows are tied
        return regress(np.ones((len(weight), 1)), weight * centred, population.sampling(weight))

    # Over the fractions, the errors of the Qini curve form a Brownian bridge.
    bridge = np.minimum.outer(FRACTIONS, FRACTIONS) - np.outer(FRACTIONS, FRACTIONS)
    pointwise = simultaneous_level(bridge[:-1, :-1], level)
    points = []
    for fraction in FRACTIONS:
        treated = np.clip((fraction * size - above) / (through - above), 0, 1)  # ties share a place
        points.append(gain(treated / fraction - 1).intervals(pointwise))
    curve = pd.DataFrame(index=pd.Index(FRACTIONS, name="fraction"))
    for name, scale in (("toc", 1.0), ("qini", FRACTIONS)):
        for suffix, field in (("", "estimate"), ("_lower", "ci_lower"), ("_upper", "ci_upper")):
            curve[name + suffix] = scale * np.concatenate([point[field] for point in points])

    # As in grf, the areas average the curves over all ranks. The row of rank j among m then counts
    # 1/j + ... + 1/m - 1 in the AUTOC, and ((m + 1) / 2 - j) / m in the Qini area.
    harmonic = (_digamma_sum(through) - _digamma_sum(above)) / (through - above)
    autoc = population.effect(gain(special.digamma(size + 1) - harmonic - 1), level, note)
    qini = population.effect(gain((size - above - through) / 2 / size), level, note)
    return Targeting(curve, autoc, qini, one_sided(autoc))


def _digamma_sum(count: np.ndarray) -> np.ndarray:
    """digamma(1) + ... + digamma(count), from which tied rows get the mean of their weights."""
    return count * (special.digamma(count + 1) - 1)
