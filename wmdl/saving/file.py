"""Write and read model files: a zip archive, for its checksum, that holds one JSON document."""

import json
import os
import tempfile
import zipfile
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import numpy as np
import pandas as pd

from wmdl.data.labels import shown
from wmdl.exceptions import DataError
from wmdl.saving.columns import COLUMNS, Column
from wmdl.saving.kinds import KINDS, Function
from wmdl.saving.model import SavedModel

FORMAT, FORMAT_VERSION = "wmdl model", 1
DOCUMENT, SUFFIX = "model.json", ".wmdl"
_FAMILIES: dict[type, dict[str, Any]] = {Function: KINDS, Column: COLUMNS}
_KIND_OF = {kind: name for family in _FAMILIES.values() for name, kind in family.items()}
_ZIP_START = b"PK\x03\x04"
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    OSError,  # A damaged offset makes the zip reader seek before the start.
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write(model: SavedModel, path: str | os.PathLike[str]) -> None:
    """Write the file whole or not at all."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as model{SUFFIX}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent}.")
    if path.suffix.lower() != SUFFIX and path.exists() and path.stat().st_size:
        raise FileExistsError(f"{path} exists, and only a file named *{SUFFIX} is ever replaced.")
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": version("wmdl")}
    text = json.dumps(header | _plain(model), allow_nan=False, separators=(",", ":"))
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        with (partial := Path(scratch, path.name)).open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Open a file that `WMDL.save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    SavedModel
        Its `predict` gives the predictions of the model that was saved.
    """
    with open(path, "rb") as file:
        try:
            if file.read(len(_ZIP_START)) != _ZIP_START:
                raise _foreign(path)
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except DataError:
            raise
        except _DAMAGE as error:
            template = "{path} is damaged or incomplete ({reason}). Copy or save it again."
            raise DataError(template, path=path, reason=shown(str(error))) from error


def _read(archive: zipfile.ZipFile, path: Any) -> SavedModel:
    if DOCUMENT not in archive.namelist():
        raise _foreign(path)
    if archive.getinfo(DOCUMENT).compress_type != zipfile.ZIP_STORED:
        # A small compressed file could unpack to gigabytes.
        raise ValueError("its content has been compressed")
    document = json.loads(archive.read(DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _foreign(path)

    def newer(feature: str) -> DataError:
        return DataError(
            "{path} was written by wmdl {writer} and has {feature}, which wmdl {reader} does "
            "not know. Upgrade wmdl.",
            path=path,
            writer=shown(document.get("written_by")),
            feature=feature,
            reader=version("wmdl"),
        )

    if document["format_version"] > FORMAT_VERSION:
        raise newer(f"format {document['format_version']}")
    try:
        model: SavedModel = _typed(document, SavedModel)
    except _UnknownKindError as unknown:
        raise newer(f"the kind {shown(unknown.args[0])}") from None
    # One empty row shows whether the parts fit together.
    model.predict(pd.DataFrame(np.nan, [0], model.encoding.columns))
    return model


def _foreign(path: Any) -> DataError:
    template = "{path} is not a model file. WMDL.save and `wmdl fit` write those."
    return DataError(template, path=path)


class _UnknownKindError(Exception):
    """The file has a kind of function or column that a later release added."""


def _plain(value: Any) -> Any:
    """The value in JSON's terms, in which an infinity is the text "inf" or "-inf"."""
    if is_dataclass(value):
        kind = {"kind": _KIND_OF[type(value)]} if type(value) in _KIND_OF else {}
        return kind | {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist()) if np.isinf(value).any() else value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and np.isinf(value) else value


def _typed(value: Any, expected: Any) -> Any:
    """Undo `_plain`, by the type that the field is declared to have."""
    if expected in _FAMILIES:
        if value["kind"] not in _FAMILIES[expected]:
            raise _UnknownKindError(value["kind"])
        expected = _FAMILIES[expected][value["kind"]]
    if isinstance(expected, type) and is_dataclass(expected):
        return expected(*(_typed(value[field.name], field.type) for field in fields(expected)))
    if get_origin(expected) is list:
        return [_typed(item, *get_args(expected)) for item in value]
    if get_origin(expected) is Annotated:
        return np.array(value, dtype=get_args(expected)[1])
    if expected is float:
        return float(value)
    if not isinstance(value, expected):
        raise TypeError(f"{shown(value)} is out of place")
    return value
