"""Ask the fitted model everything that the summary and the report show."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

import pandas as pd

from wmdl import WMDL
from wmdl.cli import in_command_terms
from wmdl.cli.gather import Sample
from wmdl.data.columns import is_categorical
from wmdl.inference import (
    Calibration,
    Effect,
    HomogeneityTest,
    NotEstimableError,
    OverlapWarning,
    Targeting,
)

T = TypeVar("T")
COVARIATES_SHOWN = 8
FEWEST_VALUES_FOR_A_CURVE = 8


@dataclass(frozen=True)
class Findings:
    """The content of summary.json. A result that is None has its reason in `not_estimable`."""

    version: str
    settings: dict[str, Any]
    treated: str
    control: str
    covariates: list[str]
    source_covariates: list[str]
    not_recorded: dict[str, list[str]]
    rows_read: int
    rows_used: int
    left_out: pd.DataFrame
    average_effect: Effect | None
    source_effects: pd.DataFrame
    homogeneity: HomogeneityTest
    diagnostics: pd.DataFrame
    group_effects: dict[str, pd.DataFrame]
    effect_curves: dict[str, pd.DataFrame]
    calibration: Calibration | None
    targeting: Targeting | None
    not_estimable: dict[str, str]
    warnings: list[str]


def collect_findings(
    model: WMDL, sample: Sample, options: Namespace, fit_warnings: list[str]
) -> Findings:
    reasons: dict[str, str] = {}

    def attempt(name: str, method: Callable[..., T], *args: Any, **kwargs: Any) -> T | None:
        try:
            return method(*args, level=options.level, **kwargs)
        except NotEstimableError as error:
            reasons[name] = in_command_terms(str(error))
            return None

    groups: dict[str, pd.DataFrame] = {}
    curves: dict[str, pd.DataFrame] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OverlapWarning)  # each result carries its own note
        average = attempt("average_effect", model.average_effect, trim=options.trim)
        for name in options.by or list(sample.X)[:COVARIATES_SHOWN]:
            column = sample.X[name]
            smooth = not is_categorical(column) and column.nunique() >= FEWEST_VALUES_FOR_A_CURVE
            method, tables = (
                (model.effect_curve, curves) if smooth else (model.group_effects, groups)
            )
            table = attempt(f"effect by {name}", method, name, trim=options.trim)
            if table is not None:
                tables[name] = table.rename_axis("value" if smooth else "group")
        return Findings(
            version=version("wmdl"),
            settings=vars(options),
            treated=sample.treated,
            control=sample.control,
            covariates=list(sample.X),
            source_covariates=list(sample.Z),
            not_recorded=sample.not_recorded,
            rows_read=sample.rows_read,
            rows_used=len(sample.X),
            left_out=sample.left_out,
            average_effect=average,
            source_effects=model.source_effects(level=options.level),
            homogeneity=model.test_homogeneity(),
            diagnostics=model.diagnostics(),
            group_effects=groups,
            effect_curves=curves,
            calibration=attempt("calibration", model.calibration),
            targeting=attempt("targeting", model.targeting_curve),
            not_estimable=reasons,
            warnings=list(dict.fromkeys(map(in_command_terms, fit_warnings))),
        )
