import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL
from wmdl.cli import main

# Every key that version 0.2.0 wrote for these covariates with --groups, and its type.
KEYS = Path(__file__).with_name("format1_keys.txt")


def keys_of(value, path=""):
    yield f"{path} {type(value).__name__}"
    if isinstance(value, dict):
        for key, part in value.items():
            yield from keys_of(part, f"{path}/{key}")
    elif isinstance(value, list):
        for part in value:
            yield from keys_of(part, f"{path}[]")


def written(folder, more=""):
    """The effect is constant, so the report draws no covariate."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.normal(50, 10, 600), "sex": rng.choice(["F", "M"], 600)})
    rows["site"], rows["arm"], rows["home"] = (
        list("ABC") * 200,
        rng.integers(2, size=600),
        range(600),
    )
    rows["y"] = 10 + rows.arm + rng.normal(size=600)
    rows.assign(arm=rows.arm.mask(rows.index == 0)).to_csv(folder / "trial.csv", index=False)
    options = f"--outcome y --treatment arm --source site --covariates age,sex --groups home {more}"
    assert main(["fit", str(folder / "trial.csv"), *options.split(), "--out", str(folder)]) == 0
    return rows[1:], json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def test_every_key_of_format_1_is_there_with_its_type(tmp_path):
    found = written(tmp_path)[1]
    assert found["format_version"] == 1
    assert set(KEYS.read_text().splitlines()) <= set(keys_of(found))


def test_they_keep_their_meaning_whatever_scale_the_report_leads_with(tmp_path):
    rows, found = written(tmp_path, "--scale ratio --by age,sex")
    model = WMDL(random_state=0).fit(
        rows[["age", "sex"]], rows.y, treatment=rows.arm, source=rows.site, groups=rows.home
    )
    tables = [
        (found["source_effects"], model.source_effects()),
        (found["group_effects"]["sex"], model.group_effects("sex")),
        (found["effect_curves"]["age"], model.effect_curve("age")),
        (found["on_scale"]["sources"], model.source_effects(scale="ratio")),
    ]
    for records, table in tables:
        assert [row["estimate"] for row in records] == pytest.approx(list(table.estimate))
    assert found["average_effect"]["estimate"] == pytest.approx(model.average_effect().estimate)
    assert [row["weight_share"] for row in found["diagnostics"]] == pytest.approx(
        list(model.diagnostics().weight_share)
    )
