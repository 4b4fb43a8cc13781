"""Table 1 in the paper's layout, as CSV, Markdown and LaTeX."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.scripts import style

DECIMALS = 3  # as in the paper
MIN_REPLICATES_FOR_SD = 5  # With fewer, an SD is easily off by half.
ORDER = ["WMDL", "MDL", "WDL", "DL", "CF", "XL", "TL", "SL", "CF-s", "XL-s", "TL-s", "SL-s"]


def in_paper_order(summary: pd.DataFrame) -> pd.DataFrame:
    """Sort cells and methods as the paper does; other methods come last."""
    methods = list(dict.fromkeys([*ORDER, *summary["method"]]))
    keyed = summary.assign(rank=summary["method"].map(methods.index))
    ordered = keyed.sort_values([*CELL_COLUMNS, "rank"], ascending=[False, True, True, True])
    return ordered.drop(columns="rank").reset_index(drop=True)


def by_column(summary: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Lay values out with one row a method and one column a cell."""
    table = _pivot(summary, values)
    table.columns = [f"{fusion} {scenario} {n}" for fusion, scenario, n in table.columns]
    return table.reset_index()


def _pivot(summary: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    table = summary.assign(value=values).pivot(index="method", columns=CELL_COLUMNS, values="value")
    cells = pd.MultiIndex.from_frame(summary[CELL_COLUMNS].drop_duplicates())
    methods = [name for name in dict.fromkeys([*ORDER, *summary["method"]]) if name in table.index]
    return table.reindex(index=methods, columns=cells)


def draw(summary: pd.DataFrame, folder: Path) -> str:
    """Write table1.csv, table1.md and table1.tex."""
    within = summary["mse_sd_within"].notna().all()
    spread = "its SD within a draw of the parameters" if within else "its SD"
    sds = summary["mse_sd_within" if within else "mse_sd"]
    sds = sds.where(summary["replicates"] >= MIN_REPLICATES_FOR_SD)
    if sds.isna().all():
        spread = f"no SD, which takes {MIN_REPLICATES_FOR_SD} replicates"
    # A method's entries share their decimals, which give its least mean two digits or more.
    least = (
        summary["mse_mean"]
        .where(summary["mse_mean"] > 0)
        .groupby(summary["method"])
        .transform("min")
    )
    decimals = (1 - np.floor(np.log10(least.fillna(1)))).clip(DECIMALS).astype(int)
    mean, sd = _fixed(summary["mse_mean"], decimals), _fixed(sds, decimals)

    stacked = [by_column(summary, v).assign(statistic=s) for s, v in (("mean", mean), ("sd", sd))]
    table = pd.concat(stacked).sort_index(kind="stable").set_index(["method", "statistic"])
    table.to_csv(folder / "table1.csv")
    brackets = _bracketed(sd, summary["failed"])
    markdown = f"Mean MSE of δ, and {spread}.\n\n" + style.markdown_table(
        by_column(summary, mean + " " + brackets)
    )
    (folder / "table1.md").write_text(markdown + "\n", "utf-8")
    latex = _latex(summary, sds, decimals - DECIMALS)
    (folder / "table1.tex").write_text(
        f"% Mean MSE, and {spread}. Needs booktabs.\n{latex}", "utf-8"
    )
    return f"## Table 1\n\n{markdown}\n\nAlso as [CSV](table1.csv) and [LaTeX](table1.tex)."


def _fixed(values: pd.Series, decimals: pd.Series | int = DECIMALS) -> pd.Series:
    """Each value as text with its number of decimals; a missing one is empty."""
    return values.combine(decimals, lambda v, places: "" if pd.isna(v) else f"{v:.{places}f}")


def _bracketed(sd: pd.Series, failed: pd.Series) -> pd.Series:
    notes = failed.map(lambda count: f" [{count} failed]" if count else "")
    return sd.map(lambda text: f"({text})" if text else "") + notes


def _latex(summary: pd.DataFrame, sd: pd.Series, extra_decimals: pd.Series) -> str:
    """A method with small errors gets a power of 1000, so that all entries have one width."""

    def row(*entries: str) -> str:
        return " & ".join(entries) + r" \\"

    power = 3 * np.ceil(extra_decimals / 3).astype(int)
    mean = _pivot(summary, _fixed(summary["mse_mean"] * 10.0**power))
    brackets = _pivot(summary, _bracketed(_fixed(sd * 10.0**power), summary["failed"]))
    powers = dict(zip(summary["method"], power, strict=True))
    lines = [
        r"{\setlength{\tabcolsep}{3pt}%",
        rf"\begin{{tabular}}{{@{{}}l{'c' * mean.shape[1]}@{{}}}}",
        r"\toprule",
    ]
    for level in range(3):
        heads, rules, last = [], "", 1
        for key, cells in groupby(cell[: level + 1] for cell in mean.columns):
            span = len(list(cells))
            heads.append(rf"\multicolumn{{{span}}}{{c}}{{{_escape(key[-1])}}}")
            rules += rf"\cmidrule(lr){{{last + 1}-{last + span}}}"
            last += span
        lines += [row("", *heads), rules if level < 2 else r"\midrule"]
    for method in mean.index:
        unit = rf"$\times 10^{{-{powers[method]}}}$" if powers[method] else ""
        lines.append(row(_escape(method), *mean.loc[method].fillna("")))
        lines.append(row(unit, *brackets.loc[method].fillna("")))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""])


def _escape(value: object) -> str:
    return re.sub(r"[\\{}$&#^_%~]", lambda match: rf"\symbol{{{ord(match[0])}}}", str(value))
