"""The parts of which a report is made. The text and the page each lay them out in their way."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Paragraph:
    """Sentences. A `lead` is a section's finding; an `aside` explains, and only on the page."""

    text: str
    kind: str = "plain"  # or "lead", "caution", "aside", or "code", whose lines are kept


@dataclass(frozen=True)
class Items:
    """A list, each item with a title that may be empty."""

    title: str
    items: list[tuple[str, str]]
    in_text: bool = True


@dataclass(frozen=True)
class Table:
    """Cells as text. The text shows the rows at the positions `in_text`, and no column of prose."""

    title: str
    cells: pd.DataFrame
    in_text: list[int] = field(default_factory=list)
    prose: tuple[str, ...] = ("Note",)
    folded: bool = False


@dataclass(frozen=True)
class Chart:
    """A call of a function in `wmdl.plots`, which is named so that text needs no matplotlib."""

    plot: str
    subject: Any
    caption: str
    options: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # xlabel and ylabel
    rows: int = 0  # of a chart with one line a label, which set its height
    wide: bool = False


Block = Paragraph | Items | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
