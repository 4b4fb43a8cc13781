"""Whether external controls fare as the target's own controls do, at equal covariates."""

from dataclasses import replace

import numpy as np

from wmdl.arrays import effective_weight
from wmdl.data.labels import shown
from wmdl.exceptions import Argument, NotEstimableError
from wmdl.inference.fallback import MIN_VARIANCE_KEPT
from wmdl.inference.population import Population
from wmdl.inference.regression import regress
from wmdl.inference.results import Effect, show_p
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request
from wmdl.nuisance.adjustment import Adjustment
from wmdl.parallel import one_blas_thread

ALPHA = 0.05


def check_controls(scores: Scores, level: float) -> Effect:
    """Compare the two kinds of control as if they were the arms of a study."""
    check_request(scores, level)
    data, controls = scores.data, scores.data.controls
    if controls is None:
        template = "There are no external controls to check; name their source with {controls}."
        raise NotEstimableError(template, controls=Argument("controls_from"))
    both = (data.source == data.target) & (data.arm < 0)
    own, rows = both & ~controls.rows, np.flatnonzero(both)
    for name, members in (("controls in the target", own), ("external controls", controls.rows)):
        if len(np.unique(scores.clusters(np.flatnonzero(members & data.known)))) < 2:
            raise NotEstimableError(
                "The check needs two independent {kind}, each with an outcome.",
                kind=name,
            )
    # Both kinds are weighted to the part of the target for which the external controls speak.
    share = np.where(own, controls.own_share, 0.5)
    weight = both * data.survey_weight * controls.weight * (1 - share) / share
    # Each kind counts by its effective rows, or the slopes would fit a few own controls too well.
    weight[rows] = effective_weight(weight[rows], 1 * controls.rows[rows])
    kind = np.where(controls.rows, 1.0, -1.0)
    with one_blas_thread():
        adjustment = Adjustment.fit(replace(data.fenced, arm=kind), weight)
        kind_left = adjustment.residual(kind)
        residual = adjustment.residual(data.y - scores.nuisances.control_mean)
        kept = adjustment.variance_kept(kind_left, data.groups).clip(MIN_VARIANCE_KEPT)

    name = f"the controls of source {shown(controls.label)} less the target's own"
    population = Population(replace(scores, caveat=""), name, rows, np.zeros(len(rows), bool))
    sampling = population.sampling(1 / scores.nuisances.row_weight()[rows])
    sampling = replace(
        sampling, error_scale=kept[rows] ** -0.5, treated=controls.rows[rows], weight=weight[rows]
    )
    fit = regress(kind_left[rows, None] / 2, residual[rows], sampling)
    return replace(population.effect(fit, level), n=len(rows))


def controls_caveat(scores: Scores) -> str:
    """What to tell the reader if the check can be made and fails."""
    try:
        check = check_controls(scores, 1 - ALPHA)
    except NotEstimableError:
        return ""
    if not check.p_value < ALPHA:
        return ""
    return (
        f"The external controls' outcomes differ from those of the target's own controls by "
        f"{check.interval()}, {show_p(check.p_value)}, so estimates that use them may be biased."
    )
