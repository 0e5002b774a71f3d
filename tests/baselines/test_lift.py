import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from labelsieve.baselines import LIFT
from labelsieve.baselines.kmeans import cluster
from labelsieve.baselines.lift import fit_sigmoid


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_follows_lloyds_steps(seed):
    X, rows = np.random.default_rng(seed).normal(size=(200, 5)), np.arange(0, 200, 2)
    start = X[rows[np.random.default_rng(seed).choice(100, 8, replace=False)]]
    peer = KMeans(8, init=start, n_init=1, tol=0).fit(X[rows])
    clusters, distances = cluster(
        (X @ X.T).astype(np.float32), rows, 8, np.random.default_rng(seed)
    )
    np.testing.assert_array_equal(clusters, peer.labels_)
    np.testing.assert_allclose(distances.T, peer.transform(X), atol=2e-3)


def test_kmeans_leaves_no_cluster_empty_among_duplicates():
    X = np.repeat(np.eye(3, dtype=np.float32), 10, axis=0)
    clusters, distances = cluster(X @ X.T, np.arange(30), 9, np.random.default_rng(0))
    assert set(clusters) == set(range(9))
    np.testing.assert_allclose(distances.min(axis=0), 0, atol=1e-6)


def test_sigmoid_is_logistic_regression_on_platts_targets():
    rng = np.random.default_rng(0)
    given = rng.random(200) < 0.3
    margins = given + rng.normal(size=200)
    target = np.where(given, 1 - 1 / (given.sum() + 2), 1 / ((~given).sum() + 2))
    peer = LogisticRegression(C=1e12, tol=1e-10)
    peer.fit(np.tile(margins, 2)[:, None], np.repeat([1, 0], 200), np.r_[target, 1 - target])
    expected = peer.coef_[0, 0], peer.intercept_[0]
    np.testing.assert_allclose(fit_sigmoid(margins, given), expected, atol=1e-3)


def test_sigmoid_does_not_magnify_the_solvers_error():
    given = np.arange(200) < 160
    slope, offset = fit_sigmoid(1 + 1e-4 * given, given)
    assert 1.004 * slope + offset == pytest.approx(np.log(4), abs=0.02)


def test_scores_are_libsvms_margins_on_distances_to_each_sides_means(split):
    X, Y, new = split
    model = LIFT(scale=None, random_state=0).fit(X, Y)
    for given, centres, scores in zip(
        Y.T, model.centres_, model.decision_function(new).T, strict=True
    ):
        centres = centres.toarray() if sparse.issparse(centres) else centres
        assert len(centres) == 2 * -(-min(given.sum(), (~given).sum()) // 10)
        for side, own in zip((X[given], X[~given]), np.split(centres, 2), strict=True):
            nearest = cdist(side, own).argmin(axis=1)
            means = [side[nearest == centre].mean(axis=0) for centre in range(len(own))]
            np.testing.assert_allclose(own, means, atol=1e-9)
        peer = SVC(kernel="linear", tol=1e-6).fit(cdist(X, centres), given)
        margins = peer.decision_function(cdist(new, centres))
        slope, offset = np.polyfit(margins, scores, 1)
        assert slope > 0
        np.testing.assert_allclose((scores - offset) / slope, margins, atol=0.05)


def test_probabilities_are_calibrated_on_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    chance = 1 / (1 + np.exp(1 - 2 * X[:, :2]))
    model = LIFT(random_state=0).fit(X[:700], (rng.random(chance.shape) < chance)[:700])
    predicted, chance = model.predict_proba(X[700:]).ravel(), chance[700:].ravel()
    for quarter in np.split(np.argsort(predicted), 4):
        assert predicted[quarter].mean() == pytest.approx(chance[quarter].mean(), abs=0.06)
