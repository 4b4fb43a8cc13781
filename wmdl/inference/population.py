"""Whom an estimate is about, and which rows speak for them."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from wmdl.arrays import mean_by
from wmdl.data.columns import is_categorical, is_date
from wmdl.data.inputs import find_source
from wmdl.data.labels import listing, shown, suggestion
from wmdl.data.thinning import representative
from wmdl.exceptions import Argument, DataError, NotEstimableError, OverlapWarning
from wmdl.inference.regression import LinearFit, Sampling, regress
from wmdl.inference.results import Effect
from wmdl.inference.scores import NEGLIGIBLE_SHARE, Scores
from wmdl.inference.support import (
    incomplete_note,
    never_varies,
    overlap_cause,
    sentences,
    thin_arm,
    unseen_cause,
)
from wmdl.inference.transport import balance_features, balancing_weights, match_levels
from wmdl.nuisance.controls import unshared_confounders
from wmdl.nuisance.overlap import offer_of_controls
from wmdl.nuisance.ranges import MAX_EXTRAPOLATED_SHARE, outside_range

ARMS = {"treated": 1, "control": -1}
ROWS_PER_TERM = 4  # two for each arm, as any standard error needs
HOMOGENEOUS, TRIM = Argument("fusion", "homogeneous"), Argument("trim", True)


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
    arm: int = 0  # if +1 or -1, the other arm's rows are no members, and only serve to compare

    @property
    def members(self) -> np.ndarray:
        """For each of `rows`, whether the estimate is about it."""
        if self.external:
            return np.ones(len(self.rows), dtype=bool)
        data = self.scores.data
        return ~data.external[self.rows] & (data.arm[self.rows] != -self.arm)

    @property
    def weights(self) -> np.ndarray:
        """How many units each of `rows` stands for, with mean 1. Any sum over rows needs these."""
        if self.external:
            return np.ones(len(self.rows))
        weight = self.scores.data.population_weight[self.rows]
        return weight / weight.mean() if len(weight) else weight

    @property
    def scored_rows(self) -> np.ndarray:
        """The rows whose scores enter the estimate."""
        return self.rows if self.evidence is None else self.evidence

    def data_rows(self) -> np.ndarray:
        """The rows by position; all are rows of the data unless the population is external."""
        return self.rows if self.evidence is None else np.concatenate([self.rows, self.evidence])

    def column(self, name: Any) -> pd.Series:
        """A covariate, by position. An array's columns are 0, 1, ... or "x0", "x1", ..."""
        data = self.scores.data
        known = {f"x{c}": c for c in data.frame if not isinstance(c, str)}
        known |= {c: c for c in data.frame}
        if name not in known:
            hint = "source_effects() gives each source's effect." if name == "source" else ""
            hint = hint or suggestion(name, data.frame)
            raise ValueError(f"X has no column {shown(name)}. {hint}")
        frame = data.target_frame if self.external else data.frame
        assert frame is not None
        parts = [frame[known[name]].iloc[self.rows]]
        if self.evidence is not None:
            parts.append(data.frame[known[name]].iloc[self.evidence])
        if is_categorical(parts[0]) and len(parts) > 1:
            return pd.Series(union_categoricals(parts), name=known[name])
        if self.external and is_date(parts[0]):  # X_target's dates were read into UTC.
            parts = [pd.to_datetime(part, utc=True).dt.tz_localize(None) for part in parts]
        return pd.concat(parts, ignore_index=True)

    def take(self, positions: np.ndarray, name: str | None = None) -> Population:
        """The part at these ascending positions."""
        own, other = np.split(positions, [np.searchsorted(positions, len(self.rows))])
        return replace(
            self,
            name=name or self.name,
            rows=self.rows[own],
            unsupported=self.unsupported[own],
            evidence=None if self.evidence is None else self.evidence[other - len(self.rows)],
        )

    def in_arm(self, arm: str) -> Population:
        """The members that received this arm. Only they need counterparts in the other."""
        data, sign, name = self.scores.data, ARMS[arm], f"the {arm} rows of {self.name}"
        kept = self.members & (data.arm[self.rows] == sign)
        if not kept.any():
            raise NotEstimableError("There is no {arm} row in {name}.", arm=arm, name=self.name)
        if self.evidence is not None:
            return replace(
                self, name=name, rows=self.rows[kept], unsupported=self.unsupported[kept]
            )
        if np.any(data.external[self.rows]) and (unshared := unshared_confounders(data)):
            raise NotEstimableError(
                "The external controls do not record {columns}, by which the target's arms may "
                "differ, so they cannot stand for one arm. Leave out {among} or {controls}.",
                columns=listing(unshared, 5),
                among=Argument("among", arm),
                controls=Argument("controls_from"),
            )
        # Rows are weighted by their chance of the arm, so that both arms stand for its members.
        nuisances = self.scores.nuisances
        chance = nuisances.propensity if sign > 0 else 1 - nuisances.propensity
        share = _arm_share(self.scores, sign)
        weight = nuisances.observation_weight * chance / np.where(share, share, 1)[data.source]
        reweighted = replace(nuisances, observation_weight=weight)
        scores = replace(self.scores, nuisances=reweighted, members=data.arm == sign)
        matched = nuisances.could_be_control if sign > 0 else nuisances.could_be_treated
        return replace(self, scores=scores, name=name, arm=sign, unsupported=~matched[self.rows])

    def trimmed(self) -> Population:
        """The part that needs no extrapolation."""
        if not 0 < self._unsupported_share() < 1:
            return self
        kept = ~self.unsupported
        return replace(
            self,
            name=f"the supported part of {self.name}",
            rows=self.rows[kept],
            unsupported=self.unsupported[kept],
            left_out=sentences(self.left_out, "Trimmed", self._extrapolation()),
        )

    def estimable(self) -> bool:
        """Whether each arm has a standard error, and little enough is extrapolated."""
        return (
            not thin_arm(self.scores, self.scored_rows)
            and self._unsupported_share() <= MAX_EXTRAPOLATED_SHARE
        )

    def check(self) -> str:
        """Refuse if no honest estimate exists; return the caution that goes with one."""
        if thin := thin_arm(self.scores, self.scored_rows):
            raise NotEstimableError(
                "There is {thin} for {population}; a standard error needs two in each arm.",
                thin=thin,
                population=self.name,
            )
        if never_varies(self.scores, self.scored_rows):
            raise NotEstimableError(
                "The outcome never varies in {population}, so its noise is unknown.",
                population=self.name,
            )
        share = self._unsupported_share()
        if share > MAX_EXTRAPOLATED_SHARE:
            remedy = "Add a source that covers them."
            if self.evidence is None and not unseen_cause(self.scores, self._lacking()):
                remedy = (
                    "Drop any covariate that follows from the treatment, give a known "
                    "{propensity}, or use {fusion} if other sources share the effect."
                )
            raise NotEstimableError(
                f"The effect in {{population}} is unknown for {{rows}} {remedy}"
                + (" {trim} estimates the effect in the other rows." if share < 1 else ""),
                population=self.name,
                rows=self._extrapolation(),
                propensity=Argument("propensity"),
                fusion=HOMOGENEOUS,
                trim=TRIM,
                trimmable=share < 1,
            )
        return (
            sentences("Extrapolated to", self._extrapolation()) if share > NEGLIGIBLE_SHARE else ""
        )

    def vet(self) -> str:
        """Check, warn of any caution, and return all that the reader should know."""
        if caution := self.check():
            warning = OverlapWarning(
                "{caution} {trim} leaves them out.", caution=caution, trim=TRIM
            )
            warnings.warn(warning, stacklevel=4)
        return sentences(self.left_out, caution, incomplete_note(self.scores, self.scored_rows))

    def check_room(self, terms: int, remedy: str) -> None:
        """Refuse a regression with more terms than the rows can bear."""
        size = min(len(self.scored_rows), len(self.rows))
        if size < ROWS_PER_TERM * terms:
            raise NotEstimableError(
                "Too few rows ({size:,}) for {terms:,} terms in {population}. {remedy}.",
                size=size,
                terms=terms,
                population=self.name,
                remedy=remedy,
            )

    def sampling(self, factor: np.ndarray | float = 1.0) -> Sampling:
        """The weights of `scored_rows`, and the noise of their scores when times `factor`."""
        scores, data, rows = self.scores, self.scores.data, self.scored_rows
        noise = np.abs(factor) * scores.nuisances.row_weight()[rows]
        weight = self.weights if self.evidence is None else data.weight_in_source[rows]
        sampling = Sampling(scores.clusters(rows), noise, scores.error_scale[rows], weight=weight)
        sampling = replace(sampling, outcome_weight=data.outcome_weight[rows])
        if not data.binary:
            return sampling
        low, high = data.outcome_range
        event = data.recorded[rows] == high
        return replace(
            sampling, noise=noise * (high - low), treated=data.arm[rows] > 0, event=event
        )

    def mean(self) -> LinearFit:
        """The average of the CATE."""
        ones = np.ones((len(self.data_rows()), 1))
        if not self.arm:
            return self.project(ones)
        # The efficient score of an arm's effect (Hahn, 1998) averages the CATE over the members
        # only. The mean is a ratio, so the regression is given its linearised values.
        tau, source = self.scores.own_effect[self.rows], self.scores.data.source[self.rows]
        share = np.average(self.members, weights=self.weights)
        members, factor = self.members / share, _arm_share(self.scores, self.arm)[source] / share
        score = members * tau + factor * (self.scores.value[self.rows] - tau)
        mean = np.average(score, weights=self.weights)
        return regress(ones, score + (1 - members) * mean, self.sampling(factor))

    def project(self, design: np.ndarray) -> LinearFit:
        """The least-squares projection of the CATE on a design that is given by position."""
        scores, size, rows = self.scores, len(self.rows), self.scored_rows
        if self.evidence is None:
            return regress(design, scores.value[rows], self.sampling())
        X = scores.data.X_target if self.external else scores.data.X
        predicted = scores.external_effect if self.external else scores.target_effect
        assert X is not None
        assert predicted is not None
        own_weight = scores.data.weight_in_source[rows]
        ours, theirs = balance_features(X[self.rows], scores.data.X[rows], self.weights, own_weight)
        # The weighted regression corrects the out-of-fold CATE. Its balance features remove the
        # imbalance that is left, and move their share of the variance to the population's rows.
        correction = regress(
            np.hstack([design[size:], theirs]),
            scores.value[rows] - scores.target_effect[rows],
            self.sampling(),
            weight=balancing_weights(theirs, self._base_weights(), self.name) / own_weight,
            penalty=np.repeat([0.0, 1.0], [design.shape[1], theirs.shape[1]]),
        )
        units = -1 - self.rows if self.external else scores.clusters(self.rows)
        design, extended = design[:size], np.hstack([design[:size], ours])
        corrected = predicted[self.rows] + extended @ correction.coef
        fit = regress(design, corrected, Sampling(units, weight=self.weights))
        # A population of one unit is that unit: it has no sampling error that could be missed.
        sampled = replace(fit.parts[0], blind=np.zeros_like(fit.parts[0].blind))
        root = np.sqrt(self.weights)[:, None]
        carried = np.linalg.lstsq(root * design, root * extended)[0]
        return LinearFit(fit.coef, (sampled, correction.parts[0].map(carried)))

    def effect(self, fit: LinearFit, level: float, note: str = "") -> Effect:
        """The last coefficient of a fit, as a finding about this population."""
        last = np.eye(len(fit.coef))[-1:]
        row: dict[str, Any] = {name: float(v[0]) for name, v in fit.intervals(level, last).items()}
        if self.scores.caveat and self.scores.data.external[self.scored_rows].any():
            note = sentences(note, self.scores.caveat)
        return Effect(
            **row, n=int(self.members.sum()), level=level, population=self.name, note=note
        )

    def _base_weights(self) -> np.ndarray:
        """The weights of the evidence before its covariates are balanced."""
        scores, size, rows = self.scores, len(self.rows), self.scored_rows
        base = scores.data.weight_in_source[rows]
        base = base * scores.nuisances.information[rows] if scores.pooled else base
        source = pd.Series(scores.data.source[rows])
        for name, column in scores.data.frame.items():
            if is_categorical(column):
                codes = pd.factorize(self.column(name), use_na_sentinel=False)[0]
                # Matching levels that each lie in one source would undo the pooling of sources.
                if self.external or source.groupby(codes[size:]).nunique().max() > 1:
                    base = match_levels(base, codes[representative(self.weights)], codes[size:])
        return base

    def _unsupported_share(self) -> float:
        return float(np.average(self.unsupported, weights=self.weights * self.members))

    def _lacking(self) -> np.ndarray:
        return self.rows[self.unsupported & self.members]

    def _extrapolation(self) -> str:
        lacking = self._lacking()
        cause = self.cause or overlap_cause(self.scores, lacking)
        return f"{len(lacking):,} of {self.members.sum():,} rows: {cause}."


def choose_population(
    scores: Scores, source: Any = None, trim: bool = False, among: str | None = None
) -> Population:
    """The population of `source`, or else the model's target; maybe only one arm of it."""
    data = scores.data
    position = data.target if source is None else find_source(data.labels, source)
    if position is None and data.target_frame is not None:
        if among:
            raise DataError(
                "{among} needs the population's treatments, and {target} has none.",
                among=Argument("among", among),
                target=Argument("X_target"),
            )
        size = len(data.target_frame)
        population = Population(
            scores, "the target population", np.arange(size), np.ones(size, bool), external=True
        )
        population = _reweighted(population, data.target_frame)
    elif scores.pooled and len(data.labels) > 1:
        population = _pooled(_rows_of(scores, position), among)
    else:
        population = own_population(scores, position)
        population = population.in_arm(among) if among else population
    return population.trimmed() if trim else population


def own_population(scores: Scores, position: int | None) -> Population:
    """A source, or all usable ones, speaking for itself."""
    if position is not None and (fault := scores.nuisances.fault[position]):
        raise NotEstimableError(
            "Source {source} {fault}, so it cannot compare the arms. Use {fusion} if it shares "
            "the other sources' effect.{offer}",
            source=shown(scores.data.labels[position]),
            fault=fault,
            offer=offer_of_controls(scores.nuisances.fault, position),
            fusion=HOMOGENEOUS,
        )
    return _rows_of(scores, position)


def tested_population(scores: Scores, source: Any, trim: bool) -> tuple[Population, int | None]:
    """The rows of `source`, and its position; by default the target's, or all if pooled."""
    position = None if scores.pooled else scores.data.target
    if source is not None:
        position = find_source(scores.data.labels, source)
    population = own_population(scores, position)
    return population.trimmed() if trim else population, position


def _arm_share(scores: Scores, sign: int) -> np.ndarray:
    """The share of each source that is in this arm."""
    data = scores.data
    return mean_by(data.source, 1.0 * (data.arm == sign), data.population_weight)


def _rows_of(scores: Scores, position: int | None) -> Population:
    data, usable = scores.data, scores.nuisances.usable
    name, rows, left_out = "all rows", np.flatnonzero(usable), ""
    if position is not None:
        name, rows = f"source {shown(data.labels[position])}", data.source_rows[position]
    elif not usable.all():
        dropped = data.labels[np.unique(data.source[~usable])]
        name = "all usable sources"
        left_out = f"Left out source {listing(dropped, 5)}, where arms cannot be compared."
    lone = usable[rows] & ~scores.comparable[rows]
    if 0 < lone.sum() < len(rows):
        reason = f"Left out {lone.sum():,} rows whose level of a large category saw one arm only."
        name, rows = f"the comparable part of {name}", rows[~lone]
        left_out = sentences(left_out, reason)
    return Population(scores, name, rows, ~scores.overlap[rows], left_out=left_out)


def _pooled(own: Population, among: str | None) -> Population:
    """All sources reweighted to a population, unless its own rows give a narrower interval."""
    pooled = _reweighted(own, own.scores.data.frame)
    if among:
        own, pooled = own.in_arm(among), pooled.in_arm(among)
    if not (own.scores.nuisances.usable[own.rows].all() and own.estimable()):
        return pooled

    def width(population: Population) -> float:
        try:
            effect = population.effect(population.mean(), level=0.95)
        except NotEstimableError:  # no weights balance the sources
            return np.inf
        return effect.ci_upper - effect.ci_lower

    return min(own, pooled, key=width)


def _reweighted(population: Population, frame: pd.DataFrame) -> Population:
    """The population with all rows that have overlap as its evidence."""
    scores, data = population.scores, population.scores.data
    evidence = np.flatnonzero(scores.overlap)
    if not len(evidence):
        cause = overlap_cause(scores, np.flatnonzero(scores.nuisances.usable))
        raise NotEstimableError("No row can compare the arms: {cause}.", cause=cause)
    doubtful, unsupported, cause = population.unsupported, population.unsupported.copy(), ""
    if doubtful.any():
        unsupported[doubtful], cause = outside_range(
            frame.iloc[population.rows[doubtful]], data.frame.iloc[evidence], data.source[evidence]
        )
    return replace(population, unsupported=unsupported, evidence=evidence, cause=cause)
