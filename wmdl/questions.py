"""The questions that a fitted estimator answers. Each is a function of its `Scores`."""

import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from wmdl.inference import Calibration, Effect, HomogeneityTest, Targeting
from wmdl.inference.averages import average_effect, source_effects
from wmdl.inference.calibration import calibration
from wmdl.inference.curve import effect_curve
from wmdl.inference.diagnostics import diagnostics
from wmdl.inference.groups import group_effects
from wmdl.inference.homogeneity import homogeneity_test
from wmdl.inference.population import own_population
from wmdl.inference.projection import best_linear_projection
from wmdl.inference.scores import Scores
from wmdl.inference.targeting import targeting_curve
from wmdl.report.findings import collect_findings
from wmdl.report.text import summarise

_SCORE_METADATA = ("treatment", "source", "Z", "propensity", "groups")
_FIT_METADATA = (*_SCORE_METADATA, "X_target", "main_effect", "source_weight")
_NO_SCORE = "WMDL cannot score these rows"


class InferenceMixin:
    """Intervals, tests and diagnostics from cross-fitted doubly robust scores."""

    # With metadata routing on, whatever is passed to a search reaches fit and score unasked.
    __metadata_request__fit: ClassVar = dict.fromkeys(_FIT_METADATA, True)
    # Pipeline.score always routes sample_weight, even when None; weights themselves are refused.
    __metadata_request__score: ClassVar = {
        **dict.fromkeys(_SCORE_METADATA, True),
        "sample_weight": None,
    }

    treated: Any
    control: Any
    _scores: Scores

    def average_effect(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> Effect:
        """Estimate E[Y(treated) - Y(control)] in a population.

        A source's effect comes from its own rows, so the interval holds whether or not the sources
        agree. With `fusion="homogeneous"` all sources are reweighted to the population and pooled,
        if that narrows the interval.

        Parameters
        ----------
        source : label, optional
            The population. By default the model's target: the `target` source, `X_target`, or
            else all rows.
        among : {"treated", "control"}, optional
            Average over the population's rows in this arm only. Only they need counterparts in
            the other arm.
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
        return average_effect(self._fitted(), source, level, trim, among)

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
        return group_effects(self._fitted(), by, bins, source, level, trim)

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
        return source_effects(self._fitted(), level)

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
            that earlier ones determine, or that rests on a single row or cluster, has NaN.
        """
        return best_linear_projection(self._fitted(), columns, source, level, trim)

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
        return effect_curve(self._fitted(), column, knots, source, level, trim)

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
        return homogeneity_test(self._fitted(), alpha)

    def calibration(
        self, *, bins: int = 5, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> Calibration:
        """Compare predicted effects with those found in rows that the model had not yet seen.

        The rows are taken in steps, each predicted by the effect learner fitted on the earlier
        steps. The first call of this or `targeting_curve` makes those fits.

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
        return calibration(self._fitted(), bins, source, level, trim)

    def targeting_curve(
        self, *, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> Targeting:
        """Estimate the gain from treating in the order of predicted effects, largest first.

        Parameters
        ----------
        source, level, trim
            As in `calibration`.

        Returns
        -------
        Targeting
            With the TOC and Qini `curve`, their areas `autoc` and `qini`, and a `p_value`.
        """
        return targeting_curve(self._fitted(), source, level, trim)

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
        return diagnostics(self._fitted())

    def summary(self, *, level: float = 0.95) -> str:
        """Report the average effect, the homogeneity test, calibration and the sources.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        str
        """
        return summarise(collect_findings(self._fitted(), level))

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
        data = self._fitted().data
        if treatment is None:
            raise _no_score(
                "it needs treatment=. GridSearchCV and cross_val_score pass that on only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        model: Any = self
        target = None if data.target is None else data.labels[data.target]
        arms = {"treated": self.treated, "control": self.control}
        reference = type(model)(target, **arms, fusion="homogeneous", random_state=0)
        metadata = {"source": source, "Z": Z, "propensity": propensity, "groups": groups}
        try:
            scores = reference.fit(X, y, treatment=treatment, **metadata)._scores
            rows = own_population(scores, scores.data.target).rows
            truth, predicted = scores.value[rows], model.predict(X)[scores.data.kept][rows]
        except ValueError as error:
            raise _no_score(str(error)) from error
        return float(truth.var() - np.mean((truth - predicted) ** 2))

    def _fitted(self) -> Scores:
        check_is_fitted(self)
        return self._scores


def _no_score(reason: str) -> ValueError:
    """The error for rows that cannot be scored, which also stops a search.

    A search turns an error in `score` into NaN and a warning that quotes it, and then names its
    first candidate the best. The filter raises that warning, and matches no other.
    """
    warnings.filterwarnings("error", f"(?s).*{_NO_SCORE}", UserWarning)
    return ValueError(f"{_NO_SCORE}: {reason}")
