"""The report as text: its sentences and main tables, without the charts."""

import textwrap
from collections.abc import Iterator

from wmdl.data.labels import label_text, shortened
from wmdl.report.blocks import Block, Items, Paragraph, Section, Table

WIDTH = 96
MAX_ITEMS = 15  # of any one list, so that the text stays short
MAX_LABEL_LENGTH = 46  # which leaves the numbers room on the line


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str.__str__(self)


def summarise(sections: list[Section]) -> Summary:
    texts = (
        "\n".join([section.title, *(line for block in section.blocks for line in _lines(block))])
        for section in sections
    )
    return Summary("\n\n".join(texts))


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Paragraph(kind="code"):
            yield textwrap.indent(block.text, "    ")
        case Paragraph(kind="caution"):
            yield _wrap(f"Note: {block.text}")
        case Paragraph(kind="lead" | "plain"):
            yield _wrap(block.text)
        case Items(in_text=True):
            yield from (_wrap(" ".join(item)) for item in block.items[:MAX_ITEMS])
            yield from _more(len(block.items) - MAX_ITEMS)
        case Table(in_text=[_, *_]):
            yield from _table(block)


def _table(table: Table) -> Iterator[str]:
    cells = table.cells.iloc[table.in_text]
    labels = [shortened(label_text(label), MAX_LABEL_LENGTH) for label in cells.index]
    numbers = cells.drop(columns=list(table.prose), errors="ignore").set_axis(labels)
    widths = {name: 1 + max(len(name), *map(len, numbers[name])) for name in numbers}
    yield textwrap.indent(numbers.to_string(col_space=widths), "    ")
    yield from _more(len(table.cells) - len(cells))
    if "Note" in cells and not table.folded:
        yield from (_wrap(f"{label}: {note}") for label, note in cells["Note"].items() if note)


def _more(count: int) -> list[str]:
    return [f"    ... and {count:,} more."] * (count > 0)


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
