"""What several questions share: checks of a request, and the wording of why it fails."""

from numbers import Real

import numpy as np
import pandas as pd

from wmdl.data.labels import listing
from wmdl.exceptions import Message, NotEstimableError
from wmdl.inference.scores import Scores

MAX_Z_SCORE = 4  # covariates are capped here, so that an outlier's square cannot decide a fit
SEARCH_ROWS = 50_000  # enough to choose knots or weights; estimates then use every row


def check_request(scores: Scores, share: float, name: str = "level") -> None:
    """Refuse a level that is not a share, and scores that cannot give honest intervals."""
    if not (isinstance(share, Real) and 0 < share < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, but is {share!r}.")
    check_held_out(scores)


def check_held_out(scores: Scores) -> None:
    """Refuse scores whose nuisances have seen their own rows."""
    if not scores.held_out:
        raise NotEstimableError(
            "With n_folds=1 the nuisances have seen their own rows, which makes intervals too "
            "narrow. Fit with n_folds of 2 or more."
        )


def column_label(column: pd.Series) -> str:
    """A column's name in a table; an array's columns are x0, x1, ..."""
    return column.name if isinstance(column.name, str) else f"x{column.name}"


def sentences(*parts: str) -> Message:
    """Join the parts that are not empty, keeping the facts of those that are messages."""
    facts = {f"part{k}": part for k, part in enumerate(parts) if part}
    return Message(" ".join(f"{{{name}}}" for name in facts), **facts)


def thin_arm(scores: Scores, rows: np.ndarray) -> str:
    """Name an arm with too few independent units for a standard error, if there is one."""
    unit = "row" if scores.data.groups is None else "cluster"
    for sign, arm in ((1, "treated"), (-1, "control")):
        in_arm = rows[scores.data.arm[rows] == sign]
        members = scores.clusters(in_arm[scores.data.known[in_arm]])
        which = " with an outcome" * (len(members) < len(in_arm))
        if not len(members):
            return f"no {arm} {unit}{which}"
        if members.min() == members.max():
            return f"a single {arm} {unit}{which}"
    return ""


def never_varies(scores: Scores, rows: np.ndarray) -> bool:
    """Whether these outcomes show no noise. Rows without events do, if an event's size is known."""
    data = scores.data
    seen = data.outcome_range if data.binary else data.recorded[rows[data.known[rows]]]
    return not np.ptp(seen)


def unseen_cause(scores: Scores, lacking: np.ndarray) -> str:
    """Why these rows lack overlap, if the reason is mostly not their treatment."""
    data = scores.data
    if data.completion and data.completion.observable[lacking].mean() < 0.5:
        fate = "is followed until the horizon" if data.follow_up else "has an outcome"
        return f"in one arm or both, nearly no row like them {fate}"
    if data.controls and data.controls.matched[lacking].mean() < 0.5:
        return "nearly no control resembles them, among the external ones or the target's own"
    return ""


def incomplete_note(scores: Scores, rows: np.ndarray) -> str:
    """How many of these rows have no known outcome, and what is assumed of them."""
    if not (count := np.count_nonzero(~scores.data.known[rows])):
        return ""
    fate = "censored before the horizon" if scores.data.follow_up else "missing"
    return (
        f"Of {len(rows):,} outcomes, {count:,} are {fate}, which is taken to be at random given "
        "the covariates, the arm and the source."
    )


def overlap_cause(scores: Scores, lacking: np.ndarray) -> str:
    """Name the sources of the rows that lack overlap, and the propensities seen there."""
    data = scores.data
    if cause := unseen_cause(scores, lacking):
        return cause
    counts = np.bincount(data.source[lacking])
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    seen = scores.nuisances.propensity[np.isin(data.source, worst)]
    return (
        f"treatment is almost perfectly predictable in source {listing(data.labels[worst], 5)} "
        f"(estimated propensities run from {seen.min():.3f} to {seen.max():.3f})"
    )
