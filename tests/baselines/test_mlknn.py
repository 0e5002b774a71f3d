import numpy as np
from scipy.spatial.distance import cdist

from labelsieve.baselines import MLKNN


def test_worked_example():
    # The neighbours are rows 1, 0, 3, 2 and 3, so the counts are 1, 1, 0, 0 and 0.
    X, Y = [[0], [1], [10], [11], [13]], [[1], [1], [0], [0], [1]]
    model = MLKNN(1, scale=None).fit(X, Y)
    near_tag = (4 / 7 * 3 / 5) / (4 / 7 * 3 / 5 + 3 / 7 * 1 / 4)
    near_none = (4 / 7 * 2 / 5) / (4 / 7 * 2 / 5 + 3 / 7 * 3 / 4)
    np.testing.assert_allclose(model.predict_proba([[0.2], [10.2]]), [[near_tag], [near_none]])


def test_matches_literal_loops(split):
    X, Y, new = split
    k, smoothing = 7, 0.5
    apart = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    seen = Y[np.argsort(apart, kind="stable")[:, :k]].sum(axis=1)
    counts = Y[np.argsort(cdist(new, X), kind="stable")[:, :k]].sum(axis=1)
    expected = np.empty(counts.shape)
    for (row, tag), count in np.ndenumerate(counts):
        joint = []
        for side in (~Y[:, tag], Y[:, tag]):
            prior = (smoothing + side.sum()) / (2 * smoothing + len(X))
            alike = np.sum(seen[side, tag] == count)
            joint.append(prior * (smoothing + alike) / (smoothing * (k + 1) + side.sum()))
        expected[row, tag] = joint[1] / sum(joint)
    model = MLKNN(k, smoothing=smoothing, scale=None).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(new), expected)
    np.testing.assert_array_equal(model.predict(new), expected >= 0.5)


def test_even_odds_are_predicted():
    X = np.array([[0], [1], [10], [11], [20], [21], [30], [31]])
    model = MLKNN(1).fit(X, np.array([[1, 1, 0, 0, 1, 0, 1, 0]]).T)
    assert (model.predict_proba(X) == 0.5).all()
    assert model.predict(X).all()


def test_later_changes_to_the_training_arrays_do_not_reach_the_model(split):
    X, Y, new = split
    model = MLKNN(scale=None).fit(X, Y)
    before = model.decision_function(new)
    X[:], Y[:] = 0, False
    np.testing.assert_array_equal(model.decision_function(new), before)
