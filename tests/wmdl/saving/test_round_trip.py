import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import wmdl
from wmdl import WMDL, DataError
from wmdl.learners.boosting import fit_boosting
from wmdl.saving.translate import _translate

SITES = ["east", "north", "west"]


def patients(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n),
            "marker": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
            "score": rng.uniform(-2, 2, n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.uniform(0, 900, n), "D"),
            "sex": rng.choice(["F", "M"], n),
            "name": [f"person {seed}x{i}" for i in range(n)],
            "doctor": [f"dr {i % 85}" for i in range(n)],
        }
    )
    X.loc[:1, "sex"] = "intersex"
    X.loc[2, "doctor"] = "dr Lone"
    X.loc[3, "age"] = 99_999.123
    return X


def fit(outcome, n=1500, **parameters):
    X, rng = patients(n, 0), np.random.default_rng(1)
    site, arm = rng.choice(SITES, n), rng.integers(2, size=n)
    age = (X["age"].clip(upper=100) - 60) / 10
    effect = np.sin(1.5 * X["score"] + age) + (age > 0.5) + 2 * (site == "west") * X["score"]
    mean = 0.5 * age + arm * (effect + np.arange(n) % 85 % 2)
    y = {
        "number": mean + rng.normal(0, 0.3, n),
        "binary": rng.random(n) < expit(mean),
        "cost": rng.gamma(2, np.exp(mean / 3)),
    }[outcome]
    model = WMDL(random_state=0, n_repeats=1, **parameters)
    return model.fit(X, y, treatment=arm, source=site), X, np.asarray(y, dtype=float)


@pytest.fixture(
    scope="module",
    params=[
        ("number", {"target": "east"}),
        ("number", {"members": ("kernel", "trees"), "fusion": "heterogeneous"}),
        ("binary", {}),
        ("cost", {"target": "west", "fusion": "homogeneous"}),
    ],
    ids=lambda param: param[0],
)
def saved(request, tmp_path_factory):
    model, X, y = fit(request.param[0], **request.param[1])
    model.save(path := tmp_path_factory.mktemp("saved") / "model.wmdl")
    return model, X, y, path


def test_the_file_predicts_as_the_model_does(saved):
    model, X, _, path = saved
    loaded = wmdl.load(path)
    new = pd.concat([X[:200], patients(200, 5)], ignore_index=True)
    new.loc[::7, ["age", "sex", "doctor", "seen"]] = None
    new.loc[1::9, ["score", "sex", "doctor"]] = 7.5, "f", "dr New"
    assert loaded.feature_names == list(X)
    assert np.std(model.predict(new)) > 0.01
    for source in (None, "north", np.resize(SITES, len(new))):
        expected = model.predict(new, source)
        np.testing.assert_allclose(loaded.predict(new, source), expected, rtol=0, atol=1e-9)
    assert loaded.predict(new[:0]).shape == (0,)
    assert loaded.predict(X[:1]) == pytest.approx(model.predict(X[:1]))  # a level it does not name


def test_the_file_refuses_what_the_model_refuses(saved):
    _, X, _, path = saved
    loaded = wmdl.load(path)
    for new, source, message in [
        (X.assign(sex=np.arange(len(X)) % 2), None, "none of the training levels: 'F', 'M'"),
        (X[:1].assign(sex=1), None, "none of the training levels"),
        (X[:2].assign(sex=["man", "woman"]), None, "none of the training levels"),
        (X.assign(score=1000 * X["score"]), None, "same units"),
        (X.drop(columns="age"), None, "no column 'age'"),
        (X, "nrth", "Did you mean 'north'"),
    ]:
        with pytest.raises(DataError, match=message):
            loaded.predict(new, source)


def parts(value):
    yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from parts(inner)


def holds(numbers, values):
    """Whether any of the numbers is one of the values, to eleven digits."""
    numbers, values = np.ravel(numbers).astype(float), np.sort(values[np.isfinite(values)])
    after = np.searchsorted(values, numbers).clip(1, len(values) - 1)
    return np.isclose(values[[after - 1, after]], numbers, rtol=1e-11, atol=0).any()


def test_the_file_holds_no_training_value(saved):
    model, X, y, path = saved
    text = zipfile.ZipFile(path).read("model.json").decode()
    assert not [word for word in ("person", "intersex", "Lone") if word in text]
    everything = list(parts(json.loads(text)))
    numbers = [part for part in everything if isinstance(part, float)]
    encoded, names = model.data_.X, model.encoder_.output_names
    given = X[["age", "marker", "score"]].to_numpy().ravel()
    given = np.append(given, encoded[:, names.index("seen")])
    assert holds([X["age"][5]], given)
    assert not holds(numbers, given)
    if len(np.unique(y)) > 2:
        assert not holds(numbers, np.append(y, np.log(np.abs(y))))

    # Nor in standard scores, from which a reader could work them out.
    for part in everything:
        if not isinstance(part, dict) or part.get("kind") != "standardised":
            continue
        mean, scale, low, high = (
            np.array(part[k], float) for k in ("mean", "scale", "low", "high")
        )
        assert (np.array([low, high]) % 0.5 == 0).all()
        if (kernel := part["of"])["kind"] == "kernel":
            centres = np.linalg.lstsq(kernel["metric"], np.transpose(kernel["centres"]))[0]
            j = part["columns"].index(names.index("score"))
            gaps = np.abs(centres[j, :, None] * scale[j] + mean[j] - X["score"].to_numpy())
            assert np.median(gaps.min(axis=1)) > 1e-5


def test_loading_needs_none_of_the_libraries_that_fit(tmp_path):
    fit("number", n=200)[0].save(tmp_path / "m.wmdl")
    code = "import sys, wmdl; wmdl.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "m.wmdl"], text=True)
    assert "wmdl.saving.kinds" in loaded.split()
    assert not {"sklearn", "lightgbm", "matplotlib", "scipy.stats"} & set(loaded.split())


@pytest.mark.parametrize("signal", [1, 0])
def test_saved_trees_predict_as_lightgbm_does(signal):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2000), rng.integers(-1, 2, 2000), np.ones(2000)])
    y = signal * (np.sign(X[:, 0]) * X[:, 1] + rng.normal(size=2000))
    trees = fit_boosting(X, y, np.ones(2000))
    np.testing.assert_allclose(_translate(trees)(X, np.zeros(2000, int)), trees(X), atol=1e-12)


def arrays(n=300, **parameters):
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(n, 2)), np.arange(n) // 2 % 2
    y = arm * X[:, 0] + rng.normal(size=n)
    model = WMDL(random_state=0, n_repeats=1, **parameters)
    return model.fit(X, y, treatment=arm, source=np.arange(n) % 2), X


def test_arrays_numbered_sources_and_a_target_only_fit(tmp_path):
    model, X = arrays(target=1, fusion="target_only")
    model.save(tmp_path / "m.wmdl")
    loaded = wmdl.load(tmp_path / "m.wmdl")
    assert loaded.predict(X, source=1.0) == pytest.approx(model.predict(X))
    with pytest.raises(ValueError, match="no effect for other sources"):
        loaded.predict(X, source=0)


def test_empty_constant_and_logical_columns(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.random(200) < 0.5, "same": 7.0, "word": "a", "gap": np.nan})
    X["none"], X[5] = pd.Categorical([None] * 200), rng.choice(["AA", "Aa"], 200)
    X.loc[0, 5], arm = "aa", np.arange(200) % 2
    y = arm * (X["flag"] + (X[5] == "AA")) + rng.normal(size=200)
    (model := WMDL(n_repeats=1).fit(X, y, treatment=arm)).save(tmp_path / "m.wmdl")
    assert wmdl.load(tmp_path / "m.wmdl").predict(X) == pytest.approx(model.predict(X))


def test_what_cannot_be_saved_safely_is_refused(tmp_path):
    path = tmp_path / "m.wmdl"
    with pytest.raises(NotFittedError):
        WMDL().save(path)
    with pytest.raises(DataError, match="40 rows is not saved"):
        arrays(40)[0].save(path)
    model, X = arrays(effect_learner=Ridge())
    with pytest.raises(ValueError, match=r"with_effect\(effect_learner=None\)"):
        model.save(path)
    assert not list(tmp_path.iterdir())
    (default := model.with_effect(effect_learner=None)).save(path)
    assert wmdl.load(path).predict(X) == pytest.approx(default.predict(X))


def test_saving_loses_nothing(tmp_path, monkeypatch):
    model, (data, earlier) = arrays()[0], (tmp_path / "trial.csv", tmp_path / "m.wmdl")
    data.write_text("y,x")
    earlier.write_text("earlier")
    with pytest.raises(FileExistsError):
        model.save(data)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            model.save(earlier)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["earlier", "y,x"]
    model.save(earlier)
    assert wmdl.load(earlier).sources.labels == ["0", "1"]
