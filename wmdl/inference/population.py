"""Whom an estimate is about, and which rows speak for them."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from wmdl.data.columns import is_categorical
from wmdl.data.inputs import find_source
from wmdl.data.labels import listing, shown
from wmdl.inference import support
from wmdl.inference.regression import LinearFit, regress
from wmdl.inference.results import NotEstimableError, OverlapWarning
from wmdl.inference.scores import Scores
from wmdl.inference.transport import balance_features, balancing_weights

REFUSED_SHARE = 0.10  # of a population's rows resting on extrapolation
NOTED_SHARE = 0.02
FEW_EVENTS = 5
NO_ROWS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Population:
    """The rows to average the CATE over.

    Their own scores estimate it, unless `evidence` names rows to reweight for them. Values "by
    position" follow `rows` and then `evidence`.
    """

    scores: Scores
    name: str
    rows: np.ndarray  # positions in X_target if `external`, else in the data
    unsupported: np.ndarray  # for each of `rows`, whether its effect is an extrapolation
    evidence: np.ndarray | None = None
    external: bool = False
    cause: str = ""  # of `unsupported`, for reweighted evidence
    left_out: str = ""

    def column(self, name: Any) -> pd.Series:
        """A covariate, by position."""
        data = self.scores.data
        frame = data.target_frame if self.external else data.frame
        assert frame is not None
        parts = [frame[name].iloc[self.rows]]
        if self.evidence is not None:
            parts.append(data.frame[name].iloc[self.evidence])
        if is_categorical(parts[0]) and len(parts) > 1:
            return pd.Series(union_categoricals(parts), name=name)
        return pd.concat(parts, ignore_index=True)

    def data_rows(self) -> np.ndarray:
        """The rows by position; all are rows of the data unless the population is external."""
        return np.concatenate([self.rows, NO_ROWS if self.evidence is None else self.evidence])

    def take(self, positions: np.ndarray, name: str | None = None) -> "Population":
        """The part at these ascending positions."""
        own, other = np.split(positions, [np.searchsorted(positions, len(self.rows))])
        return replace(
            self,
            name=name or self.name,
            rows=self.rows[own],
            unsupported=self.unsupported[own],
            evidence=None if self.evidence is None else self.evidence[other - len(self.rows)],
        )

    def trimmed(self) -> "Population":
        """The part that needs no extrapolation."""
        if self.unsupported.all() or not self.unsupported.any():
            return self
        left_out = f"{self.left_out} Trimmed {self._extrapolation()}".strip()
        kept = ~self.unsupported
        return replace(
            self,
            name=f"the supported part of {self.name}",
            rows=self.rows[kept],
            unsupported=self.unsupported[kept],
            left_out=left_out,
        )

    def check(self) -> str:
        """Refuse if no honest estimate exists; return the caution that goes with one."""
        thin = support.thin_arm(self.scores, self.rows if self.evidence is None else self.evidence)
        if thin:
            raise NotEstimableError(
                f"There is {thin} for {self.name}; a standard error needs two in each arm."
            )
        share = self.unsupported.mean()
        if share > REFUSED_SHARE:
            remedy = "Add a source that covers them"
            if self.evidence is None:
                remedy = (
                    "Drop any covariate that follows from the treatment, pass a known propensity=, "
                    'or use fusion="homogeneous" if other sources share the effect'
                )
            trim = "" if share == 1 else " trim=True estimates the effect in the other rows."
            raise NotEstimableError(
                f"The effect in {self.name} is unknown for {self._extrapolation()} {remedy}.{trim}",
                trimmable=bool(share < 1),
            )
        return f"Extrapolated to {self._extrapolation()}" if share > NOTED_SHARE else ""

    def vet(self) -> str:
        """Check, warn of any caution, and return all that the reader should know."""
        caution = self.check()
        if caution:
            warning = OverlapWarning("{caution} trim=True leaves them out.", caution=caution)
            warnings.warn(warning, stacklevel=4)
        return f"{self.left_out} {caution}".strip()

    def project(self, design: np.ndarray | None = None) -> LinearFit:
        """The least-squares projection of the CATE on a design given by position, or its mean."""
        scores, size = self.scores, len(self.rows)
        if design is None:
            return self._mean()
        if self.evidence is None:
            rows = self.rows
            noise = 1 / scores.arm_share[rows]
            return regress(design, scores.value[rows], scores.clusters(rows), noise=noise)

        data, rows = scores.data, self.evidence
        if self.external:
            assert data.X_target is not None
            assert scores.external_effect is not None
            X, predicted, units = data.X_target, scores.external_effect, -1 - self.rows
        else:
            X, predicted, units = data.X, scores.target_effect, scores.clusters(self.rows)
        ours, theirs = balance_features(X[self.rows], data.X[rows])
        base = scores.nuisances.information[rows] if scores.pooled else np.ones(len(rows))
        # The weighted regression corrects the out-of-fold CATE. Its balance features remove the
        # imbalance that is left, and move their share of the variance to the population's rows.
        correction = regress(
            np.hstack([design[size:], theirs]),
            scores.value[rows] - scores.target_effect[rows],
            scores.clusters(rows),
            weight=balancing_weights(theirs, base, self.name),
            noise=1 / scores.arm_share[rows],
            penalty=np.repeat([0.0, 1.0], [design.shape[1], theirs.shape[1]]),
        )
        design, extended = design[:size], np.hstack([design[:size], ours])
        fit = regress(design, predicted[self.rows] + extended @ correction.coef, units)
        carried = np.linalg.lstsq(design, extended)[0]
        return LinearFit(fit.coef, (*fit.parts, correction.parts[0].map(carried)))

    def _mean(self) -> LinearFit:
        """An arm with few events gets the variance of one more, much as in Agresti and Caffo."""
        scores, rows = self.scores, self.rows if self.evidence is None else self.evidence
        fit = self.project(np.ones((len(self.data_rows()), 1)))
        if not scores.binary:
            return fit
        treated = scores.data.arm[rows] > 0
        size, events = np.bincount(treated), np.bincount(treated, scores.data.y[rows])
        rare = size[np.minimum(events, size - events) < FEW_EVENTS]
        if not len(rare):
            return fit
        unseen = len(scores.data.y) + np.arange(len(rare))
        extra = replace(fit.parts[-1], units=unseen, errors=1 / (rare[:, None] + 2))
        return LinearFit(fit.coef, (*fit.parts, extra))

    def _extrapolation(self) -> str:
        cause = self.cause or support.overlap_cause(self.scores, self.rows[self.unsupported])
        return f"{self.unsupported.sum():,} of {len(self.rows):,} rows: {cause}."


def choose_population(scores: Scores, source: Any = None, trim: bool = False) -> Population:
    """The population of `source`, or else the model's target."""
    data = scores.data
    position = data.target if source is None else find_source(data.labels, source)
    if position is None and data.target_frame is not None:
        population = _reweighted(scores, "X_target", data.target_frame, external=True)
    elif scores.pooled and len(data.labels) > 1:
        rows = np.arange(len(data.y)) if position is None else data.source_rows[position]
        population = _reweighted(scores, _name(scores, position), data.frame, rows)
    else:
        population = own_population(scores, position)
    return population.trimmed() if trim else population


def own_population(scores: Scores, position: int | None) -> Population:
    """A source, or all usable ones, speaking for itself."""
    data, usable = scores.data, scores.nuisances.usable
    name, left_out = _name(scores, position), ""
    if position is None:
        rows = np.flatnonzero(usable)
        if not usable.all():
            dropped = data.labels[np.unique(data.source[~usable])]
            name = "all usable sources"
            left_out = f"Left out source {listing(dropped, 5)}, where arms cannot be compared."
    else:
        rows = data.source_rows[position]
        if not usable[rows[0]]:
            raise NotEstimableError(
                f"Source {shown(data.labels[position])} {support.why_unusable(scores, position)}, "
                'so it cannot compare the arms. Use fusion="homogeneous" if it shares the other '
                "sources' effect."
            )
    return Population(scores, name, rows, ~scores.overlap[rows], left_out=left_out)


def _reweighted(
    scores: Scores,
    name: str,
    frame: pd.DataFrame,
    rows: np.ndarray | None = None,
    external: bool = False,
) -> Population:
    data, evidence = scores.data, np.flatnonzero(scores.overlap)
    rows = np.arange(len(frame)) if rows is None else rows
    if not len(evidence):
        cause = support.overlap_cause(scores, np.flatnonzero(scores.nuisances.usable))
        raise NotEstimableError(f"No row can compare the arms: {cause}.")
    unsupported, cause = np.zeros(len(rows), dtype=bool), ""
    doubtful = np.ones(len(rows), dtype=bool) if external else ~scores.overlap[rows]
    if doubtful.any():
        unsupported[doubtful], cause = support.outside_range(
            frame.iloc[rows[doubtful]], data.frame.iloc[evidence], data.source[evidence]
        )
    return Population(scores, name, rows, unsupported, evidence, external, cause)


def _name(scores: Scores, position: int | None) -> str:
    return "all rows" if position is None else f"source {shown(scores.data.labels[position])}"
