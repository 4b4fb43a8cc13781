"""Numbers and lists as they stand in a sentence."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd


def number(value: float) -> str:
    """Two significant digits below 1 and three above, so that a small loss is not rounded away."""
    return np.format_float_positional(value, 2 if value < 1 else 3, fractional=False, trim="-")


def span(values: pd.Series, form: Callable[[float], str] = number) -> str:
    """The least value to the greatest, or one value if they read the same."""
    return " to ".join(dict.fromkeys([form(values.min()), form(values.max())]))


def counted(count: int, noun: str) -> str:
    """As in "1 problem" and "2 problems"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def paragraphs(*parts: str) -> str:
    """Join the parts that are not empty."""
    return "\n\n".join(filter(None, parts))
