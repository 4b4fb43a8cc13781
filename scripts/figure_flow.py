"""Algorithm 1 as a flow diagram, after Figure 1 of the paper's supplement."""

from pathlib import Path

from matplotlib.patches import Rectangle

from wmdl_study.scripts import style

# Each box has its centre, as a share of the width and a height, and its text.
BOXES = {
    "data": (0.46, 4, "$K$ sources\n$X$, $Z_s$, $A = \\pm 1$, $Y$"),
    "target": (0.9, 4, "The target's\ncovariates"),
    "m": (0.26, 3, "Main effect\n$m_s(X, Z_s)$"),
    "p": (0.46, 3, "Propensity\n$p_{A|s}(X, Z_s)$"),
    "I": (0.68, 3, "Information term\n$I_s(X)$"),
    "R": (0.9, 3, "Transfer term\n$R_s(X)$"),
    "pseudo": (0.26, 2, "Pseudo-outcome\n$A\\,(Y - m_s)$"),
    "weight": (0.68, 2, "Weight\n$R_s\\, I_s\\, /\\, p_{A|s}$"),
    "fit": (
        0.46,
        1,
        "Weighted least squares on $X$ if the sources share one effect,\n"
        "or on $(X, S)$, predicting at the target, if they do not",
    ),
    "result": (0.46, 0, "$\\delta(X)$, half the CATE"),
}
ARROWS = {
    "data": ["m", "p", "I", "R"],
    "target": ["R"],
    "m": ["pseudo"],
    "p": ["weight"],
    "I": ["weight"],
    "R": ["weight"],
    "pseudo": ["fit"],
    "weight": ["fit"],
    "fit": ["result"],
}
STEPS = {3: "1. In each\nsource", 2: "2. For each\nrow", 1: "3. On all\nrows"}


def draw(folder: Path) -> str:
    """The steps from top to bottom, each on a grey band."""
    figure, (axes,) = style.panels(height=4.4)
    axes.set(xlim=(0, 1), ylim=(-0.3, 4.35))
    axes.set_axis_off()
    for height, step in STEPS.items():
        axes.add_patch(Rectangle((0, height - 0.36), 1, 0.72, color="#EEEEEE", zorder=0))
        axes.text(0.015, height, step, va="center", fontweight="bold")
    frame = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": style.BLUE}
    boxes = {
        name: axes.text(x, height, text, ha="center", va="center", bbox=frame)
        for name, (x, height, text) in BOXES.items()
    }
    for start, ends in ARROWS.items():
        for end in ends:
            head, tail = (BOXES[name][0] for name in (end, start))
            axes.annotate(
                "",
                (0.5 + 0.8 * (tail - head), 1),  # arrows into one box land side by side
                (0.5, 0),
                xycoords=boxes[end],
                textcoords=boxes[start],
                arrowprops={
                    "arrowstyle": "-|>",
                    "color": style.GREY,
                    "patchA": boxes[start].get_bbox_patch(),
                    "patchB": boxes[end].get_bbox_patch(),
                },
            )
    return f"## Algorithm 1\n\n{style.save(figure, folder, 'algorithm', 'The flow of Algorithm 1')}"
