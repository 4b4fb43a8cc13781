"""For whom the effect is larger or smaller."""

from typing import Any

import pandas as pd

from wmdl.inference import Calibration
from wmdl.inference.calibration import calibration
from wmdl.inference.curve import effect_curve
from wmdl.inference.importance import VariationTest, importance, variation
from wmdl.inference.projection import best_linear_projection
from wmdl.questions.base import Fitted


class ModifierQuestions(Fitted):
    """How the effect varies with the covariates."""

    def test_variation(
        self, columns: Any = None, *, source: Any = None, trim: bool = False
    ) -> VariationTest:
        """Test whether the effect varies with the covariates at all.

        Parameters
        ----------
        columns, source, trim
            As in `importance`.

        Returns
        -------
        VariationTest
            With a `p_value` that is small if the effect varies, and the `n` rows of the
            `population` that it rests on.
        """
        return variation(self._fitted(), columns, source, trim)

    def importance(
        self, columns: Any = None, *, source: Any = None, trim: bool = False
    ) -> pd.DataFrame:
        """Rank the covariates by how far each changes the effect, with the others held fixed.

        Parameters
        ----------
        columns : list of column names, optional
            By default all of `X`. The rest are neither tested nor held fixed.
        source : label, optional
            Whose rows to use. By default the target's; all sources' if there is no target source
            or `fusion="homogeneous"`. Rows are compared only within their source.
        trim
            As in `average_effect`.

        Returns
        -------
        DataFrame
            One row a covariate, the most important first. `importance` is the SD of the part of
            the effect that this covariate explains and the others cannot, in the outcome's units.
            `p_value` tests that part, and is adjusted for the number of covariates.
            `importance_alone` and `p_value_alone` ignore the other covariates, so they also pick
            out a mere correlate of a modifier. A covariate that does not vary within the sources
            has NaN, as has, given the others, one that they determine.
        """
        return importance(self._fitted(), columns, source, trim)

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
