import numpy as np
import pytest
from scipy import sparse

from labelsieve import baselines
from labelsieve.errors import InputError
from labelsieve.registry import make_method

pytestmark = [
    pytest.mark.parametrize("name", baselines.__all__),
    pytest.mark.filterwarnings("error", "ignore::labelsieve.errors.DataWarning"),
]


def build(name, n_jobs=1, **settings):
    return make_method(name, settings, random_state=0, n_jobs=n_jobs)


def awkward_cases():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(24, 3)), rng.random((24, 3)) < 0.4
    wide = sparse.csr_array((np.ones(24), (np.arange(24), np.arange(24) % 7)), (24, 50_000))
    return {
        "two rows": (X[:2], np.eye(2)),
        "three rows, one tagless": (X[:3], np.eye(3)[:, :2]),
        "one feature": (X[:, :1], Y),
        "equal rows": (np.ones((24, 3)), Y),
        "all zero": (np.zeros((24, 3)), Y),
        "duplicates": (np.tile(X[:2], (12, 1)), Y),
        "equal tags": (X, np.tile(Y[:, :1], 3)),
        "tags on one row": (X, np.eye(24)[:, :3]),
        "tags on all but one row": (X, 1 - np.eye(24)[:, :3]),
        "single precision": (X.astype(np.float32), Y),
        "wide": (wide, Y),
    }


def test_awkward_data_gives_finite_scores(name):
    for case, (X, Y) in awkward_cases().items():
        scores = build(name).fit(X, Y).decision_function(X)
        assert scores.shape == Y.shape, case
        assert np.isfinite(scores).all(), case


def test_learns_a_lone_tag(name):
    given = np.arange(200)[:, None] % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + 6 * given
    assert (build(name).fit(X, given).predict(X) == given).mean() > 0.9


def test_same_scores_at_any_thread_count(name, split):
    X, Y, new = split
    one, two = (build(name, n_jobs).fit(X, Y).decision_function(new) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_bad_settings_are_named(name):
    X, Y = awkward_cases()["one feature"]
    for setting in build(name).get_params().keys() - {"verbose", "gamma"}:
        with pytest.raises(InputError, match=setting):
            build(name).set_params(**{setting: "nonsense"}).fit(X, Y)
