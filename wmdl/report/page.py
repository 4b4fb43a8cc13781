"""The report as one self-contained HTML page."""

import base64
import html
import io
import re
import warnings
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from wmdl import plots
from wmdl.report.blocks import Block, Chart, Section
from wmdl.report.characters import printable

if TYPE_CHECKING:
    from wmdl.estimator import WMDL

# Text stays text, so that the browser's fonts draw any script; the salt makes the ids repeatable.
_SVG: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "wmdl"}


def render_page(title: str, sections: list[Section], model: WMDL) -> str:
    """The page, with its charts inside it. A chart with no subject is of the model."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["escaped"] = _escaped
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        page = templates.get_template("page.html.jinja")
        return page.render(title=title, sections=sections, runs=_runs, draw=partial(_draw, model))


def _escaped(text: str) -> str:
    """Escape a text, and keep a browser from breaking its lines at an option's hyphens."""
    return re.sub(r"(?<!\S)--[a-z-]+", r"<code>\g<0></code>", html.escape(text))


def _runs(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbouring blocks of one kind, so that charts can stand side by side."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def _draw(model: WMDL, chart: Chart) -> str:
    """Return a chart as a data URI. Inside an img element, nothing in an SVG can run."""
    height = plots.height_of(chart.rows) if chart.rows else 3.2
    figure = Figure(figsize=(8.5 if chart.wide else 5.2, height), layout="constrained")
    subject = model if chart.subject is None else chart.subject
    getattr(plots, chart.plot)(subject, ax=figure.subplots(), **chart.options).set(**chart.labels)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return (
        "data:image/svg+xml;base64," + base64.b64encode(printable(svg.getvalue()).encode()).decode()
    )
