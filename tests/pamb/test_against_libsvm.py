"""PAMB beside a literal, loop-by-loop reading of the paper's equations."""

import math

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from labelsieve import PAMB
from labelsieve.noise import make_over_tagged
from labelsieve.pamb import DECODERS

X, Y, _ = make_over_tagged(220, 8, 6, random_state=1)
X_TRAIN, Y_TRAIN, X_TEST = X[:180], Y[:180], X[180:]


def binary_set(column, tags):
    """Eq. 2."""
    positive, negative = set(np.flatnonzero(column > 0)), set(np.flatnonzero(column < 0))
    rows, targets = [], []
    for i, row in enumerate(tags):
        candidates = set(np.flatnonzero(row))
        if bool(candidates & positive) != bool(candidates & negative):
            rows.append(i)
            targets.append(1 if candidates & positive else -1)
    return rows, targets


def literal_fit(M, kernel):
    scaler = StandardScaler().fit(X_TRAIN)
    train, test = scaler.transform(X_TRAIN), scaler.transform(X_TEST)
    H, margins = np.zeros(M.shape), []
    for column in range(M.shape[1]):
        rows, targets = binary_set(M[:, column], Y_TRAIN)
        svm = SVC(kernel=kernel, gamma=1 / train.shape[1]).fit(train[rows], targets)
        said = svm.predict(train)
        for j in range(len(M)):
            H[j, column] = np.mean([said[i] == M[j, column] for i in np.flatnonzero(Y_TRAIN[:, j])])
        margins.append(svm.decision_function(test))
    return H / H.sum(axis=1, keepdims=True), np.transpose(margins)


def literal_scores(M, H, margins, decoder):
    term = {
        "hamming": lambda f, m, w: (1 - math.copysign(1, f) * m) / 2,
        "att_euclidean": lambda f, m, w: m**2 * (math.copysign(1, f) - m) ** 2,
        "linear": lambda f, m, w: -f * m,
        "exponential": lambda f, m, w: math.exp(-f * m),
        "weighted_lin": lambda f, m, w: -w * f * m,
        "weighted_exp": lambda f, m, w: w * math.exp(-f * m),
    }[decoder]
    scores = []
    for f in margins:
        distances = np.array([sum(map(term, f, M[j], H[j])) for j in range(len(M))])
        p = -np.sqrt(distances) if decoder == "att_euclidean" else -distances
        scores.append((p - p.min()) / (p.max() - p.min()))
    return np.array(scores)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_scores_agree_with_libsvm(kernel):
    model = PAMB(kernel=kernel, random_state=0).fit(X_TRAIN, Y_TRAIN)
    H, margins = literal_fit(model.code_book_, kernel)
    expected = literal_scores(model.code_book_, H, margins, "weighted_exp")
    np.testing.assert_allclose(model.weights_, H, atol=1e-3)
    np.testing.assert_allclose(model.decision_function(X_TEST) + 0.9, expected, atol=0.005)
    clear = np.abs(expected - 0.9) > 0.005
    np.testing.assert_array_equal(model.predict(X_TEST)[clear], (expected > 0.9)[clear])


@pytest.mark.parametrize("decoder", DECODERS)
def test_each_decoder_follows_its_formula_on_one_fitted_model(decoder):
    model = PAMB(random_state=0).fit(X_TRAIN, Y_TRAIN).set_params(decoder=decoder)
    margins = model.margins(X_TEST).astype(float)
    expected = literal_scores(model.code_book_, model.weights_, margins, decoder)
    np.testing.assert_allclose(model.confidence(X_TEST), expected, atol=1e-9)


def test_every_column_has_the_papers_shape_and_is_eligible():
    model = PAMB(n_zeros=2, random_state=0).fit(X_TRAIN[:60], Y_TRAIN[:60])
    assert model.code_book_.shape == (6, 259)
    for column in model.code_book_.T:
        assert sorted(column) == [-1, -1, 0, 0, 1, 1]
        _, targets = binary_set(column, Y_TRAIN[:60])
        assert min(targets.count(1), targets.count(-1)) >= 5


@pytest.mark.parametrize("estimator", [None, SVC(kernel="precomputed")])
def test_a_precomputed_kernel_gives_the_same_scores(estimator):
    settings = {"code_length": 30, "random_state": 0}
    direct = PAMB(scale=None, gamma=0.05, **settings).fit(X_TRAIN, Y_TRAIN)
    given = PAMB(kernel="precomputed", estimator=estimator, **settings)
    given.fit(rbf_kernel(X_TRAIN, gamma=0.05), Y_TRAIN)
    scores = given.decision_function(rbf_kernel(X_TEST, X_TRAIN, gamma=0.05))
    np.testing.assert_allclose(scores, direct.decision_function(X_TEST), atol=0.01)
