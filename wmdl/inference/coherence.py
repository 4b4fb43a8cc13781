"""Keep the mean of the predicted effects beside the average effect that is reported."""

import numpy as np

from wmdl.data.thinning import representative
from wmdl.effect.fit import EffectPredictor
from wmdl.exceptions import NotEstimableError
from wmdl.inference.population import choose_population
from wmdl.inference.scores import Scores

# The predictions are shrunk and weighted by precision, which makes their mean the steadier of the
# two. So it is moved no further than it takes to come within this many standard errors.
MAX_DISAGREEMENT = 0.45
PREDICTED_ROWS = 5_000


def coherent_shift(scores: Scores, predict: EffectPredictor) -> float:
    """What to add to every prediction. It is 0 if the fit used rows that the average did not."""
    data = scores.data
    if not scores.held_out or data.X_target is not None:
        return 0.0
    borrowed = data.target is not None and scores.weights[data.source != data.target].any()
    if borrowed and not scores.pooled:
        return 0.0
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
    return float(np.sign(gap) * max(abs(gap) - MAX_DISAGREEMENT * average.std_error, 0))
