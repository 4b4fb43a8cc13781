"""The sizes beyond which input is refused."""

from wmdl.exceptions import DataError

LIMITS = {
    "rows": 20_000_000,
    "encoded columns": 5_000,
    "cells": 500_000_000,  # rows times encoded columns: 4 GB of float64
    "sources": 20_000,
    "bytes in a workbook": 250_000_000,  # Excel files are read whole
}


def check_limit(kind: str, count: int, owner: str) -> None:
    """Refuse `count` things of a kind in `LIMITS` if that is too many."""
    if count > LIMITS[kind]:
        template = "{owner} has {count:,} {kind}; the limit is {limit:,}."
        raise DataError(template, owner=owner, count=count, kind=kind, limit=LIMITS[kind])
