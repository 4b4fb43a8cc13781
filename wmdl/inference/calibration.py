"""Whether the differences that the model predicts show in rows that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd

from wmdl.inference.forecasts import forecasts, one_sided
from wmdl.inference.groups import check_bins, effects_by_code
from wmdl.inference.regression import regress
from wmdl.inference.results import Calibration, Effect
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request


def calibration(scores: Scores, bins: int, source: Any, level: float, trim: bool) -> Calibration:
    check_request(scores, level)
    check_bins(bins)
    scores = scores.as_one_study()
    tested = forecasts(scores, source, trim)
    population, note = tested.population, tested.population.vet()
    above, through, size = tested.ranks()
    codes = ((1 - (above + through) / 2 / size) * bins).astype(int)
    table = effects_by_code(population, codes, pd.RangeIndex(1, bins + 1, name="bin"), level)
    table.insert(0, "predicted", pd.Series(tested.predicted).groupby(codes + 1).mean())

    nan = np.nan
    none = Effect(nan, nan, nan, nan, nan, len(codes), level, population.name, note)
    varies = through - above < size
    if not varies.any():
        return Calibration(table, none, 1.0)
    design = (varies * tested.centred(tested.predicted))[:, None]
    fit = regress(design, tested.centred(scores.value[population.rows]), population.sampling())
    slope = population.effect(fit, level, note)
    # With a larger error, a slope of 0 and one of 1 would look alike.
    return Calibration(table, slope if slope.std_error <= 1 else none, one_sided(slope))
