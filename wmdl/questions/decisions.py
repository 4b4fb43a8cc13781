"""Whom to treat, and how far the answer can be trusted."""

from typing import Any

import pandas as pd

from wmdl.inference import Targeting
from wmdl.inference.diagnostics import diagnostics
from wmdl.inference.targeting import targeting_curve
from wmdl.questions.base import Fitted
from wmdl.report.findings import collect_findings
from wmdl.report.text import summarise


class DecisionQuestions(Fitted):
    """Rules for treating, and checks of the assumptions behind them."""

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
