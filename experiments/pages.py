"""Writing a folder's README.md and exhibits without replacing any file of the user's."""

import json
import logging
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.hashing import file_digest

log = logging.getLogger(__name__)

GENERATED = "<!-- Written by wmdl-exhibits from the CSVs; edits are lost. -->"
TERMS = (
    "A method's error is its mean squared error (MSE) for δ, half the treatment effect, on fresh "
    "rows from the target population. WMDL is the paper's method, and WMDL+ is this library's "
    "default estimator."
)
# The page ends with the hashes of the files drawn with it, so that a clone knows them too.
_LEDGER = re.compile(r"\n<!-- Files: (.*) -->\n")


def read_page(page: Path) -> str:
    """The text of a page, without our marks."""
    return _LEDGER.sub("", page.read_text("utf-8")).removeprefix(GENERATED).lstrip()


def write_page(folder: Path, text: str, drawn: Mapping[str, Path]) -> None:
    """Write README.md and copy in the files drawn for it, or refuse before any is written."""
    page = folder / "README.md"
    earlier = page.read_text("utf-8", errors="replace") if page.exists() else GENERATED
    ours = _ledger(earlier, folder)
    hashes = {name: file_digest(path) for name, path in drawn.items()}
    foreign = [] if earlier.startswith(GENERATED) else [page.name]
    for name, new in hashes.items():
        if (folder / name).exists() and file_digest(folder / name) not in (ours.get(name), new):
            foreign.append(name)
    if foreign:
        raise StudyError(
            f"In {folder}, these were not written by wmdl-exhibits, or were edited since: "
            f"{', '.join(foreign)}. Move them, then run wmdl-exhibits on the folder."
        )
    for name, path in drawn.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    kept = {name: mark for name, mark in (ours | hashes).items() if (folder / name).exists()}
    ledger = f"\n<!-- Files: {json.dumps(kept, sort_keys=True)} -->\n"
    page.write_text(f"{GENERATED}\n\n{text}{ledger}", "utf-8")
    log.info("Wrote %s", page)


def _ledger(page: str, folder: Path) -> dict[str, str]:
    if found := _LEDGER.search(page):
        return json.loads(found[1])
    # The pages of format 1 only link to their files, and to one form of each figure or table.
    stems = {Path(link).stem for link in re.findall(r"\]\((.+?)\)", page)}
    stems -= {"replicates", "summary", "run"}
    return {p.name: file_digest(p) for p in folder.iterdir() if p.stem in stems and p.is_file()}
