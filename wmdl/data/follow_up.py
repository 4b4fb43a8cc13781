"""Times to an event, and the outcome that they give at a horizon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from wmdl.data.columns import read_numbers, refuse_cell
from wmdl.data.labels import listing
from wmdl.exceptions import Argument, DataError

MEASURES = ("survival", "restricted_mean")


@dataclass(frozen=True)
class FollowUp:
    """How long each row was followed, and whether that ended in the event."""

    time: np.ndarray
    event: np.ndarray
    horizon: float
    measure: str

    @classmethod
    def read(cls, time: pd.Series, event: pd.Series, horizon: float, measure: str) -> Self:
        """Check the two columns. A row that lacks either was not followed at all."""
        times, events = read_numbers(time), read_numbers(event)
        if (times < 0).any():
            refuse_cell(time, times < 0, "is a negative time")
        if (bad := ~np.isin(np.nan_to_num(events), (0, 1))).any():
            refuse_cell(event, bad, "is neither 1, for the event, nor 0, for a censored time")
        # Past the horizon it does not matter how the follow-up ended.
        followed = (times > horizon) | ~np.isnan(times + events)
        return cls(np.where(followed, times, 0), followed & (events == 1), horizon, measure)

    @cached_property
    def failed(self) -> np.ndarray:
        """True where the event was seen by the horizon."""
        return self.event & (self.time <= self.horizon)

    @cached_property
    def censored(self) -> np.ndarray:
        """True where follow-up stopped before the horizon without the event."""
        return ~self.event & (self.time < self.horizon)

    @property
    def bounds(self) -> tuple[float, float]:
        """The outcomes of an event at once, and of none by the horizon."""
        return 0.0, 1.0 if self.measure == "survival" else float(self.horizon)

    def outcome_of_failure(self, time: np.ndarray) -> np.ndarray:
        """The outcome of an event at these times, none of them past the horizon."""
        return np.zeros(len(time)) if self.measure == "survival" else time

    def outcome(self) -> np.ndarray:
        """Each row's outcome at the horizon; NaN if it was censored before."""
        outcome = np.where(self.failed, self.outcome_of_failure(self.time), self.bounds[1])
        return np.where(self.censored, np.nan, outcome)

    def check_horizon(self, source: np.ndarray, labels: pd.Index) -> None:
        """Refuse a horizon that a source's follow-up does not reach, or that no event precedes."""
        longest = pd.Series(self.time).groupby(source).max().to_numpy()
        open_ended = (np.bincount(source, self.censored) > 0) | (longest.max() < self.horizon)
        # A source that was not followed at all is one without outcomes.
        short = open_ended & (longest > 0) & (longest < self.horizon)
        horizon = Argument("horizon", self.horizon, in_python=f"horizon={self.horizon:g}")
        if short.any():
            raise DataError(
                "{horizon} lies beyond the follow-up{where}, so survival until then is unknown. "
                "Choose a horizon of at most {longest:g}, in the unit of the times{or_else}.",
                horizon=horizon,
                where=f" of source {listing(labels[short], 5)}" * (len(labels) > 1),
                longest=longest[short].min(),
                or_else="" if short.all() else ", or leave those rows out",
            )
        if not self.failed.any():
            raise DataError(
                "No row has the event by {horizon}. Check that the horizon is in the unit of the "
                "times, and that {event} is 1 for the event.",
                horizon=horizon,
                event=Argument("event"),
            )
