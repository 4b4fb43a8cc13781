"""The report's sections, in the order in which a reader needs them."""

from collections.abc import Callable

from wmdl.exceptions import Argument
from wmdl.report.answer import answer
from wmdl.report.blocks import Section
from wmdl.report.findings import Findings
from wmdl.report.fragility import fragility
from wmdl.report.fusing import fusing
from wmdl.report.people import who_benefits, whom_to_treat
from wmdl.report.provenance import provenance
from wmdl.report.sites import sites
from wmdl.report.words import Words

SECTIONS = {
    "The answer": answer,
    "What did fusing buy?": fusing,
    "Who benefits?": who_benefits,
    "Whom to treat?": whom_to_treat,
    "Do the sources agree?": sites,
    "How fragile is the answer?": fragility,
    "Data and settings": provenance,
}


def outline(findings: Findings, spell: Callable[[Argument], str] = str) -> list[Section]:
    """The sections that have something to say. `spell` writes the options that they name."""
    words = Words(findings, spell)
    sections = (Section(title, list(write(words))) for title, write in SECTIONS.items())
    return [section for section in sections if section.blocks]
