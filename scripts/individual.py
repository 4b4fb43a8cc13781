"""The interval for each person's effect: how often it covers, and how wide it is."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scenarios.random_traits import Traits
from wmdl_study.scripts import style, wording

TITLE = "Does the interval for each person's effect cover, and how wide is it?"
OURS, FOREST = "WMDL-interval", "forest-interval"
TRAITS = ("n", "family", "effect", "link")


def draw(results: Results) -> str:
    """The share of people covered and the ratio of the widths, over all problems and by trait."""
    rows = results.replicates
    done = rows[rows["status"] == "ok"]
    if not {OURS, FOREST} <= set(done["method"]):
        return f"This exhibit needs both {OURS} and {FOREST}."
    wide = done.pivot_table(["covered_delta", "width_delta"], ["stream", "problem", "n"], "method")
    covered, width = wide["covered_delta"], wide["width_delta"]
    problems = covered.assign(log_ratio=np.log(width[OURS] / width[FOREST]))
    traits = [Traits.draw(*map(int, key)) for key in wide.index]
    kinds = [["all"] * len(traits), *([f"{t}: {getattr(p, t)}" for p in traits] for t in TRAITS)]
    table = pd.concat([_summary(problems, kind) for kind in kinds]).rename_axis("kind")
    whole, ratio = table.loc["all"], problems["log_ratio"]
    finding = (
        f"On {wording.counted(len(problems), 'random problem')}, the 95% interval holds the true "
        f"effect of {whole['WMDL covers']:.1%} of people on average, and of "
        f"{whole['WMDL, worst problem']:.1%} in the worst problem. A causal forest's holds that of "
        f"{whole['forest covers']:.1%}. Ours is {wording.number(whole['width ratio'])} times as "
        f"wide, and is the narrower on {(ratio < 0).sum()} of {ratio.count()}."
    )
    note = (
        "Coverage is the share of a problem's test rows whose true effect lies in the interval, "
        "averaged over problems. The width ratio is WMDL's mean width over that of EconML's "
        "CausalForestDML at its defaults, as a geometric mean."
    )
    return wording.paragraphs(finding, note, style.markdown_table(table.reset_index()))


def _summary(problems: pd.DataFrame, kind: list[str]) -> pd.DataFrame:
    groups = problems.groupby(np.array(kind), sort=False)
    return pd.DataFrame(
        {
            "problems": groups.size(),
            "WMDL covers": groups[OURS].mean(),
            "WMDL, worst problem": groups[OURS].min(),
            "forest covers": groups[FOREST].mean(),
            "width ratio": np.exp(groups["log_ratio"].mean()),
        }
    )
