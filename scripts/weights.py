"""What each term of the weight buys, under unequal noise, overlap and covariate shift."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scenarios.theory import Unequal
from wmdl_study.scripts import comparisons, style

TITLE = "What does each term of the weight buy?"
LOOKS = {
    "no-weight": ("no weight", style.GREY, "o"),
    "transfer": ("transfer term", style.ORANGE, "^"),
    "information": ("information term", style.GREEN, "v"),
    "both": ("both", style.BLUE, "s"),
    "true-weights": ("true weights (oracle)", style.BLACK, "x"),
}
DIFFERENCES = {"noise_ratio": "noise", "steepness": "overlap", "shift": "shift"}


def with_setting(table: pd.DataFrame) -> pd.DataFrame:
    """Add a name for what differs between the sources of each row's cell."""
    differs = table[list(DIFFERENCES)] != [getattr(Unequal, name) for name in DIFFERENCES]
    names = np.array(list(DIFFERENCES.values()))
    settings = [", ".join(names[row]) or "nothing" for row in differs.to_numpy()]
    return table.assign(setting=pd.Series(settings, table.index, dtype=str))


def draw(results: Results) -> str:
    """The MSE of each weighting in each setting, with a right and a too simple effect model."""
    summary = with_setting(results.summary.dropna(subset="mse_mean"))
    settings = sorted(set(summary["setting"]), key=lambda s: (s != "nothing", s.count(","), s))
    offsets = dict(zip(LOOKS, np.linspace(-0.28, 0.28, len(LOOKS)), strict=True))
    summary["position"] = summary["setting"].map(settings.index) + summary["method"].map(offsets)
    figure, axes = style.panels(1, 2, height=3.6, sharey=True)
    for panel, curved in zip(axes, (False, True), strict=True):
        rows = summary[(summary["curvature"] != 0) == curved]
        comparisons.draw_curves(panel, rows, "position", LOOKS)
        panel.set_xticks(range(len(settings)), [s.replace(", ", ",\n") for s in settings])
        title = "effect model too simple" if curved else "effect model right"
        panel.set(title=title, xlabel="what differs between the sources")
    style.log_scale(axes[0])
    axes[0].set_ylabel("MSE of δ")
    comparisons.add_legend(figure, 5)

    information, transfer, both = (
        with_setting(comparisons.contrast(results, method, "no-weight"))
        for method in ("information", "transfer", "both")
    )
    shifted = transfer[transfer["setting"] == "shift"]
    unequal = information[information["setting"].isin(["noise", "overlap"])]
    right, simple = shifted[shifted["curvature"] == 0], shifted[shifted["curvature"] != 0]
    opening = {
        "Where sources differ in noise or overlap, favouring precise rows (the information term) "
        "multiplies the error by {}.": unequal,
        "Where their covariates differ, favouring rows like the target's (the transfer term) "
        "multiplies a too simple model's error by {}.": simple,
        "The transfer term multiplies a right model's error by {}.": right,
    }
    found = {
        "With the information term against none, under unequal noise or overlap": unequal,
        "With the transfer term against none, under shift and a right effect model": right,
        "With the transfer term against none, under shift and a too simple model": simple,
        "With both terms against none, where nothing differs": both[both["setting"] == "nothing"],
        "With estimated weights against the true ones": comparisons.contrast(
            results, "both", "true-weights"
        ),
    }
    caption = "Algorithm 1 with linear working models and five weightings"
    finding, details = comparisons.sentences(opening), comparisons.findings(found)
    return comparisons.page(finding, figure, results, "weights", caption, details)
