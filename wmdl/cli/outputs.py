"""Write the outputs without losing anything that is already there."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from wmdl.cli.tables import BINARY, connect
from wmdl.data.labels import label_text

OUTPUTS = (
    "effects.csv",
    "target_effects.csv",
    "predictions.csv",
    "summary.json",
    "report.html",
    "model.wmdl",
)
_LABELS = ("file", "id", "source")
_AS_TEXT = (
    r"case when regexp_matches({0}, '^\s*[-=+@]') and not regexp_full_match({0}, '-?[\d.]+') "
    "then chr(39) || {0} else {0} end"
)


def check_folder(options: Namespace) -> None:
    """Refuse to replace an input ever, and earlier output unless asked."""
    if options.out.exists() and not options.out.is_dir():
        raise ValueError(f"--out {options.out} is a file, not a folder.")
    inputs = [*options.files, options.target_file, options.predict]
    _check_replaceable([options.out / name for name in OUTPUTS], inputs, options.overwrite)


def check_file(options: Namespace) -> None:
    """The same, for the one CSV file that `wmdl predict` writes."""
    out = options.out
    if (out.exists() and not out.is_file()) or out.suffix.lower() in BINARY:
        raise ValueError(f"--out {out} must name a CSV file, such as predictions.csv.")
    _check_replaceable([out], [options.model, options.file], options.overwrite)


def _check_replaceable(outputs: list[Path], inputs: list[Path | None], overwrite: bool) -> None:
    earlier = [path for path in outputs if path.exists()]
    for path in earlier:
        if any(given and given.exists() and path.samefile(given) for given in inputs):
            raise ValueError(f"{path} is an input and has an output's name. Choose another --out.")
    if earlier and not overwrite:
        raise ValueError(f"{earlier[0]} exists. Choose another --out, or give --overwrite.")


@contextmanager
def staged(options: Namespace) -> Iterator[Path]:
    """Yield a scratch folder whose files move into --out only once all are complete."""
    with _scratch_in(options.out) as scratch:
        yield Path(scratch)
        check_folder(options)  # another run may have finished meanwhile
        for name in OUTPUTS:
            if (new := Path(scratch, name)).exists():
                new.replace(options.out / name)
            else:
                (options.out / name).unlink(missing_ok=True)  # it would belong to an earlier fit


@contextmanager
def staged_file(options: Namespace) -> Iterator[Path]:
    """Yield a scratch path whose file becomes --out only once it is complete."""
    with _scratch_in(options.out.parent) as scratch:
        yield (new := Path(scratch, options.out.name))
        check_file(options)
        new.replace(options.out)


def _scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=folder, prefix=".partial-")


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no label can act as a spreadsheet formula."""
    rows = rows.reset_index(drop=True)
    if "id" in rows and rows["id"].dtype in (float, object):  # Excel and SPSS hold the id 7 as 7.0
        rows["id"] = rows["id"].map(label_text, na_action="ignore")
    columns = [
        f"{_AS_TEXT.format(f'{name}::varchar')} as {name}" if name in _LABELS else f'"{name}"'
        for name in rows
    ]
    try:
        connect().from_df(rows).project(", ".join(columns)).write_csv(str(path.resolve()))
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
