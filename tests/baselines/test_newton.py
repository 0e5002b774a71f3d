import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from labelsieve.solvers.linear import solve_linear
from labelsieve.solvers.newton import solve_linear_by_newton


def correlated_problem(seed):
    """Distances to centres, as in LIFT, with noisy targets."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(300, 12))
    noisy = points[:, :3] + rng.normal(size=(300, 3)) > 0.5
    targets = np.where(noisy, 1, -1) * (rng.random((300, 3)) < 0.8)
    return euclidean_distances(points, rng.normal(size=(20, 12))), targets.astype(np.int8)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("seed", "C"), [(0, 0.05), (1, 1.0), (2, 10.0)])
def test_matches_libsvm_with_weights_and_hidden_columns(store, seed, C):
    X, targets = correlated_problem(seed)
    X[:, 3] = 0
    weights = np.random.default_rng(seed).integers(0, 3, size=(300, 1))
    visible = np.triu(np.ones((2, 3), bool), 1)
    solution = solve_linear_by_newton(
        store(X), targets, C, weights=weights, visible=visible, tol=1e-4
    )
    assert solution.converged.all()
    margins = solution.model.margins(store(X))
    for output, target in enumerate(targets.T):
        rows, seen = (
            target * weights[:, 0] != 0,
            X[:, : 18 + output] - X.mean(axis=0)[: 18 + output],
        )
        peer = SVC(C=C, kernel="linear", tol=1e-5).fit(seen[rows], target[rows], weights[rows, 0])
        np.testing.assert_allclose(margins[:, output], peer.decision_function(seen), atol=0.01)


def test_converges_on_huge_features_where_coordinate_descent_does_not():
    X, targets = correlated_problem(3)
    X, target = X * np.geomspace(1e2, 1e4, 20), np.where(targets[:, :1] > 0, 1, -1).astype(np.int8)
    assert not solve_linear(X, target).converged.any()
    solution = solve_linear_by_newton(X, target)
    assert solution.converged.all()
    # At this size the penalty on the weights is negligible, which leaves a linear programme.
    signed = target * np.c_[X, np.ones(300)]
    least = linprog(
        np.r_[np.zeros(21), np.ones(300)],
        -np.c_[signed, np.eye(300)],
        -np.ones(300),
        bounds=[(None, None)] * 21 + [(0, None)] * 300,
    ).fun
    hinge = np.maximum(0, 1 - target * solution.model.margins(X)).sum()
    assert hinge == pytest.approx(least, rel=2e-3)
