"""A plasmode: real covariates and sources, with a simulated arm and outcome.

Rows are drawn with replacement from the user's table, and the arm is drawn afresh, so the true
propensity is known as well as the true effect.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth

MOST_LEVELS = 200  # each becomes a dense column, and more suggest an identifier

# Given a path, the covariates' names and the source's: columns of floats or of categories.
Reader = Callable[[str, list[str], str | None], pd.DataFrame]


class Plasmode:
    """Y = baseline(X) + A * effect(X) + noise for A in {0, 1}, or a risk with those log odds.

    Parameters
    ----------
    read : callable
        Reads the table.
    path : str
    covariates : sequence of str
    source, target : optional
        The column of the sources, and the target's label in it.
    baseline, effect, treatment : str or float, optional
        Formulas in the covariates, for `DataFrame.eval`; `treatment` is the log odds of being
        treated. One that is left out is a random function with SD 1, new in each draw.
    outcome : {"continuous", "binary"}
    noise : float
        The SD of a continuous outcome's noise.
    disagreement : float
        Under heterogeneous fusion, the SD of a constant added to each other source's effect.
    """

    def __init__(
        self,
        read: Reader,
        path: str | None,
        covariates: Sequence[str],
        source: str | None = None,
        target: str | int | None = None,
        baseline: str | float | None = None,
        effect: str | float | None = None,
        treatment: str | float | None = None,
        outcome: str = "continuous",
        noise: float = 1.0,
        disagreement: float = 0.5,
    ) -> None:
        if not path or not covariates or isinstance(covariates, str):
            raise ValueError("A plasmode needs a `path` and a list of `covariates`.")
        if outcome not in ("continuous", "binary"):
            raise ValueError(f"outcome={outcome!r} must be 'continuous' or 'binary'.")
        if noise < 0 or disagreement < 0:
            raise ValueError(f"noise={noise} and disagreement={disagreement} cannot be negative.")
        self.binary, self.noise, self.disagreement = outcome == "binary", noise, disagreement
        table = read(path, list(covariates), source)
        labels = table[source] if source else pd.Series("all", table.index)
        self.source = _numbered(labels, target if source else "all")
        table = table[list(covariates)]
        self.X = _encoded(table)
        formulas = {"baseline": baseline, "effect": effect, "treatment": treatment}
        self.given = {k: _evaluated(k, f, table) for k, f in formulas.items() if f is not None}

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows; each source keeps its share of the table."""
        # All is drawn even where a formula is given, so that one formula changes nothing else.
        baseline, effect, log_odds = (
            self.given.get(name, _random_function(self.X, design))
            for name in ("baseline", "effect", "treatment")
        )
        gaps = np.append(0, design.normal(0, self.disagreement, self.source.max() - 1))
        if fusion == "heterogeneous":
            effect = effect + gaps[self.source - 1]
        control, treated = baseline, baseline + effect
        if self.binary:
            control, treated = expit(control), expit(treated)
        delta, main_effect = (treated - control) / 2, (treated + control) / 2

        members = [np.flatnonzero(self.source == s) for s in range(1, self.source.max() + 1)]
        ends = np.round(n * np.cumsum([len(rows) for rows in members]) / len(self.source))
        sizes = np.diff(ends, prepend=0).astype(int)
        rows = np.concatenate([rng.choice(m, k) for m, k in zip(members, sizes, strict=True)])
        propensity = expit(log_odds[rows])
        arm = rng.binomial(1, propensity)
        mean = np.where(arm, treated[rows], control[rows])
        y = rng.binomial(1, mean).astype(float) if self.binary else rng.normal(mean, self.noise)
        test = rng.choice(members[0], n_test)
        average = {"average": 2 * delta[members[0]].mean()}
        truth = Truth(delta[test], main_effect[rows], propensity, estimands=average)
        return Sample(Data(self.X[rows], y, arm, self.source[rows]), self.X[test], truth)


def _numbered(labels: pd.Series, target: str | int | None) -> np.ndarray:
    """Number the sources from 1, the target first."""
    if labels.isna().any():
        raise ValueError(f"Column {labels.name!r}, row {labels.isna().idxmax()} has no source.")
    levels = sorted(labels.unique(), key=lambda label: (label != str(target), label))
    names = pd.Series(levels)
    plain = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(alike := names[plain.duplicated(keep=False)]):
        raise ValueError(f"The sources {', '.join(alike)} look like one. Spell each one way.")
    if levels[0] != str(target):
        raise ValueError(f"target={target} must be one of the sources: {', '.join(levels[:20])}.")
    return pd.Index(levels).get_indexer(labels) + 1


def _encoded(table: pd.DataFrame) -> np.ndarray:
    """Standardised numbers with their gaps, and indicators in which a gap is one more level."""
    columns = []
    for name, column in table.items():
        if column.isna().all():
            raise ValueError(f"Column {name!r} is empty.")
        if not isinstance(column.dtype, pd.CategoricalDtype):
            columns.append((column - column.mean()) / (column.std(ddof=0) or 1))
        elif column.nunique() > MOST_LEVELS:
            raise ValueError(f"Column {name!r} has over {MOST_LEVELS} levels. Group or omit it.")
        else:
            has_gaps = bool(column.isna().any())
            columns.append(pd.get_dummies(column, dummy_na=has_gaps, drop_first=True))
    return pd.concat(columns, axis="columns").to_numpy(dtype=float)


def _evaluated(name: str, formula: str | float, table: pd.DataFrame) -> np.ndarray:
    """A formula at each row. A missing number counts as its column's mean."""
    filled = table.fillna(table.mean(numeric_only=True))
    try:
        values = np.asarray(filled.eval(str(formula), engine="python"), dtype=float)
    except (NameError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"{name}={formula!r} cannot be computed: {error}") from error
    if not np.isfinite(values).all():
        raise ValueError(f"{name}={formula!r} is not finite in every row.")
    return np.broadcast_to(values, len(table))


def _random_function(X: np.ndarray, design: np.random.Generator) -> np.ndarray:
    """A linear term and a bend, each along a random direction, with mean 0 and SD 1."""
    # Real columns have far outliers, which would otherwise take all of the variance.
    bounded = np.nan_to_num(X).clip(-3, 3)
    linear, bend = (bounded @ design.normal(size=(X.shape[1], 2))).T / np.sqrt(X.shape[1])
    values = linear + np.abs(bend)
    return (values - values.mean()) / (values.std() or 1)
