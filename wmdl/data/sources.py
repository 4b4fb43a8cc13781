"""Find the sources that a user names."""

from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.labels import label_text, listing, shown, suggestion
from wmdl.exceptions import DataError


def find_source(labels: pd.Index, label: Any) -> int:
    """Return the position of a source, or raise an error that names the nearest label."""
    if isinstance(label, list | np.ndarray | pd.Series | pd.Index) and np.ndim(label):
        template = "Name one source, not an array of {count:,}. Found: {found}."
        raise DataError(template, count=len(label), found=listing(labels))
    spelt = [label_text(known) for known in labels]
    if label_text(label) not in spelt:
        hint = suggestion(label, labels)
        raise DataError("There is no source {label}. {hint}", label=shown(label), hint=hint)
    return spelt.index(label_text(label))


def find_sources(labels: pd.Index, wanted: Any, n_rows: int) -> np.ndarray:
    """Return each row's position in `labels`, from one label or from one a row."""
    if not pd.api.types.is_list_like(wanted):
        return np.full(n_rows, find_source(labels, wanted))
    codes, distinct = pd.factorize(pd.Series(wanted), use_na_sentinel=False)
    if len(codes) != n_rows:
        raise ValueError(f"source has {len(codes)} labels, but X has {n_rows} rows.")
    known = {label_text(label): position for position, label in enumerate(labels)}
    found = [known.get(label_text(label)) or find_source(labels, label) for label in distinct]
    return np.array(found, dtype=int)[codes]
