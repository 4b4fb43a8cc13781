"""Read named columns from a Stata, SPSS or SAS file, through ReadStat."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from wmdl.cli.header import Table, check_size, most_rows, positions
from wmdl.cli.value_labels import tidy_labels
from wmdl.exceptions import DataError

READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
TRANSPORT_RECORD = 80  # bytes; an .xpt file states no count of rows, but is made of whole records
# Only a display format marks a date, and pyreadstat knows just the commonest of each family.
_DATE = re.compile(
    r"%-?t?d.*|([AEJS]?DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(WORD|WEEK)DAT[EX]|MONYY|NLDATE"
    r"|(B|E|IS)8601DA)[\d.]*"
)
_DATE_AND_TIME = re.compile(r"%-?t[cC].*|(DATETIME|DATEAMPM|YMDHMS|(B|E|IS)8601DT)[\d.]*")


def read_statistical(path: Path, names: list[str], text: Collection[str], encoding: str) -> Table:
    """Read the columns as codes, with user-defined and extended missing values as missing."""
    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % TRANSPORT_RECORD:
        raise DataError("The file is cut short, or is not a SAS transport file.")
    # These files state their own encoding, so only another than the default overrides it.
    override = {} if encoding == "utf-8" or suffix == ".por" else {"encoding": encoding}
    read = partial(READERS[suffix], str(path), **override)
    try:
        about = read(metadataonly=True)[1]
        header = about.column_names
        stored = {name: header[j] for name, j in positions(header, names).items()}
        check_size(about.number_rows or 0, len(stored))
        formats = {about.original_variable_types.get(column) or "" for column in stored.values()}
        cells, about = read(
            usecols=list(stored.values()),
            row_limit=most_rows(len(stored)) + 1,
            dates_as_pandas_datetime=True,
            extra_date_formats=list(filter(_DATE.fullmatch, formats)),
            extra_datetime_formats=list(filter(_DATE_AND_TIME.fullmatch, formats)),
        )
        label_sets = about.value_labels | (_catalogue(path) if suffix == ".sas7bdat" else {})
    except UnicodeError as error:
        template = "Its text is in another encoding. Give --encoding, such as cp1252."
        raise DataError(template) from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        template = "The file cannot be read as {suffix}: {reason}."
        raise DataError(template, suffix=suffix, reason=str(error).rstrip(".")) from error
    check_size(len(cells), len(stored))
    columns, labels = {}, {}
    for name, column in stored.items():
        columns[name] = cells[column]
        if name in text and about.readstat_variable_types[column] == "float":
            # In Stata's single precision, the dose 0.1 would be spelt 0.10000000149.
            columns[name] = pd.Series(cells[column].to_numpy("float32").astype(str).astype(float))
        label_set = about.variable_to_label.get(column, "")
        given = label_sets.get(label_set) or label_sets.get(label_set.rstrip("0123456789."), {})
        labels[name] = tidy_labels(given)
    return Table(pd.DataFrame(columns), header, labels)


def _catalogue(path: Path) -> dict[str, dict[Any, str]]:
    """SAS keeps labels in a file of their own, named like the data or else "formats"."""
    for stem in (path.stem, "formats"):
        if (catalogue := path.with_name(f"{stem}.sas7bcat")).is_file():
            try:
                return dict(pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels)
            except (pyreadstat.ReadstatError, UnicodeError) as error:
                template = "Its labels in {name} cannot be read. Move that file to use the codes."
                raise DataError(template, name=catalogue.name) from error
    return {}
