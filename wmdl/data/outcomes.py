"""Guards against slips in the outcome: codes for missing values, and a mix of units."""

import warnings

import numpy as np
import pandas as pd

from wmdl.data.dataset import Dataset
from wmdl.data.fences import is_code, tamed
from wmdl.data.labels import shown
from wmdl.exceptions import DataError, DataWarning, Message

# Real noise differs up to about tenfold between sources; twice that is taken as other units.
MOST_SPREAD_RATIO = 20
FEWEST_VALUES_FOR_SPREAD = 20  # with fewer, a skewed outcome can have almost any spread
# The log of a spread from m skewed outcomes is right to within about this, over the root of m.
SPREAD_ERROR = 4


def check_wild_outcomes(data: Dataset, column: pd.Series) -> None:
    """Refuse a code among the population's outcomes, and name any other wild outcome."""
    wild = data.known & (tamed(data.y, data.source) != data.y)
    if not wild.any():
        return
    own = wild if data.target is None else wild & (data.source == data.target)
    codes = own & np.isin(data.y, [value for value in np.unique(data.y[own]) if is_code(value)])
    row = next(rows for rows in (codes, own, wild) if rows.any()).argmax()
    found = Message(
        "Column {column}, row {row}{source}: {value:g} is far from the other outcomes, which run "
        "from {low:.4g} to {high:.4g}{more}.",
        column=shown(column.name),
        row=column.index[row],
        source=f" (source {shown(data.labels[data.source[row]])})" * (len(data.labels) > 1),
        value=data.y[row],
        low=np.nanmin(data.y[~wild]),
        high=np.nanmax(data.y[~wild]),
        more=f" ({wild.sum():,} rows are so far out)" * int(wild.sum() > 1),
    )
    if codes.any():
        raise DataError(
            "{found} It looks like a code for a missing value. Correct or empty it.",
            found=found,
        )
    if own.any():
        template = "{found} It counts in full, so check that it is right."
    else:
        template = "{found} The default learners take it as the nearest of them."
    warnings.warn(DataWarning(template, found=found), stacklevel=4)


def check_units(data: Dataset) -> None:
    """Refuse sources whose outcomes differ in spread by more than noise can.

    The spread is the upper quartile of the distances from the source's median, without the
    zeros. So neither a wild value nor the rarity of events sets it. A change of units scales the
    tail too, whereas very skewed outcomes can differ in their quartiles alone.
    """
    if len(data.labels) == 1 or data.binary:
        return
    y = pd.Series(data.y)
    distance = (y - y.groupby(data.source).transform("median")).abs()
    by_source = distance.where(distance > 0).groupby(data.source)
    count = by_source.count()
    spread = by_source.quantile(0.75)[count >= FEWEST_VALUES_FOR_SPREAD]
    margin = np.exp(SPREAD_ERROR / np.sqrt(count[spread.index]))
    at_least, at_most = spread / margin, spread * margin
    if spread.empty or at_least.max() <= MOST_SPREAD_RATIO * at_most.min():
        return
    wide, narrow, tail = at_least.idxmax(), at_most.idxmin(), by_source.quantile(0.95)
    if tail[wide] > MOST_SPREAD_RATIO * tail[narrow]:
        raise DataError(
            "The outcome's spread is {ratio:,.0f} times as large in source {wide} as in source "
            "{narrow}, so they seem to have different units. Convert the outcome to one unit, or "
            "divide it in each source by its standard deviation there.",
            ratio=float(f"{spread[wide] / spread[narrow]:.2g}"),
            wide=shown(data.labels[wide]),
            narrow=shown(data.labels[narrow]),
        )
