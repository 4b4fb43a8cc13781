"""The findings of the command as one self-contained HTML page."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from wmdl import plots
from wmdl.inference.results import show_p
from wmdl.report.characters import printable
from wmdl.report.findings import Findings

if TYPE_CHECKING:
    from wmdl.estimator import WMDL

# Text stays text, so that the browser's fonts draw any script; the salt makes the ids repeatable.
_SVG: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "wmdl"}


def render_page(findings: Findings, model: "WMDL") -> str:
    """The page, with its figures inside it. The model is for the plots of overlap and weights."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=_number, p_value=show_p, count="{:,}".format)
    templates.tests["known"] = pd.notna
    names = vars(findings) | vars(findings.run)
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        page = templates.get_template("page.html.jinja")
        return page.render(names, findings=findings, model=model, plots=plots, draw=_draw)


def _draw(plot: Callable[..., Any], *args: Any, size: tuple[float, float], **kwargs: Any) -> str:
    """Return a plot as a data URI. Inside an img element, nothing in an SVG can run."""
    figure = Figure(figsize=size, layout="constrained")
    plot(*args, ax=figure.subplots(), **kwargs)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return (
        "data:image/svg+xml;base64," + base64.b64encode(printable(svg.getvalue()).encode()).decode()
    )


def _number(value: float, style: str = "") -> str:
    if not math.isfinite(value):
        return "-"
    return format(value, style or (",.0f" if 100 <= abs(value) < 1e12 else "#.3g")).rstrip(".")
