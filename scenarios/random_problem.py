"""Problems drawn at random, so that no one has chosen their formulas."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, roots_hermitenorm

from wmdl_study.scenarios.base import Data, Sample, Truth
from wmdl_study.scenarios.random_covariates import TABLES, Population, real_rows, simulated_rows
from wmdl_study.scenarios.random_functions import Function, draw_function, log_uniform
from wmdl_study.scenarios.random_outcomes import OUTCOMES
from wmdl_study.scenarios.random_traits import MIN_SOURCE_ROWS, Traits

Z_COLUMNS = 3
MIN_PROPENSITY = 0.03
QUADRATURE_NODES = 24
# Studies are planned to see their effect. This keeps its root mean square near three standard
# errors of a difference in means, or above; else predicting zero would beat every method.
POWER = 8


@dataclass(frozen=True)
class RandomProblem:
    """Problem number `problem` of a stream. Its replicates differ only in their rows."""

    stream: int = 0
    problem: int = 0

    def world(self, n: int) -> World:
        """All that is fixed about the problem."""
        traits = Traits.draw(self.stream, self.problem, n)
        return World(traits, np.random.default_rng([self.stream, self.problem]))

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows. The true nuisances are given all that made a row, recorded or not."""
        # The study gives cells of one size the same `rng`, but problems must not share noise.
        rng = np.random.default_rng([int(rng.integers(2**63)), self.stream, self.problem])
        world = self.world(n)
        sizes = world.sizes()
        parts = [
            world.units(world.population.draw(size, source.tilt, rng), source, rng)
            for size, source in zip(sizes, world.sources, strict=True)
        ]
        X, Z, y, treated, main, propensity = map(np.concatenate, zip(*parts, strict=True))
        source = np.repeat(np.arange(1, len(sizes) + 1), sizes)
        Z = Z[:, ~np.isnan(Z).all(axis=0)]
        X_test = world.population.draw(n_test, world.sources[0].tilt, rng)
        data = Data(X, y, treated, source, Z if Z.size else None)
        return Sample(data, X_test, Truth(world.delta(X_test), main, propensity))


@dataclass(frozen=True)
class Source:
    """How one source recruits, treats, records and departs from the others."""

    share: float
    tilt: np.ndarray
    noise: float
    baseline_shift: Function
    effect_shift: Function
    log_odds: Function  # of treatment, from what X shows
    z_log_odds: np.ndarray
    records: np.ndarray  # which columns of Z


class World:
    """Y depends on level + scale * (baseline + (A - 1/2) * effect), through the link.

    Z is normal around a linear function of X in every source, and acts on Y through one index.
    A source treats on the columns of Z that it records, or with hidden bias on all of them.
    """

    def __init__(self, traits: Traits, design: np.random.Generator) -> None:
        self.traits, self._design = traits, design
        kind = traits.covariates
        self.population = Population(
            real_rows(kind)
            if kind in TABLES
            else simulated_rows("mixed" in kind, "missing" in kind, design),
            design,
        )
        x = self.population.reference
        self._baseline = self._function(traits.family)
        self._size = max(log_uniform(0.25, 1.5, design), POWER / np.sqrt(traits.n * traits.snr))
        self._average = design.choice([-1, 1]) * design.uniform(0.3, 1)
        varies = traits.effect != "constant"
        self._spread = varies * design.choice([-1, 1]) * design.uniform(0.4, 1)
        own = traits.effect == "unrelated"
        self._modifier = self._function(traits.family) if own else self._baseline

        self._z_slopes = design.normal(0, 0.4 / np.sqrt(x.shape[1]), (x.shape[1], Z_COLUMNS))
        self._z_index = design.dirichlet(np.ones(Z_COLUMNS)) ** 0.5  # of length 1
        matters = traits.has_z or traits.design == "hidden bias"
        self._z_in_baseline = matters * design.uniform(0.3, 0.8)
        self._z_in_effect = traits.has_z * varies * design.uniform(0, 0.5)

        self._shift, self._site_sd, self._noise_sd = design.uniform(0, [1.5, 0.6, 0.4])
        self._assignment = self._function(traits.family)
        self.sources = [self._source(number == 0) for number in range(traits.sources)]

        self.outcome = OUTCOMES[traits.link](design)
        signals = self._signals(x, self.draw_z(x, design) @ self._z_index, self.sources[0])
        self._level, self._scale = self.outcome.calibrate(signals.ravel(), traits.snr)

    def _function(self, family: str) -> Function:
        return draw_function(family, self.traits.rotated, self.population.reference, self._design)

    def _departure(self, sd: float, varies: bool) -> Function:
        level, slope = self._design.normal(0, sd), self._design.normal(0, sd / 2) * varies
        direction = self._function("linear")
        return lambda x: level + slope * direction(x)

    def _source(self, is_target: bool) -> Source:
        traits, design, p = self.traits, self._design, self.population.reference.shape[1]
        is_trial = traits.design == "trials" or (is_target and traits.design != "observational")
        is_registry = not is_trial and traits.design != "observational"
        records = traits.has_z & (design.random(Z_COLUMNS) < 0.6)
        hides = is_registry and traits.design == "hidden bias"
        # Those who treat look at the prognosis, and at things that have little to do with it.
        on_prognosis, on_rest, on_z = (not is_trial) * design.uniform(0.2, 1, 3)
        odds = logit(
            design.choice([1 / 2, 1 / 2, 1 / 3]) if is_trial else design.uniform(0.25, 0.6)
        )
        return Source(
            share=design.lognormal(0, 0.7) * (2 if is_target else 4 if is_registry else 1),
            tilt=design.normal(0, self._shift / np.sqrt(p), p),
            noise=1.0 if is_target else design.lognormal(0, self._noise_sd),
            baseline_shift=self._departure(0 if is_target else self._site_sd, varies=True),
            effect_shift=self._departure(0 if is_target else traits.gap, varies=self._spread != 0),
            log_odds=lambda x: (
                odds + on_prognosis * self._baseline(x) + on_rest * self._assignment(x)
            ),
            z_log_odds=on_z * self._z_index * (records | hides),
            records=records,
        )

    def sizes(self) -> np.ndarray:
        """Rows of each source. The target has at least twice the least size."""
        least = np.full(len(self.sources), MIN_SOURCE_ROWS)
        least[0] *= 2
        shares = np.cumsum([source.share for source in self.sources])
        ends = np.round((self.traits.n - least.sum()) * shares / shares[-1])
        return least + np.diff(ends, prepend=0).astype(int)

    def draw_z(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(x @ self._z_slopes)

    def _signals(self, x: np.ndarray, index: np.ndarray, source: Source) -> np.ndarray:
        """The unscaled predictor of each row under control and under treatment."""
        baseline = self._baseline(x) + source.baseline_shift(x) + self._z_in_baseline * index
        effect = self._average + self._spread * self._modifier(x) + source.effect_shift(x)
        half = self._size * (effect + self._z_in_effect * index) / 2
        return np.array([baseline - half, baseline + half])

    def _predictors(self, x: np.ndarray, index: np.ndarray, source: Source) -> np.ndarray:
        return self._level + self._scale * self._signals(x, index, source)

    def units(
        self, X: np.ndarray, source: Source, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """X, Z, y, the treatment, the main effect and the propensity of units with this X."""
        completions, rows = self.population.completions(X), np.arange(len(X))
        x = completions[rng.integers(len(completions), size=len(X)), rows]
        z = self.draw_z(x, rng)
        # Treatment does not depend on what a gap hides, or the gap would confound the target.
        log_odds = source.log_odds(completions.mean(axis=0)) + z @ source.z_log_odds
        propensity = np.clip(expit(log_odds), MIN_PROPENSITY, 1 - MIN_PROPENSITY)
        treated = rng.binomial(1, propensity)
        eta = self._predictors(x, z @ self._z_index, source)
        y = self.outcome.draw(eta[treated, rows], source.noise, rng)
        main = self.outcome.mean(eta).mean(axis=0)
        return X, np.where(source.records, z, np.nan), y, treated, main, propensity

    def delta(self, X: np.ndarray) -> np.ndarray:
        """Half the target's CATE given X: a sum over the gaps' values, and quadrature over Z."""
        nodes, weights = roots_hermitenorm(QUADRATURE_NODES)
        effects = []
        for x in self.population.completions(X):
            index = x @ self._z_slopes @ self._z_index + nodes[:, None]
            control, treated = self.outcome.mean(self._predictors(x, index, self.sources[0]))
            effects.append(np.average(treated - control, axis=0, weights=weights))
        return np.mean(effects, axis=0) / 2
