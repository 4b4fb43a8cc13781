"""Write the output folder without losing anything that is already there."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from wmdl.cli.tables import connect
from wmdl.data.labels import label_text

OUTPUTS = ("effects.csv", "target_effects.csv", "predictions.csv", "summary.json", "report.html")
_LABELS = ("file", "id", "source")
_AS_TEXT = (
    r"case when regexp_matches({0}, '^\s*[-=+@]') and not regexp_full_match({0}, '-?[\d.]+') "
    "then chr(39) || {0} else {0} end"
)


def check_folder(options: Namespace) -> None:
    """Refuse to replace an input ever, and earlier output unless asked."""
    if options.out.exists() and not options.out.is_dir():
        raise ValueError(f"--out {options.out} is a file, not a folder.")
    inputs = [p for p in (*options.files, options.target_file, options.predict) if p and p.exists()]
    earlier = [path for name in OUTPUTS if (path := options.out / name).exists()]
    for path in earlier:
        if any(path.samefile(given) for given in inputs):
            raise ValueError(f"{path} is an input and has an output's name. Choose another --out.")
    if earlier and not options.overwrite:
        raise ValueError(f"{earlier[0]} exists. Choose another --out, or give --overwrite.")


@contextmanager
def staged(options: Namespace) -> Iterator[Path]:
    """Yield a scratch folder whose files move into --out only once all are complete."""
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.out, prefix=".partial-") as scratch:
        yield Path(scratch)
        check_folder(options)  # another run may have finished meanwhile
        for name in OUTPUTS:
            if (new := Path(scratch, name)).exists():
                new.replace(options.out / name)
            else:
                (options.out / name).unlink(missing_ok=True)  # it would belong to an earlier fit


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no label can act as a spreadsheet formula."""
    rows = rows.reset_index(drop=True)
    if "id" in rows and rows["id"].dtype in (float, object):  # Excel holds the id 7 as 7.0
        rows["id"] = rows["id"].map(label_text, na_action="ignore")
    columns = [
        f"{_AS_TEXT.format(f'{name}::varchar')} as {name}" if name in _LABELS else f'"{name}"'
        for name in rows
    ]
    try:
        connect().from_df(rows).project(", ".join(columns)).write_csv(str(path.resolve()))
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
