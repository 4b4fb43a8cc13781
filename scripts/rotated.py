"""Whether the default's lead on the paper's design needs steps that follow the columns."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import overview, ranking, wording

TITLE = "Does the lead on the paper's design survive a rotation of the covariates?"
DESIGNS = {"I": "On the paper's design", "rotated": "With the covariates rotated"}


def draw(results: Results) -> str:
    """The default against the best other method in each design, then the overview."""
    ours = ranking.against_best(results).query("method == @ranking.OURS")
    finding = " ".join(
        f"{DESIGNS[scenario]}, the default estimator's error is {wording.span(rows['mse_mean'])}, "
        f"or {wording.span(rows['ratio'])} times that of the best other method."
        for scenario, rows in ours.groupby("scenario")
        if scenario in DESIGNS
    )
    return wording.paragraphs(finding, overview.draw(results))
