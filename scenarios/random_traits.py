"""What kind of problem each number of a stream is."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wmdl_study.scenarios.random_covariates import TABLES
from wmdl_study.scenarios.random_functions import FAMILIES
from wmdl_study.scenarios.random_outcomes import OUTCOMES

MIN_SOURCE_ROWS = 30


@dataclass(frozen=True)
class Traits:
    """The description of a random problem, by which errors can be broken down."""

    n: int
    family: str  # of the baseline, the effect and the propensity
    rotated: bool
    effect: str  # on the link's scale
    link: str
    snr: float  # var(E[Y | everything]) / E[var(Y | everything)], in a trial on the population
    sources: int
    gap: float  # the SD of other sources' effects around the target's, over the effect's size
    design: str
    has_z: bool
    covariates: str  # a kind of simulated columns, or the name of a real table

    @classmethod
    def draw(cls, stream: int, problem: int, n: int) -> Self:
        """The traits of a problem with `n` rows."""
        if n < 2 * MIN_SOURCE_ROWS:
            raise ValueError(f"A problem needs at least {2 * MIN_SOURCE_ROWS} rows; got n={n}.")

        def deal[T](trait: str, deck: Sequence[T], turn: int = problem) -> T:
            # Dealing from shuffled decks gives even a short stream its share of each kind.
            shuffle = np.random.default_rng([stream, zlib.crc32(trait.encode()), turn // len(deck)])
            return deck[shuffle.permutation(len(deck))[turn % len(deck)]]

        link = deal("link", [*OUTCOMES, "normal", "normal", "0/1", "0/1"])
        sources = min(deal("sources", [1, 2, 3, 4, 5, 6, 8, 12, 20, 50]), n // MIN_SOURCE_ROWS // 2)
        designs = ["trials", "trials", "observational", "trial and registries", "hidden bias"]
        design = deal("design", designs)
        simulated = ["continuous", "mixed", "mixed, missing"]
        return cls(
            n=n,
            family=deal("family", list(FAMILIES)),
            rotated=deal("rotated", [True, False, False, False]),
            effect=deal("effect", ["constant", "follows baseline", "unrelated", "unrelated"]),
            link=link,
            snr=float(deal("snr", list(np.geomspace(*OUTCOMES[link].snr_range, 8)))),
            sources=sources,
            gap=deal("gap", [0.0, 0.0, 0.0, 0.0, 0.125, 0.25, 0.5, 1.0]) if sources > 1 else 0.0,
            design=design if sources > 1 or design == "trials" else "observational",
            has_z=deal("z", [True, False, False]),
            covariates=deal("covariates", [*simulated, deal("table", list(TABLES), problem // 4)]),
        )
