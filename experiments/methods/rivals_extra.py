"""The check for EconML, which a plain install leaves out because the paper does not need it."""

from importlib.util import find_spec


def require_econml() -> None:
    """Refuse before any work, without the cost of importing it."""
    if find_spec("econml") is None:
        raise ModuleNotFoundError(
            "EconML is not installed. In a clone of wmdl, run: pip install '.[rivals]'"
        )
