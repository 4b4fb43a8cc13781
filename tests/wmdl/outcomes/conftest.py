import pytest

from wmdl import WMDL


@pytest.fixture(scope="session")
def fit():
    """Fit the columns x and u of a table, with whichever other columns it has."""

    def run(table, target=None, *, Z=None, X_target=None, **parameters):
        names = ("source", "propensity", "groups", "sample_weight", "event")
        columns = {name: table[name] for name in names if name in table}
        model = WMDL(target, **{"random_state": 0, "n_repeats": 1, **parameters})
        own = None if Z is None else table[Z]
        return model.fit(
            table[["x", "u"]], table.y, treatment=table.a, Z=own, X_target=X_target, **columns
        )

    return run
