"""Checks for the rivals' libraries, which a plain install leaves out: the paper needs neither."""

from importlib.util import find_spec


def require_econml() -> None:
    _require("EconML")


def require_stochtree() -> None:
    _require("stochtree")


def _require(library: str) -> None:
    """Refuse before any work, without the cost of importing it."""
    if find_spec(library.lower()) is None:
        raise ModuleNotFoundError(
            f"{library} is not installed. With Python 3.14, in a clone of wmdl, run: "
            "pip install '.[rivals]'"
        )
