"""What every question needs of the estimator."""

from sklearn.utils.validation import check_is_fitted

from wmdl.inference.scores import Scores


class Fitted:
    """An estimator that keeps its `Scores` once it is fitted."""

    _scores: Scores

    def _fitted(self) -> Scores:
        check_is_fitted(self)
        return self._scores
