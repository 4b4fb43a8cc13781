"""The paper's design with its covariates rotated, so that no step or product follows a column."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import ortho_group

from wmdl_study.scenarios.base import Sample
from wmdl_study.scenarios.paper import Paper


@dataclass(frozen=True)
class Rotated(Paper):
    """The same rows and the same truth as `Paper`, seen along random axes."""

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows. The axes belong to the design."""
        sample = super().sample(n, n_test, fusion, design, rng)
        axes = ortho_group.rvs(sample.X_test.shape[1], random_state=design)
        data = replace(sample.data, X=sample.data.X @ axes)
        return replace(sample, data=data, X_test=sample.X_test @ axes)
