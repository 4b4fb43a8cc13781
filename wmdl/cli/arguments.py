"""The command's options, and the checks that need no data."""

import argparse
import csv
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

EXAMPLE = """example:
  wmdl fit trial.csv --outcome y --treatment arm --treated T --source clinic \\
      --covariates age,bmi --out report/"""
FORMATS = "CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"wmdl: error: {message} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="wmdl", description="Treatment effects from several data sets.")
    parser.add_argument("--version", action="version", version=f"wmdl {version('wmdl')}")
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser(
        "fit",
        help="estimate effects from data files and write a report",
        description="Estimate treatment effects; write the effects, a report and the model.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_options(fit)
    purpose = "predict the effects of new rows with a saved model"
    _add_predict_options(commands.add_parser("predict", help=purpose, description=purpose))
    options = parser.parse_args(argv)
    if options.command == "predict":
        return options
    for name in ("covariates", "z", "categorical", "by"):
        setattr(options, name, list(dict.fromkeys(getattr(options, name))))
    if problem := _conflict(options):
        fit.error(problem)
    return options


def name_key(name: str) -> str:
    """Spell a column's name so that letter case and padding do not matter."""
    return " ".join(name.split()).casefold()


def _add_options(fit: argparse.ArgumentParser) -> None:
    column: dict[str, Any] = {"metavar": "COLUMN"}
    columns: dict[str, Any] = {"metavar": "A,B", "type": _names, "action": "extend", "default": []}
    add = fit.add_argument_group("data").add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=FORMATS)
    add("--outcome", required=True, help="a number, or 0/1", **column)
    add("--treatment", required=True, help="each row's arm", **column)
    add("--treated", metavar="LABEL", help="the treated arm, unless arms are 0/1, -1/1 or booleans")
    add("--control", metavar="LABEL", help="the control arm, if there are three or more")
    add("--source", help="each row's source (default: one source a file)", **column)
    add("--covariates", required=True, help="columns measured before treatment", **columns)
    add("--z", help="covariates to adjust for, but not to predict effects from", **columns)
    add("--categorical", help="covariates that are categories, not numbers or dates", **columns)
    add("--groups", help="cluster ids, such as households", **column)
    add("--propensity", metavar="P|COLUMN", type=_propensity, help="the known P(treated)")

    analysis = fit.add_argument_group("analysis")
    add = analysis.add_mutually_exclusive_group().add_argument
    add("--target", metavar="SOURCE", help="the source of interest (default: all rows together)")
    add("--target-file", type=Path, metavar="FILE", help="covariates of the population of interest")
    add = analysis.add_argument
    fusions = ["auto", "homogeneous", "heterogeneous", "target_only"]
    add("--fusion", choices=fusions, default="auto", help="how sources share (default: auto)")
    add("--among", choices=["treated", "control"], help="average over the rows of this arm only")
    add("--trim", action="store_true", help="average only over rows where the arms overlap")
    add("--level", type=_fraction, default=0.95, help="confidence level (default: 0.95)")
    add("--seed", type=_seed, default=0, help="random seed (default: 0)")
    add("--jobs", type=int, default=-1, help="cores to use (default: all)")

    add = fit.add_argument_group("output").add_argument
    add("--out", required=True, type=Path, metavar="FOLDER", help="where to write")
    add("--overwrite", action="store_true", help="replace earlier output in that folder")
    add("--predict", type=Path, metavar="FILE", help="rows to predict for, into predictions.csv")
    add("--id", help="a column to copy into the per-row files", **column)
    add("--by", help="covariates to show effects by (default: the first 8)", **columns)

    add = _add_reading_options(fit)
    add("--source-na", choices=["missing", "label"], help="what a source spelt NA means")


def _add_predict_options(predict: argparse.ArgumentParser) -> None:
    add = predict.add_argument
    add("model", type=Path, metavar="MODEL", help="a model.wmdl from wmdl fit, or from Python")
    add("file", type=Path, metavar="FILE", help=f"the new rows: {FORMATS}")
    add("--out", required=True, type=Path, metavar="FILE", help="the CSV file to write")
    add("--overwrite", action="store_true", help="replace that file")
    add("--id", metavar="COLUMN", help="a column to copy into it")
    add = predict.add_mutually_exclusive_group().add_argument
    add("--target", metavar="SOURCE", help="the source of interest (default: the fit's target)")
    add("--source", metavar="COLUMN", help="each row's source, for the effect in that source")
    _add_reading_options(predict)


def _add_reading_options(command: argparse.ArgumentParser) -> Callable[..., Any]:
    add = command.add_argument_group("reading").add_argument
    add("--sheet", "--table", help="the Excel sheet or R table, if several have the columns")
    add("--separator", type=_separator, help="of CSV files (default: , ; tab or |, as found)")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    return add


def _conflict(options: argparse.Namespace) -> str | None:
    if not options.covariates:
        return "--covariates names no column"
    roles: dict[str, str] = {}
    named = [(role, getattr(options, role)) for role in ("outcome", "treatment", "source")]
    named += [("covariates", name) for name in options.covariates if name not in options.z]
    named += [("z", name) for name in options.z]
    for role, name in named:
        if name is not None and name_key(name) in roles:
            return f"column {name!r} is named in both --{roles[name_key(name)]} and --{role}"
        roles[name_key(name or "")] = role
    for role in ("categorical", "by"):
        for name in getattr(options, role):
            if name not in options.covariates + options.z:
                return f"--{role} names {name!r}, which is not in --covariates"
    if len({path.resolve() for path in options.files}) < len(options.files):
        return "a file is given twice"
    if options.among and options.target_file:
        return "--among needs the population's treatments, and --target-file has none"
    if options.jobs == 0:
        return "--jobs cannot be 0"
    return None


def _names(text: str) -> list[str]:
    fields = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name.strip() for name in fields if name.strip()]


def _separator(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one separating character, or tab")
    return text


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding, such as cp1252") from None
    return text


def _fraction(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number strictly between 0 and 1")


def _propensity(text: str) -> float | str:
    return _fraction(text) if text.strip("+-.,/%0123456789") == "" else text


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2**32 - 1")
    return int(text)
