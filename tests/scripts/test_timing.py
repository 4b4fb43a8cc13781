"""The timing benchmark and its page."""

import numpy as np
import pandas as pd

from wmdl_study.experiments import interfaces, timing
from wmdl_study.scripts.timing import page, steepest_growth


def test_the_page_gives_ratios_of_the_right_runs():
    timings = pd.DataFrame(
        {"case": case, **vars(size), "method": method, "threads": threads, "difference": 0.0}
        | {"seconds": size.rows * size.sources**2 * (1 if method == "WMDL+" else 4) / threads}
        | {"peak_mb": size.rows / 500, "mse": 1.0}
        for case, (size, runs) in timing.plan(100_000).items()
        for method, threads in runs
    )
    text = page(timings.assign(**timing.machine()))
    assert "| 3,000 | BCF | 0.25 | 1 | 1 |" in text
    assert "Ten times the sources take 100 times as long, and 1 times the peak memory" in text
    assert "two threads (`n_jobs=2`) take 0.50 of the time of one" in text
    assert "peaks at 2 GB" in text


def test_a_timed_fit_is_scored_on_delta():
    timings = timing.run({"one": (timing.Size(3000, covariates=5), [("WMDL+", 1)])})
    assert 0 < timings.loc[0, "mse"] < 0.1  # predicting zero scores 1.1
    assert 50 < timings.loc[0, "peak_mb"] < 5000


def test_the_steepest_growth_ignores_calls_too_short_to_time():
    seconds = {"fit": [1, 2, 18], "predict": [1, 1, 12], "save": [0.01, 0.01, 0.9]}
    measured = pd.DataFrame(
        {"grows": "rows", "size": size, "call": call, "value": value}
        for call, values in seconds.items()
        for size, value in zip([30, 1000, 10_000], values, strict=True)
    )
    assert steepest_growth(measured) == ["From 1,000 to 10,000 rows: 12 times (predict)."]


def test_every_timed_call_answers_on_the_benchmark_data():
    times = interfaces.measure_library(interfaces.Shape(rows=900, columns=2, sources=3))
    assert [call for call, value in times.items() if np.isnan(value)] == []
