"""The command's options, and the checks that need no data."""

import argparse
import csv
import math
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
    add("--outcome", required=True, help="a number, 0/1, or with --event a time", **column)
    add("--treatment", required=True, help="each row's arm", **column)
    add("--treated", metavar="LABEL", help="the treated arm, unless arms are 0/1, -1/1 or booleans")
    add("--control", metavar="LABEL", help="the control arm, if there are three or more")
    add("--source", help="each row's source (default: one source a file)", **column)
    add("--covariates", required=True, help="columns measured before treatment", **columns)
    add("--z", help="covariates to adjust for, but not to predict effects from", **columns)
    add("--categorical", help="covariates that are categories, not numbers or dates", **columns)
    add("--groups", help="cluster ids, such as households", **column)
    add("--propensity", metavar="P|COLUMN", type=_propensity, help="the known P(treated)")
    add("--weights", help="survey weights", **column)

    add = fit.add_argument_group("times to an event").add_argument
    add("--event", help="1 if the event happened at the time in --outcome, 0 if censored", **column)
    add("--horizon", type=_horizon, metavar="TIME", help="when to compare the arms")
    measures = ["survival", "restricted_mean"]
    add("--measure", choices=measures, help="what to compare then (default: survival)")

    analysis = fit.add_argument_group("analysis")
    add = analysis.add_mutually_exclusive_group().add_argument
    add("--target", metavar="SOURCE", help="the source of interest (default: all rows together)")
    add("--target-file", type=Path, metavar="FILE", help="covariates of the population of interest")
    add = analysis.add_argument
    fusions = ["auto", "homogeneous", "heterogeneous", "target_only"]
    add("--fusion", choices=fusions, default="auto", help="how sources share (default: auto)")
    add("--controls-from", metavar="SOURCE", help="a source whose controls join the target's")
    scales = ["difference", "ratio", "odds_ratio"]
    add("--scale", choices=scales, default="difference", help="to lead with (default: difference)")
    add("--per", choices=["row", "cluster"], default="row", help="what counts once (default: row)")
    add("--among", choices=["treated", "control"], help="average over the rows of this arm only")
    add("--trim", action="store_true", help="average only over rows where the arms overlap")
    add("--level", type=_fraction, default=0.95, help="confidence level (default: 0.95)")
    add("--seed", type=_seed, default=0, help="random seed (default: 0)")
    add("--jobs", type=int, default=-1, help="cores to use (default: all)")

    add = fit.add_argument_group("whom to treat").add_argument
    add("--better", choices=["higher", "lower"], help="which outcomes are good (default: higher)")
    add(
        "--cost",
        type=_number,
        default=0.0,
        help="the least benefit worth treating for (default: 0)",
    )
    add("--budget", type=_share, metavar="SHARE", help="the largest share that may be treated")
    add("--depth", type=int, choices=[1, 2], help="make the rule a tree of so many questions")

    add = fit.add_argument_group("output").add_argument
    add("--out", required=True, type=Path, metavar="FOLDER", help="where to write")
    add("--overwrite", action="store_true", help="replace earlier output in that folder")
    add("--predict", type=Path, metavar="FILE", help="rows to predict for, into predictions.csv")
    add("--id", help="a column to copy into the per-row files", **column)
    add("--by", help="covariates to show effects by (default: those that change it)", **columns)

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
    single = ("outcome", "treatment", "source", "event", "weights")
    named = [(role, getattr(options, role)) for role in single]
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
    return next((problem for problem, found in _mismatches(options).items() if found), None)


def _mismatches(options: argparse.Namespace) -> dict[str, Any]:
    """Each way in which options can fail to go together, and whether these do."""
    timed, per_cluster = options.event is not None, options.per == "cluster"
    return {
        "--among needs the population's treatments, and --target-file has none": (
            options.among and options.target_file
        ),
        "--jobs cannot be 0": options.jobs == 0,
        "--event needs --horizon, the time at which the arms are compared": (
            timed and not options.horizon
        ),
        "--horizon and --measure need --event, which is 1 for the event and 0 if censored": (
            not timed and (options.horizon or options.measure)
        ),
        "--scale odds_ratio needs a chance, and --measure restricted_mean is a time": (
            options.scale == "odds_ratio" and options.measure == "restricted_mean"
        ),
        "--controls-from needs --target, the source that takes the controls": (
            options.controls_from is not None and options.target is None
        ),
        "--per cluster needs --groups": per_cluster and options.groups is None,
        "--per cluster cannot be used with --weights or --target-file": (
            per_cluster and (options.weights or options.target_file)
        ),
    }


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


def _number(text: str, low: float = -math.inf, high: float = math.inf, kind: str = "") -> float:
    """A number strictly between the limits."""
    try:
        if low < float(text) < high:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number {kind}".strip())


def _fraction(text: str) -> float:
    return _number(text, 0, 1, "strictly between 0 and 1")


def _share(text: str) -> float:
    return _number(
        text, 0, math.nextafter(1, 2), "above 0 and at most 1, such as 0.2 for 20 in 100"
    )


def _horizon(text: str) -> float:
    time = _number(text, 0, kind="above 0")
    return int(time) if time.is_integer() else time


def _propensity(text: str) -> float | str:
    return _fraction(text) if text.strip("+-.,/%0123456789") == "" else text


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2**32 - 1")
    return int(text)
