import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from labelsieve.kernels import Kernel
from labelsieve.kernels.nystrom import Nystrom
from labelsieve.sieve import linear_ridge
from labelsieve.sieve.kernel_ridge import KernelRidge
from labelsieve.sieve.rows import Block, LocalRows


def rows_of(X, n_tags):
    return LocalRows(Block.of(X, np.ones((X.shape[0], n_tags), bool), None), None, 1)


@pytest.mark.parametrize("rank", [60, 25])
def test_leave_one_out_scores_match_refits(rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6))
    targets = np.sin(X[:, :3]) + X[:, [0]] + rng.normal(size=(60, 3))
    rows = rows_of(X, 3)
    ridge = KernelRidge(rows, rank, [np.arange(3)], rng, 1)
    fit = ridge.fit(rows, None, targets)
    scores = fit.held_out(ridge.sample_design, targets)

    # Each rotated output is a ridge regression on the eigenvectors, with a penalty for each.
    (_, rotation, _), vectors = fit.rotations[0], ridge.sample_design.values @ ridge.to_vectors
    for output, y in enumerate((targets @ rotation).T):
        kept = fit.shrinkage[:, output].astype(float)
        features = vectors * np.sqrt(kept / (1 - kept))
        for row in (0, 17, 59):
            others = np.arange(60) != row
            refit = Ridge(alpha=1).fit(features[others], y[others]).predict(features[[row]])[0]
            assert (scores @ rotation)[row, output] == pytest.approx(
                refit - y[others].mean(), abs=2e-3
            )


def test_out_of_fold_scores_match_scikit_learn(monkeypatch):
    monkeypatch.setattr(linear_ridge, "_TOLERANCE", 1e-5)
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((300, 80)) * (rng.random((300, 80)) < 0.1))
    targets = X @ rng.normal(size=(80, 35)) + rng.normal(size=(300, 35))
    rows = rows_of(X, 35)
    ridge = linear_ridge.LinearRidge(rows, rng, 1)
    scores = ridge.fit(rows, None, targets).held_out(ridge.sample_design, targets)
    centred = X.toarray() - X.mean(axis=0)
    for fold in range(5):
        own = ridge.sample_design.folds == fold
        assert 35 < own.sum() < 85
        refit = Ridge(ridge.penalty, fit_intercept=False).fit(centred[~own], targets[~own])
        assert scores[own] == pytest.approx(refit.predict(centred[own]), abs=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nystrom_approximates_the_kernel_better_with_rank(form):
    X = np.random.default_rng(0).normal(size=(400, 4))
    kernel, errors = Kernel.for_rows(form(X)), []
    for rank in (10, 100, 400):
        features = Nystrom.fit(form(X), kernel, rank, np.random.default_rng(0)).transform(form(X))
        errors.append(np.abs(features @ features.T - rbf_kernel(X, gamma=kernel.gamma)).mean())
    assert errors[0] > errors[1] > errors[2]
    assert errors[1] < 0.005


def test_nystrom_survives_identical_rows():
    X = np.ones((50, 3))
    features = Nystrom.fit(X, Kernel.for_rows(X), 10, np.random.default_rng(0)).transform(X)
    assert features @ features.T == pytest.approx(np.ones((50, 50)), abs=0.01)
