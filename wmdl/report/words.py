"""How a report names the outcome, the arms and the options, and how it writes numbers."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wmdl.data.labels import label_text
from wmdl.exceptions import Argument
from wmdl.inference.results import show_numbers
from wmdl.report.blocks import Paragraph
from wmdl.report.findings import Findings

# The columns of a table that are in the outcome's units.
AMOUNTS = (
    *("estimate", "std_error", "ci_lower", "ci_upper", "band_lower", "band_upper", "predicted"),
    *("importance", "importance_alone", "toc", "toc_lower", "toc_upper"),
)


@dataclass(frozen=True)
class Words:
    """The findings, in the terms of whoever asked for them."""

    findings: Findings
    spell: Callable[[Argument], str]

    def option(self, name: str, value: Any = None) -> str:
        return self.spell(Argument(name, value))

    def setting(self, name: str) -> Any:
        """An option of the command; None in Python."""
        return self.findings.run and self.findings.run.settings[name]

    @property
    def arms(self) -> tuple[str, str]:
        """The treated and the control arm."""
        names = self.findings.names
        return f"{names.treatment} = {names.treated}", f"{names.treatment} = {names.control}"

    @property
    def outcome(self) -> str:
        return self.findings.names.outcome

    @property
    def measure(self) -> str:
        """What is compared between the arms."""
        outcome, event = self.findings.outcome, self.findings.names.event
        until = f"until {self.outcome} = {label_text(outcome.horizon)}"
        return {
            "mean": f"the mean of {self.outcome}",
            "probability": f"the chance that {self.outcome} is 1",
            "survival": f"the chance of staying free of {event} {until}",
            "restricted_mean": f"the mean time free of {event} {until}",
        }[outcome.kind]

    @property
    def factor(self) -> int:
        """Chances are written in per cent."""
        return 100 if self.findings.outcome.is_chance else 1

    @property
    def unit(self) -> str:
        """What follows a difference."""
        return " percentage points" * self.findings.outcome.is_chance

    @property
    def interval_name(self) -> str:
        return f"{100 * self.findings.level:g}% interval"

    def title(self, scale: str = "difference") -> str:
        """The name of an effect, for an axis or a column."""
        if scale != "difference":
            return scale.replace("_", " ").capitalize()
        return f"Effect ({self.unit.strip()})" if self.unit else "Effect"

    def numbers(
        self, values: Iterable[float], error: float, scale: str = "difference"
    ) -> list[str]:
        """Values in the outcome's units, or ratios, to the digits that their error supports."""
        factor = self.factor if scale == "difference" else 1
        values = [factor * value for value in values]
        if 0 < error < math.inf:
            texts = show_numbers(values, factor * error)
        else:
            texts = [f"{value:.4g}" for value in values]
        return ["-" if math.isnan(v) else text for v, text in zip(values, texts, strict=True)]

    def amount(self, value: float, error: float) -> str:
        return self.numbers([value], error)[0] + self.unit

    def cells(
        self, result: Any, scale: str = "difference", sign: str = "", error: float | None = None
    ) -> tuple[str, str]:
        """A result's estimate and its interval, with `sign` after each number."""
        if math.isnan(result.estimate):
            return "-", "-"
        values = result.estimate, result.ci_lower, result.ci_upper
        estimate, lower, upper = self.numbers(values, error or result.std_error, scale)
        return f"{estimate}{sign}", f"{lower}{sign} to {upper}{sign}"

    def estimate(self, result: Any, scale: str = "difference") -> str:
        """The same, within a sentence."""
        estimate, interval = self.cells(result, scale)
        return f"{estimate}{self.unit * (scale == 'difference')} ({self.interval_name} {interval})"

    def table(self, results: pd.DataFrame, scale: str = "difference") -> pd.DataFrame:
        """The same for each row of a table, all to the same digits."""
        error = results["std_error"].min()
        cells = [self.cells(row, scale, error=error) for row in results.itertuples()]
        return pd.DataFrame(cells, results.index, [self.title(scale), self.interval_name])

    def scaled(self, table: pd.DataFrame, scale: str = "difference") -> pd.DataFrame:
        """A table to plot, in the units in which the report is written."""
        factor = self.factor if scale == "difference" else 1
        return table.assign(**{name: factor * table[name] for name in AMOUNTS if name in table})

    def refusal(self, lead: str, question: str) -> Paragraph:
        """Why a question has no answer. The answer's own reason is not given again."""
        reasons = self.findings.not_estimable
        same = reasons[question] in reasons.get("average_effect", "")
        return Paragraph(f"{lead} {'The reason is given above.' if same else reasons[question]}")


def joined(names: list[str]) -> str:
    """Names as in a sentence: a, b and c."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def formatted(values: pd.Series, style: str) -> list[str]:
    return ["-" if pd.isna(value) else format(value, style) for value in values]
