"""The overview of several results folders: each one's question, its finding and a link."""

import re
from pathlib import Path
from urllib.parse import quote

from wmdl_study.experiments.pages import TERMS, read_page, write_page

# The paper, accuracy, intervals, speed, fusing, and then the theory. Other folders come last.
READING_ORDER = (
    *("paper", "literal", "protocol"),
    *("benchmark", "handwritten", "competitors", "rotated", "ablation", "members"),
    *("coverage", "individual", "timing", "fusing", "gaps"),
    *("robustness", "balance", "weights", "transfer"),
)


def write_index(root: Path) -> None:
    """Write the README.md of `root` from the openings of the pages one level below."""
    pages = {page.parent.name: page for page in sorted(root.glob("*/README.md"))}
    names = [name for name in dict.fromkeys([*READING_ORDER, *pages]) if name in pages]
    opening = f"Each heading links to a page with the figures, tables and losses. {TERMS}"
    entries = (_entry(quote(name), read_page(pages[name])) for name in names)
    write_page(root, "\n\n".join(["# Results", opening, *entries]) + "\n", {})


def _entry(folder: str, page: str) -> str:
    title, _, body = page.partition("\n")
    heading = f"### [{title.lstrip('# ')}]({folder}/README.md)"
    finding = body.strip().partition("\n\n")[0]
    if not finding or finding.startswith(("#", "![", "|")):
        return heading
    return f"{heading}\n\n" + re.sub(r"\]\((?!#|\w+:)", f"]({folder}/", finding)
