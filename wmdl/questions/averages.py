"""How large the effect is, in a population and in each source."""

from typing import Any

import pandas as pd

from wmdl.inference import Effect, HomogeneityTest
from wmdl.inference.averages import average_effect, source_effects
from wmdl.inference.groups import group_effects
from wmdl.inference.homogeneity import homogeneity_test
from wmdl.questions.base import Fitted


class AverageQuestions(Fitted):
    """Average effects, and how the sources compare."""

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
