"""Every relative link of the README and the docs leads to a file, and to a heading in it."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The headings as GitHub names them: in lower case, with hyphens and no other marks."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page))):
        url = urlsplit(link)
        if url.scheme:
            continue
        file = page.parent / unquote(url.path) if url.path else page
        if not file.exists() or (url.fragment and url.fragment not in anchors(file)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_missing_files_and_headings_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# Is `it` so?\n```sh\n# comment\n```\n"
        "[a](#is-it-so) [`b`](a.md#is-it-so) `[c](code)` [d](a.md#comment) ![e](b.png) [f](#no)"
    )
    assert list(broken_links(page)) == ["a.md#comment", "b.png", "#no"]
