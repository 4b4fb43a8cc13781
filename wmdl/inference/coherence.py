"""Keep the mean of the predicted effects beside the average effect that is reported.

This is the limited translation of Efron and Morris (1971). Held within k standard errors of an
unbiased estimate, a mean has at most 1 + k^2 times its variance as squared error, however biased
the other sources are. Armstrong, Kline and Sun find such a rule close to the best possible.
"""

import numpy as np

from wmdl.data.thinning import representative
from wmdl.effect.fit import EffectPredictor
from wmdl.exceptions import NotEstimableError
from wmdl.inference.population import choose_population
from wmdl.inference.scores import Scores
from wmdl.pooling import MIN_OWN_ROWS

# The predictions are shrunk and weighted by precision, which makes their mean the steadier of the
# two. So it is moved no further than it takes to come within this many standard errors.
MAX_DISAGREEMENT = 0.45
# The same if the predictions borrow from sources that the average leaves out: 1 + k^2 is 1.3.
MAX_BORROWED_DISAGREEMENT = 0.55
# Only one of many sources can be the odd one out, and if several are, the fit sees it. So beyond
# this many sources, k^2 grows with their number, which keeps its mean over the targets bounded.
FEW_SOURCES = 4
PREDICTED_ROWS = 5_000


def coherent_shift(scores: Scores, predict: EffectPredictor) -> np.ndarray:
    """What to add to the predictions in each source and, last, in all rows together."""
    data, sources = scores.data, np.arange(len(predict.shift))
    if not scores.held_out or data.X_target is not None:
        return predict.shift
    lent = np.bincount(data.source, scores.weights * (data.source != data.target))
    if data.target is None or scores.pooled or not lent.any():
        return np.full(len(sources), _excess(scores, predict, MAX_DISAGREEMENT))
    if len(data.source_rows[data.target]) < MIN_OWN_ROWS:  # too few to contradict the others
        return predict.shift
    n_sources = 1 + lent.sum() ** 2 / (lent @ lent)
    errors = MAX_BORROWED_DISAGREEMENT * np.sqrt(max(n_sources / FEW_SOURCES, 1))
    return (sources == data.target) * _excess(scores, predict, errors)


def _excess(scores: Scores, predict: EffectPredictor, errors: float) -> float:
    """How far the average effect lies beyond so many standard errors from the mean prediction."""
    data = scores.data
    try:
        population = choose_population(scores)
        population.check()
        average = population.effect(population.mean(), level=0.95)
    except NotEstimableError:
        return 0.0
    # Out-of-fold effects are known for all rows, so a few rows show how far `predict` is from them.
    some = population.rows[representative(population.weights, PREDICTED_ROWS)]
    source = None if data.target is None else data.source[some]
    predicted = predict(data.X[some], [codes[some] for codes in data.factors], source, 1)
    mean = np.average(scores.target_effect[population.rows], weights=population.weights)
    gap = average.estimate - mean - np.mean(predicted - scores.target_effect[some])
    return float(np.sign(gap) * max(abs(gap) - errors * average.std_error, 0))
