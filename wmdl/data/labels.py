"""Compare the names and labels that users type with those in their data."""

import difflib
import unicodedata
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\x00\u200b\u200e\u200f\u2060\ufeff"))


def label_text(label: Any) -> str:
    """Spell a label so that 1, 1.0 and " 1" agree, as do texts that differ invisibly."""
    if isinstance(label, str):
        if not (label.isascii() and label.isprintable()):
            label = unicodedata.normalize("NFC", label).translate(_INVISIBLE)
        return " ".join(label.split())
    if isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer():
        return str(int(label))  # type: ignore[call-overload]
    return str(label)


def shown(value: Any) -> str:
    """Quote a value for a one-line message."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return shortened(text, 60)


def shortened(text: str, most: int) -> str:
    """Cut out the middle of a long label, since such labels often differ only at one end."""
    end = most // 3
    return text if len(text) <= most else f"{text[: most - end - 1]}…{text[-end:]}"


def listing(values: Iterable[Any], most: int = 12) -> str:
    """List the first few values for a message."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + more


def suggestion(wanted: Any, known: Iterable[Any]) -> str:
    """Name the nearest known label, or else list them."""
    known = list(known)
    folded = {label_text(label).casefold(): label for label in known}
    nearest = difflib.get_close_matches(label_text(wanted).casefold(), folded, n=1, cutoff=0.6)
    return f"Did you mean {shown(folded[nearest[0]])}?" if nearest else f"Found: {listing(known)}."
