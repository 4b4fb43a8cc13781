"""Users' text made safe to show. It imports nothing heavy, so that errors print at once."""

import re


def printable(text: str) -> str:
    """Keep control characters in users' labels from acting on a terminal or breaking an SVG."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
