"""Treatment effects from several data sets: the weighted multi-source direct learner."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmdl.estimator import WMDL
    from wmdl.exceptions import DataError, DataWarning, NotEstimableError, OverlapWarning
    from wmdl.nuisance.balance import BalancedPropensity
    from wmdl.saving.file import load
    from wmdl.stack import Stack

__all__ = [
    "WMDL",
    "BalancedPropensity",
    "DataError",
    "DataWarning",
    "NotEstimableError",
    "OverlapWarning",
    "Stack",
    "load",
]

# Imported on first use, so that `wmdl --help` does not wait for scikit-learn.
_HOMES = {
    "WMDL": "wmdl.estimator",
    "DataError": "wmdl.exceptions",
    "DataWarning": "wmdl.exceptions",
    "NotEstimableError": "wmdl.exceptions",
    "OverlapWarning": "wmdl.exceptions",
    "BalancedPropensity": "wmdl.nuisance.balance",
    "Stack": "wmdl.stack",
    "load": "wmdl.saving.file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wmdl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
