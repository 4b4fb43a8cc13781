"""Whom to treat, and how far the answer can be trusted."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.encoding import Encoder
from wmdl.inference import Targeting
from wmdl.inference.balance import Balance, balance
from wmdl.inference.diagnostics import diagnostics
from wmdl.inference.policy import Policy, policy
from wmdl.inference.sensitivity import Sensitivity, sensitivity
from wmdl.inference.targeting import targeting_curve
from wmdl.questions.base import Fitted
from wmdl.report.collect import collect_findings
from wmdl.report.findings import Request
from wmdl.report.outline import outline
from wmdl.report.text import summarise


class DecisionQuestions(Fitted):
    """Rules for treating, and checks of the assumptions behind them."""

    encoder_: Encoder
    predict: Callable[..., np.ndarray]

    def policy(
        self,
        cost: float = 0.0,
        budget: float | None = None,
        *,
        depth: int | None = None,
        source: Any = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> Policy:
        """Learn whom to treat, and estimate what that rule gains in new rows.

        The rule treats those whose predicted benefit exceeds the cost, largest first. The benefit
        is the effect, or with `better="lower"` its negative.

        Parameters
        ----------
        cost : float, default=0.0
            The least benefit for which treating one person is worth it, in the outcome's units.
        budget : float, optional
            The largest share of the population that may be treated.
        depth : {1, 2}, optional
            Make the rule a tree that asks each person at most this many questions about `X`.
        source, level, trim
            As in `average_effect`.

        Returns
        -------
        Policy
            With `predict`, the `rule` in words, and its gains `value` (over treating no one),
            `against_all` and `against_random`.
        """
        scores = self._fitted()
        # The copy keeps the rule as it is when this estimator is fitted again.
        predict = partial(copy(self).predict, source=source)
        return policy(scores, predict, self.encoder_, cost, budget, depth, source, level, trim)

    def balance(
        self, source: Any = None, *, among: str | None = None, trim: bool = False
    ) -> Balance:
        """Compare the covariates of the arms, before and after the average effect's weighting.

        Parameters
        ----------
        source, among, trim
            As in `average_effect`.

        Returns
        -------
        Balance
            With standardised differences between the `arms`, between the arms in each of the
            `sources`, and between the sources and the `target` if they are reweighted to it.
        """
        return balance(self._fitted(), source, among, trim)

    def sensitivity(
        self,
        source: Any = None,
        *,
        among: str | None = None,
        level: float = 0.95,
        trim: bool = False,
    ) -> Sensitivity:
        """Find how strong a hidden confounder must be to explain the average effect away.

        Parameters
        ----------
        source, among, level, trim
            As in `average_effect`.

        Returns
        -------
        Sensitivity
            With `robustness_value`, `interval_robustness_value`, the `bounds` on the effect at a
            given strength, and `benchmarks`, the strengths of the observed covariates.
        """
        return sensitivity(self._fitted(), source, among, level, trim)

    def targeting_curve(
        self, *, source: Any = None, level: float = 0.95, trim: bool = False
    ) -> Targeting:
        """Estimate the gain from treating in the order of predicted benefit, largest first.

        The benefit is the effect, or with `better="lower"` its negative.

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
        """Put the main questions to the fit, and give their answers as text.

        It opens with the average effect in plain words. Then come what fusing bought, who
        benefits, whom to treat, how the sources compare, and how fragile the answer is. A question
        that the data cannot answer gets its reason.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        str
        """
        model: Any = self
        return summarise(outline(collect_findings(model, Request(level))))
