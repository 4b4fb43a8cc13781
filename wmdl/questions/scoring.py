"""The score by which scikit-learn's searches compare fitted estimators."""

import warnings
from typing import Any, ClassVar

import numpy as np

from wmdl.data.inputs import ESTIMAND_PARAMETERS
from wmdl.inference.population import own_population
from wmdl.questions.base import Fitted

_SCORE_METADATA = ("treatment", "source", "Z", "propensity", "groups", "sample_weight", "event")
_FIT_METADATA = (*_SCORE_METADATA, "X_target", "main_effect", "source_weight")
_NO_SCORE = "WMDL cannot score these rows"


class ScoreMixin(Fitted):
    """`score`, and the routing of the arguments that it and `fit` need."""

    # With metadata routing on, whatever is passed to a search reaches fit and score unasked.
    __metadata_request__fit: ClassVar = dict.fromkeys(_FIT_METADATA, True)
    __metadata_request__score: ClassVar = dict.fromkeys(_SCORE_METADATA, True)

    _parameters_at_fit: dict[str, Any]

    def score(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any = None,
        source: Any = None,
        Z: Any = None,
        propensity: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        event: Any = None,
    ) -> float:
        """Estimate on new rows how far the CATE's squared error is below that of a constant effect.

        Larger is better. The rows' doubly robust scores come from a fresh fit with the default
        learners and a fixed seed, so all candidates face the same scores. With a `target`, only its
        rows count. In a search, call `sklearn.set_config(enable_metadata_routing=True)` first.

        Parameters
        ----------
        X, y, treatment, source, Z, propensity, groups, sample_weight, event
            As in `fit`, for rows that `fit` has not seen.

        Returns
        -------
        float
            In squared units of the outcome.
        """
        self._fitted()
        if treatment is None:
            raise _no_score(
                "it needs treatment=. GridSearchCV and cross_val_score pass that on only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        model: Any = self
        estimand = {name: self._parameters_at_fit[name] for name in ESTIMAND_PARAMETERS}
        reference = type(model)(**estimand, fusion="homogeneous", random_state=0)
        metadata = {"source": source, "Z": Z, "propensity": propensity, "groups": groups}
        metadata |= {"sample_weight": sample_weight, "event": event}
        try:
            scores = reference.fit(X, y, treatment=treatment, **metadata)._scores
            population = own_population(scores, scores.data.target)
            rows, weight = population.rows, population.weights
            truth, predicted = scores.value[rows], model.predict(X)[scores.data.kept][rows]
        except ValueError as error:
            raise _no_score(str(error)) from error
        constant = np.average(truth, weights=weight)
        # This is (truth - constant) ** 2 - (truth - predicted) ** 2.
        gain = (predicted - constant) * (2 * truth - predicted - constant)
        return float(np.average(gain, weights=weight))


def _no_score(reason: str) -> ValueError:
    """The error for rows that cannot be scored, which also stops a search.

    A search turns an error in `score` into NaN and a warning that quotes it, and then names its
    first candidate the best. The filter raises that warning, and matches no other.
    """
    warnings.filterwarnings("error", f"(?s).*{_NO_SCORE}", UserWarning)
    return ValueError(f"{_NO_SCORE}: {reason}")
