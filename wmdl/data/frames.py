"""View any table or column as a pandas one, and check that their rows line up."""

from inspect import currentframe
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from wmdl.data.labels import label_text, listing, shown
from wmdl.data.limits import check_limit
from wmdl.exceptions import DataError


def as_frame(table: Any, name: str) -> pd.DataFrame:
    """View any two-dimensional input as a DataFrame, without copying an array."""
    if sparse.issparse(table):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray().")
    table = _in_pandas(table)
    if not isinstance(table, pd.DataFrame | pd.Series | dict) and np.ndim(table) != 2:
        raise DataError(
            "{name} must be a table with one row a unit, but has shape {shape}. "
            "For a single column, use reshape(-1, 1).",
            name=name,
            shape=np.shape(table),
        )
    frame = pd.DataFrame(table, copy=False)
    if isinstance(frame.columns, pd.MultiIndex):
        names = [" ".join(map(label_text, parts)).strip() for parts in frame.columns]
        frame = frame.set_axis(names, axis="columns")
    if frame.columns.has_duplicates:
        repeated = listing(frame.columns[frame.columns.duplicated()].unique())
        raise DataError("{name} has more than one column named {names}.", name=name, names=repeated)
    check_limit("rows", len(frame), name)
    return frame


def as_column(values: Any, name: str, index: pd.Index) -> pd.Series:
    """View one value a row as a Series on `index`, by position."""
    values = _in_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        shape = np.shape(values)
        if not shape or shape[1:] not in ((), (1,)):
            got = f"has shape {shape}" if shape else f"is {shown(values)}"
            raise DataError("{name} must hold one value a row, but {got}.", name=name, got=got)
        values = pd.Series(np.ravel(values) if shape[1:] else values)
    check_rows(name, len(values), len(index))
    return values.set_axis(index).rename(values.name if values.name not in (None, "") else name)


def check_rows(name: str, rows: int, rows_of_X: int) -> None:
    """Refuse an input that has not as many rows as X."""
    if rows != rows_of_X:
        raise DataError(
            "{name} has {rows:,} rows, but X has {n:,}.", name=name, rows=rows, n=rows_of_X
        )


def check_same_index(inputs: dict[str, Any]) -> None:
    """Refuse pandas inputs whose indexes differ: matching by label or position would be a guess."""
    indexed = [(k, v.index) for k, v in inputs.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if len(index) == len(reference) and not index.equals(reference):
            raise DataError(
                "{name} and {first} have different indexes, so their rows may not match. Align "
                "them, or pass {name}.to_numpy() if they are already in the same order.",
                name=name,
                first=first,
            )


def check_transformed_alike(X: Any, X_target: Any) -> None:
    """Refuse an `X_target` that a calling Pipeline passed on as it was, while it transformed X.

    The values cannot show this, since a target may differ from the sources in any way, and a
    Pipeline tells its steps nothing. So this looks at the arguments of `Pipeline.fit` itself.
    """
    from sklearn.pipeline import Pipeline  # only here, since a saved model needs no scikit-learn

    call = currentframe()
    while call := call and call.f_back:
        given = call.f_locals if call.f_code.co_name == "fit" else {}
        transformed = isinstance(given.get("self"), Pipeline) and given.get("X") is not X
        if transformed and any(value is X_target for value in given.get("params", {}).values()):
            raise DataError(
                "The Pipeline's earlier steps transformed X but not X_target. Use "
                "Pipeline(steps, transform_input=['X_target']), which needs scikit-learn's "
                "metadata routing, or transform both before the fit."
            )


def _in_pandas(values: Any) -> Any:
    """Convert a table or column of Polars or Arrow; return anything else as it is."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    other = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(other, nw.LazyFrame):
        other = other.collect()
    if isinstance(other, nw.DataFrame):
        return pd.DataFrame({column.name: _series(column) for column in other.iter_columns()})
    return _series(other) if isinstance(other, nw.Series) else values


def _series(column: nw.Series[Any]) -> pd.Series:
    # This goes through NumPy because `to_pandas` needs pyarrow, which users of Polars may lack.
    if column.dtype not in (nw.Categorical, nw.Enum):
        return pd.Series(column.to_numpy(), name=column.name)
    levels = column.dtype.categories if isinstance(column.dtype, nw.Enum) else None
    return pd.Series(pd.Categorical(column.cast(nw.String).to_numpy(), levels), name=column.name)
