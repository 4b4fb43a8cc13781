"""The inference methods of a fitted estimator."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from wmdl.data.dataset import Dataset
from wmdl.data.inputs import find_source
from wmdl.inference import averages, diagnostics, homogeneity, projections, summary, validation
from wmdl.inference.population import Population, choose_population, own_population
from wmdl.inference.regression import check_share
from wmdl.inference.results import (
    Calibration,
    Effect,
    HomogeneityTest,
    NotEstimableError,
    Targeting,
)
from wmdl.inference.scores import Scores
from wmdl.nuisance.nuisances import Nuisances

_SCORE_METADATA = ("treatment", "source", "Z", "propensity", "groups")
_FIT_METADATA = (*_SCORE_METADATA, "X_target", "main_effect", "source_weight")


class InferenceMixin:
    """Intervals, tests and diagnostics from cross-fitted doubly robust scores."""

    # With metadata routing on, whatever is passed to a search reaches fit and score unasked.
    __metadata_request__fit: ClassVar = dict.fromkeys(_FIT_METADATA, True)
    # Pipeline.score always routes sample_weight, even when None; weights themselves are refused.
    __metadata_request__score: ClassVar = {
        **dict.fromkeys(_SCORE_METADATA, True),
        "sample_weight": None,
    }

    target: Any
    treated: Any
    control: Any
    fusion: str
    n_folds: int
    _scores: Scores
    data_: Dataset
    nuisances_: Nuisances
    weights_: np.ndarray
    borrowing_: np.ndarray
    predict: Callable[..., np.ndarray]

    def average_effect(
        self, source: Any = None, *, level: float = 0.95, trim: bool = False
    ) -> Effect:
        """Estimate E[Y(treated) - Y(control)] in a population.

        A source's effect comes from its own rows, so the interval holds whether or not the sources
        agree. With `fusion="homogeneous"` all sources are reweighted to the population and pooled.

        Parameters
        ----------
        source : label, optional
            The population. By default the model's target: the `target` source, `X_target`, or
            else all rows.
        level : float, default=0.95
            The confidence level.
        trim : bool, default=False
            Leave out of the population the rows that lack overlap, or that lie outside every
            source's range.

        Returns
        -------
        Effect
            With `estimate`, `std_error`, `ci_lower`, `ci_upper` and `p_value`.

        Raises
        ------
        NotEstimableError
            If an arm has fewer than two independent units, or over a tenth of the population
            would rest on extrapolation.
        """
        return averages.average_effect(self._population(source, level, trim), level)

    def group_effects(
        self,
        by: Any,
        *,
        bins: int | None = None,
        source: Any = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> pd.DataFrame:
        """Estimate the average effect in each group of a population.

        Parameters
        ----------
        by : column name, or array-like of shape (n_rows,)
            A column of `X`, or one value for each row given to `fit`. A Series must have the
            index of `X`. The treatment must not have affected it.
        bins : int, optional
            Cut numbers or dates into this many groups of equal size. By default, more than 12
            distinct values are cut into quartiles, except whole numbers passed as values.
        source, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            One row a group: `estimate`, `std_error`, `ci_lower`, `ci_upper`, `p_value`, `n` and
            `note`. A group that cannot be estimated has NaN, and the reason in `note`.
        """
        return averages.group_effects(self._population(source, level, trim), by, bins, level)

    def source_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate each source's average effect from its own rows, whatever the `fusion`.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            One row a source, with the columns of `group_effects`.
        """
        return averages.source_effects(self._held_out_scores(level), level)

    def best_linear_projection(
        self, columns: Any = None, *, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> pd.DataFrame:
        """Estimate the least-squares line through the CATE in a population.

        The CATE need not be linear.

        Parameters
        ----------
        columns : list of column names, optional
            By default all of `X`. Slopes are in the columns' own units, and a day for dates. A
            category's levels are compared with its first.
        source, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            One row a term: `estimate`, `std_error`, `ci_lower`, `ci_upper` and `p_value`. A term
            that earlier ones determine, or that rests on a row or two, has NaN.
        """
        population = self._population(source, level, trim)
        return projections.best_linear_projection(population, columns, level)

    def effect_curve(
        self,
        column: Any,
        *,
        knots: int | None = None,
        source: Any = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> pd.DataFrame:
        """Estimate E[tau(X) | column] in a population, as a natural cubic spline.

        Parameters
        ----------
        column : column name
            Numbers or dates. Rows where it is missing are left out.
        knots : int, optional
            By default twice as many as fit the scores best, and at least the fourth root
            of the number of rows.
        source, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            Over the column's central 95%: `estimate`, `std_error`, the pointwise `ci_lower` and
            `ci_upper`, and `band_lower` and `band_upper`, which hold at all points at once.
        """
        return projections.effect_curve(self._population(source, level, trim), column, knots, level)

    def test_homogeneity(self, *, alpha: float = 0.05) -> HomogeneityTest:
        """Test that tau_s(x) is the same in all sources, and name those where it is not.

        Sources are compared at equal covariates, in the level and the shape of their effects.
        Sources whose average effects differ only because their covariates do are homogeneous.

        Parameters
        ----------
        alpha : float, default=0.05
            The chance of naming any source wrongly.

        Returns
        -------
        HomogeneityTest
            With `p_value`, the labels in `differing`, and a table in `sources`.
        """
        return homogeneity.homogeneity_test(self._held_out_scores(alpha, "alpha"), alpha)

    def calibration(
        self, *, bins: int = 5, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> Calibration:
        """Compare out-of-fold predictions with the effects found in the same rows.

        Parameters
        ----------
        bins : int, default=5
            The number of groups of equal size, by prediction.
        source : label, optional
            Whose rows to use. By default the target's; all sources' if there is no target source
            or `fusion="homogeneous"`.
        level, trim
            As in `average_effect`.

        Returns
        -------
        Calibration
            With a `table`, the `slope`, and a `p_value` that is small if the heterogeneity is real.
        """
        return validation.calibration(*self._predictions(source, level, trim), bins, level)

    def targeting_curve(
        self, *, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> Targeting:
        """Estimate the gain from treating in the order of out-of-fold predictions, largest first.

        Parameters
        ----------
        source, level, trim
            As in `calibration`.

        Returns
        -------
        Targeting
            With the TOC and Qini `curve`, their areas `autoc` and `qini`, and a `p_value`.
        """
        return validation.targeting_curve(*self._predictions(source, level, trim), level)

    def diagnostics(self) -> pd.DataFrame:
        """Describe what each source brought to the fit.

        Returns
        -------
        DataFrame
            One row a source: its `rows`, `treated`, `control` and `clusters`; `propensity_min`,
            `propensity_max`, and the counts `clipped` and `no_overlap`; `effective_rows` (Kish),
            `weight_share` and `borrowing` in the last regression; the out-of-fold `outcome_r2`
            and `propensity_auc`; and a `note` on anything unusual.
        """
        return diagnostics.diagnostics(self._fitted_scores(), self.weights_, self.borrowing_)

    def summary(self, *, level: float = 0.95) -> str:
        """Report the average effect, the homogeneity test, calibration and the sources.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        str
        """
        check_share(level, "level")
        return summary.summarise(self, level)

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
    ) -> float:
        """Estimate on new rows how far the CATE's squared error is below that of a constant effect.

        Larger is better. The rows' doubly robust scores come from a fresh fit with the default
        learners and a fixed seed, so all candidates face the same scores. With a `target`, only its
        rows count. In a search, call `sklearn.set_config(enable_metadata_routing=True)` first.

        Parameters
        ----------
        X, y, treatment, source, Z, propensity, groups
            As in `fit`, for rows that `fit` has not seen.

        Returns
        -------
        float
            In squared units of the outcome.
        """
        check_is_fitted(self)
        if treatment is None:
            raise ValueError(
                "score needs treatment=. GridSearchCV and cross_val_score pass it on only after "
                "sklearn.set_config(enable_metadata_routing=True); without that, no candidate "
                "is scored."
            )
        build: Any = type(self)
        reference = build(
            self.target,
            treated=self.treated,
            control=self.control,
            fusion="homogeneous",
            random_state=0,
        ).fit(X, y, treatment=treatment, source=source, Z=Z, propensity=propensity, groups=groups)
        scores = reference._scores
        rows = own_population(scores, scores.data.target).rows
        truth, predicted = scores.value[rows], self.predict(X)[scores.data.kept][rows]
        return float(truth.var() - np.mean((truth - predicted) ** 2))

    def _fitted_scores(self) -> Scores:
        check_is_fitted(self)
        return self._scores

    def _held_out_scores(self, share: float, name: str = "level") -> Scores:
        check_share(share, name)
        scores = self._fitted_scores()
        if not scores.held_out:
            raise NotEstimableError(
                "With n_folds=1 the nuisances have seen their own rows, which makes intervals too "
                "narrow. Fit with n_folds of 2 or more."
            )
        return scores

    def _population(self, source: Any, level: float, trim: bool) -> Population:
        return choose_population(self._held_out_scores(level), source, trim)

    def _predictions(self, source: Any, level: float, trim: bool) -> tuple[Population, np.ndarray]:
        scores = self._held_out_scores(level)
        position = None if scores.pooled else self.data_.target
        if source is not None:
            position = find_source(self.data_.labels, source)
        population = own_population(scores, position)
        predicted = scores.target_effect if position is None else scores.own_effect
        return population.trimmed() if trim else population, predicted
