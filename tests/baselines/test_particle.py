from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from labelsieve.baselines import ParticleMAP, ParticleVLS

K = 5


def stretched(values):
    return (values - values.min()) / (np.ptp(values) or 1)


def normalised(values):
    return values / (values.sum() or 1)


def neighbours(X, new=None):
    apart = cdist(X, X) + np.diag(np.full(len(X), np.inf)) if new is None else cdist(new, X)
    return np.argsort(apart, kind="stable")[:, :K]


def literal_credible(X, Y):
    near, A = neighbours(X), np.zeros((len(X), len(X)))
    for i, rows in enumerate(near):
        A[i, rows] = normalised(nnls(X[rows].T, X[i])[0])
    F = start = np.array([normalised(row) for row in Y])
    for _ in range(1000):
        old, F = F, np.array([normalised(row) for row in (0.95 * A @ F + 0.05 * start) * Y])
        if np.linalg.norm(F - old, 2) < 1e-5:
            break
    F = np.array([stretched(row) for row in F * Y.sum(axis=0) / F.sum(axis=0)])
    credible = np.zeros_like(Y)
    for i, rows in enumerate(near):
        support = stretched((1 - normalised(np.linalg.norm(X[rows] - X[i], axis=1))) @ F[rows])
        candidates = np.flatnonzero(Y[i])
        for tag in candidates:
            credible[i, tag] = (
                support[tag] >= 0.9 or tag == candidates[support[candidates].argmax()]
            )
    return credible


def literal_votes(X, Y, rows_to_score, vls):
    credible, votes = literal_credible(X, Y), np.zeros((len(rows_to_score), 5))
    for u, v in combinations(range(4 + vls), 2):
        positive = credible[:, u] & (~Y[:, v] if v < 4 else True)
        rows = positive | (~Y[:, u] & (credible[:, v] if v < 4 else True))
        svm = SVC(gamma=0.2, tol=1e-6).fit(X[rows], positive[rows])
        winners = np.where(svm.predict(rows_to_score), u, v)
        votes[np.arange(len(votes)), winners] += svm.score(X[rows], positive[rows]) if vls else 1
    return votes


# The kernel solver is exact enough for every vote to agree with LIBSVM's.
SETTINGS = {"n_neighbors": K, "kernel": "rbf", "gamma": 0.2, "scale": None}


def test_vls_matches_literal_loops(split):
    X, Y, new = split
    assert not Y.any(axis=1).all()
    votes = literal_votes(X, Y, new, vls=True)
    scores = ParticleVLS(**SETTINGS).fit(X, Y).decision_function(new)
    np.testing.assert_allclose(scores, (votes[:, :4] - votes[:, 4:]) / 4, atol=1e-9)


@pytest.mark.parametrize("wins", ["neighbors", "own"])
def test_map_matches_literal_loops(split, wins):
    X, Y, new = split
    seen, counts = np.split(literal_votes(X, Y, np.vstack([X, new]), vls=False)[:, :4], [len(X)])
    if wins == "neighbors":
        seen, counts = (np.floor(seen[neighbours(X, rows)].mean(1) + 0.5) for rows in (None, new))
    odds = np.empty(counts.shape)
    for (row, tag), count in np.ndenumerate(counts):
        prior = (1 + Y[:, tag].sum()) / (2 + len(Y))
        given, other = (
            (1 + np.sum(seen[side, tag] == count)) / (4 + side.sum())
            for side in (Y[:, tag], ~Y[:, tag])
        )
        odds[row, tag] = prior * given / ((1 - prior) * other)
    model = ParticleMAP(wins=wins, **SETTINGS).fit(X, Y)
    expected = np.array([stretched(row) for row in odds]) - 0.5
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-9)
    scores = model.set_params(rule="odds").decision_function(new)
    np.testing.assert_allclose(scores, np.log(odds), atol=1e-9)
