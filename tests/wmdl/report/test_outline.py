import html
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from wmdl import WMDL, plots
from wmdl.report.blocks import Chart, Paragraph
from wmdl.report.collect import collect_findings
from wmdl.report.findings import Request
from wmdl.report.outline import SECTIONS, outline
from wmdl.report.page import render_page
from wmdl.report.text import summarise

HOSPITAL = "University Teaching Hospital of the Northern Region, ward {}"


def covariates(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 10)), columns=[f"v{j}" for j in range(10)])


@pytest.fixture(scope="module")
def varying():
    """Only the last of ten covariates changes the effect. Source C is the noisiest."""
    rng, n = np.random.default_rng(0), 1800
    X, arm, site = covariates(rng, n), rng.integers(2, size=n), rng.choice(list("ABC"), n)
    y = pd.Series(arm * (1 + X.v9) + rng.normal(size=n) * (1 + 2 * (site == "C")), name="score")
    drug = pd.Series(np.where(arm, "new", "old"), name="drug")
    model = WMDL("A", fusion="homogeneous", treated="new", random_state=0)
    return model.fit(X, y, treatment=drug, source=site)


@pytest.fixture(scope="module")
def noise():
    """Thirty-six sources, and an outcome of 0 or 1 that nothing changes."""
    rng, n = np.random.default_rng(1), 3600
    site = [HOSPITAL.format(s) for s in rng.integers(36, size=n)]
    y, arm = 1 * (rng.random(n) < 0.3), rng.integers(2, size=n)
    return WMDL(random_state=0).fit(covariates(rng, n), y, treatment=arm, source=site)


def report(model, **request):
    return outline(collect_findings(model, Request(**{"by": []} | request)))


def charts(sections, plot):
    blocks = [block for section in sections for block in section.blocks]
    return [block for block in blocks if isinstance(block, Chart) and block.plot == plot]


def test_it_opens_with_the_answer_in_the_users_names(varying):
    effect, (after, before) = varying.average_effect(), varying.arm_means().estimate
    assert " ".join(varying.summary().split()).startswith(
        f"The answer In source 'A' (n = {effect.n}), drug = new rather than old raises the mean of "
        f"score from {before:.3f} to {after:.3f}: the difference is {effect.estimate:.3f} (95%"
    )
    assert "give better='lower'" in " ".join(varying.summary().split())


def test_the_text_and_the_page_say_the_same_in_the_same_order(varying):
    sections = report(varying)
    assert [section.title for section in sections] == list(SECTIONS)
    page = html.unescape(re.sub("<.*?>", "", render_page("Title", sections, varying)))
    for view in (page, summarise(sections)):
        rest = " ".join(view.split())
        for section in sections:
            said = [
                b.text for b in section.blocks if isinstance(b, Paragraph) and b.kind != "aside"
            ]
            for words in (section.title, *said):
                rest = rest[rest.index(words) :]


def test_covariates_are_drawn_by_importance(varying):
    (curve,) = charts(report(varying), "plot_effect_curve")
    assert curve.subject.index.name == "v9"


def test_the_weights_are_those_of_the_answer(varying):
    (chart,) = charts(report(varying), "plot_shares")
    shares = chart.subject.weight_share
    borrowed = varying.compare_fusion().borrowed_share["pooled"]
    assert shares[["B", "C"]].sum() == pytest.approx(borrowed, abs=0.01)
    assert shares["C"] < shares["B"] / 4
    assert not charts(report(varying.with_effect(fusion="auto")), "plot_shares")


def test_noise_gets_no_claim_and_no_curve(noise):
    sections = report(noise, by=["v0"])
    text = " ".join(summarise(sections).split())
    assert "the data do not show whether" in text
    assert "There is no evidence that the effect differs between people" in text
    assert "The data do not settle whether to treat, or whom." in text
    for plot in ("plot_effect_curve", "plot_calibration", "plot_targeting", "plot_importance"):
        assert not charts(sections, plot)
    assert "may well be chance" in charts(sections, "plot_effects")[0].caption


@pytest.mark.parametrize("scale", ["difference", "odds_ratio"])
def test_the_forest_is_sorted_and_legible_with_sizes_and_the_pooled_row(noise, scale):
    (forest,) = charts(report(noise, scale=scale), "plot_effects")
    assert forest.subject.estimate.is_monotonic_increasing
    factor = 100 if scale == "difference" else 1
    together = noise.average_effect(scale=scale).estimate
    assert forest.options["pooled"].estimate.iloc[0] == pytest.approx(factor * together)

    figure = Figure(figsize=(8.5, plots.height_of(forest.rows)), layout="constrained")
    ax = plots.plot_effects(forest.subject, ax=figure.subplots(), **forest.options)
    figure.draw_without_rendering()
    sizes = [f"n = {n:,}" for n in [*forest.subject.n, 3600]]
    assert [text.get_text() for text in ax.texts][:37] == sizes
    assert len({tick.get_text() for tick in ax.get_yticklabels()}) == forest.rows
    for ticks in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [tick.get_window_extent() for tick in ticks]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))
