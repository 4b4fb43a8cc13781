"""How large the effect is, in a population and in each source."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wmdl.exceptions import DataWarning
from wmdl.inference import Effect, HomogeneityTest
from wmdl.inference.averages import (
    arm_means,
    average_effect,
    number_needed_to_treat,
    source_effects,
)
from wmdl.inference.between import BetweenSources, between_sources
from wmdl.inference.comparison import compare_fusion
from wmdl.inference.groups import group_effects
from wmdl.inference.homogeneity import homogeneity_test
from wmdl.inference.scales import NumberNeeded
from wmdl.inference.scores import Scores
from wmdl.questions.base import Fitted


class AverageQuestions(Fitted):
    """Average effects, and how the sources compare."""

    def average_effect(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        scale: str = "difference",
        per: str = "row",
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
        scale : {"difference", "ratio", "odds_ratio"}, default="difference"
            How the two `arm_means` are compared. For an outcome of 0 or 1, "ratio" is the risk
            ratio. The intervals of ratios are made on the log scale.
        per : {"row", "cluster"}, default="row"
            What counts once. "cluster" gives the effect in the average cluster of `groups`.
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
            would rest on extrapolation; for a ratio, also if an arm has no events.
        """
        return average_effect(self._fitted(), source, level, trim, among, scale, per)

    def arm_means(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        per: str = "row",
        level: float = 0.95,
        trim: bool = False,
    ) -> pd.DataFrame:
        """Estimate a population's mean outcome if all of it were treated, and if none were.

        The two means differ by exactly `average_effect`.

        Parameters
        ----------
        source, among, per, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            The rows "treated" and "control", with `estimate`, `std_error`, `ci_lower`,
            `ci_upper`, the population's size `n`, and `note`.
        """
        return arm_means(self._fitted(), source, level, trim, among, per)

    def number_needed_to_treat(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> NumberNeeded:
        """Estimate how many people must be treated for one more good outcome.

        The outcome must be 0 or 1, and `better` says which is good.

        Parameters
        ----------
        source, among, level, trim
            As in `average_effect`.

        Returns
        -------
        NumberNeeded
            With `estimate`, `std_error`, `ci_lower` and `ci_upper`. Negative numbers count harm.
        """
        return number_needed_to_treat(self._fitted(), source, level, trim, among)

    def group_effects(
        self,
        by: Any,
        *,
        bins: int | None = None,
        source: Any = None,
        scale: str = "difference",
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
        source, scale, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            One row a group: `estimate`, `std_error`, `ci_lower`, `ci_upper`, `p_value`, `n` and
            `note`. A group that cannot be estimated has NaN, and the reason in `note`.
        """
        return group_effects(self._fitted(), by, bins, source, level, trim, scale)

    def source_effects(self, *, scale: str = "difference", level: float = 0.95) -> pd.DataFrame:
        """Estimate each source's average effect from its own rows, whatever the `fusion`.

        Parameters
        ----------
        scale, level
            As in `average_effect`.

        Returns
        -------
        DataFrame
            One row a source, with the columns of `group_effects`.
        """
        return source_effects(self._fitted(), level, scale)

    def between_sources(self, *, level: float = 0.95) -> BetweenSources:
        """Estimate how much the average effect varies between sources, and predict a new one's.

        This is a random-effects meta-analysis of `source_effects`. It needs three sources.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        BetweenSources
            With `mean`, `sd`, `i_squared`, `prediction_lower`, `prediction_upper` and the table
            `leave_one_out`.
        """
        return between_sources(self._fitted(), level)

    def compare_fusion(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> pd.DataFrame:
        """Estimate the target's average effect with each way of borrowing, whatever the `fusion`.

        The rows are "target_alone", from a new fit to the target's rows; "borrowed_models", the
        default `average_effect`; and "pooled", as with `fusion="homogeneous"`.

        Parameters
        ----------
        source : label, optional
            The target. By default the model's `target`.
        among, level, trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            The columns of `group_effects`, and these:

            - `effective_rows_gained`: the further rows that the target alone would need for so
              narrow an interval.
            - `borrowed_share`: the share of the estimate that is the other sources' effect.
            - `bias_to_overturn`: if they overstate the target's effect by this much, a limit of
              the pooled interval belongs at zero.
            - `assumption`: what must be true for the interval to hold.
        """
        return compare_fusion(self._fitted(), self._fit_alone, source, level, trim, among)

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

    def _fit_alone(self, source: int) -> Scores:
        """Fit a model with this one's parameters to the rows of one source."""
        model: Any = self
        data, parameters = self._scores.data, model._parameters_at_fit
        rows, seed = data.source_rows[source], parameters["random_state"]
        rows, times = rows[~data.external[rows]], data.follow_up
        # `data.Z` will not do: it lacks the columns that external controls do not record.
        Z = [column.iloc[np.isin(at, rows)].array for column, at in data.own_covariates]
        Z = [column for column in Z if len(column)]
        alone = type(model)(**parameters).set_params(
            target=None,
            fusion="auto",
            treated=None,
            control=None,
            controls_from=None,
            verbose=False,
            random_state=seed if isinstance(seed, Integral) else model._setting.seed,
        )
        optional = {"groups": data.groups, "sample_weight": data.sample_weight}
        optional["event"] = times.event if times else None
        # The first fit has warned of these rows already.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            alone.fit(
                data.frame.iloc[rows].reset_index(drop=True),
                (times.time if times else data.recorded)[rows],
                treatment=data.arm[rows],
                source=np.asarray(data.labels)[data.source[rows]],
                Z=pd.DataFrame(dict(enumerate(Z))) if Z else None,
                propensity=data.known_propensity[rows],
                **{name: values[rows] for name, values in optional.items() if values is not None},
            )
        scores: Scores = alone._scores
        return scores
