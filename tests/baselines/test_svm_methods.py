from itertools import combinations

import numpy as np
import pytest
from sklearn import multioutput
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from labelsieve.baselines import (
    BinaryRelevance,
    CalibratedLabelRanking,
    ClassifierChain,
    EnsembleClassifierChains,
)
from labelsieve.errors import DataWarning, InputError

LINEAR = {"kernel": "linear", "tol": 1e-6}


def assert_same_chain(margins, expected):
    """A margin near 0 may fall on either side, and then changes the rest of its row."""
    clear = (np.abs(expected) > 0.05).all(axis=1)
    assert clear.mean() > 0.5
    np.testing.assert_allclose(margins[clear], expected[clear], atol=0.06)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_binary_relevance_matches_libsvm(split, kernel):
    X, Y, new = split
    peer = OneVsRestClassifier(SVC(C=0.5, kernel=kernel, gamma=0.1, tol=1e-6)).fit(X, Y)
    model = BinaryRelevance(0.5, kernel=kernel, gamma=0.1, scale=None).fit(X, Y)
    errors = np.abs(model.decision_function(new) - peer.decision_function(new))
    assert errors.mean() < 0.01
    assert errors.max() < 0.1


@pytest.mark.parametrize("order", [None, [2, 0, 3, 1]])
def test_chain_matches_scikit_learn(split, order):
    X, Y, new = split
    peer = multioutput.ClassifierChain(SVC(**LINEAR), order=order).fit(X, Y)
    model = ClassifierChain(order=order, scale=None).fit(X, Y)
    assert_same_chain(model.decision_function(new), peer.decision_function(new))


def test_chain_order_counts_constant_tags(split):
    X, Y, new = split
    with pytest.warns(DataWarning):
        model = ClassifierChain(order=[3, 1, 0, 4, 2]).fit(X, np.insert(Y, 1, False, axis=1))
    plain = ClassifierChain(order=[2, 0, 3, 1]).fit(X, Y)
    scores = np.delete(model.decision_function(new), 1, axis=1)
    np.testing.assert_array_equal(scores, plain.decision_function(new))


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 1, 2], "reversed", 3, list("abcd")])
def test_chain_refuses_a_bad_order(split, order):
    with pytest.raises(InputError, match="order must"):
        ClassifierChain(order=order).fit(*split[:2])


@pytest.mark.parametrize("subsample", [None, 0.67])
def test_ensemble_is_a_vote_of_chains_on_resampled_rows(split, subsample):
    X, Y, new = split
    model = EnsembleClassifierChains(4, subsample=subsample, scale=None, random_state=3).fit(X, Y)
    rng = np.random.default_rng(3)
    orders = [rng.permutation(4) for _ in range(4)]
    margins = model.chains_.margins(model._features(new), 1)
    for chain, order in enumerate(orders):
        rows = rng.choice(100, 67 if subsample else 100, replace=not subsample)
        peer = multioutput.ClassifierChain(SVC(**LINEAR), order=order).fit(X[rows], Y[rows])
        assert_same_chain(margins[:, chain], peer.decision_function(new))
    votes = (margins > 0).sum(axis=1)
    assert (votes == 2).any()
    np.testing.assert_allclose(model.confidence(new), votes / 4)
    np.testing.assert_array_equal(model.predict(new), votes >= 2)


def test_label_ranking_matches_literal_votes(split):
    X, Y, new = split
    votes, clear = np.zeros((len(new), 5)), np.ones(len(new), bool)
    for u, v in combinations(range(5), 2):
        rows = Y[:, u] != Y[:, v] if v < 4 else slice(None)
        margins = SVC(**LINEAR).fit(X[rows], Y[rows, u]).decision_function(new)
        votes[np.arange(len(new)), np.where(margins > 0, u, v)] += 1
        clear &= np.abs(margins) > 0.03
    model = CalibratedLabelRanking(scale=None).fit(X, Y)
    lead = (votes[:, :4] - votes[:, 4:])[clear]
    assert len(lead) > 15
    np.testing.assert_allclose(model.decision_function(new[clear]), (lead + 0.5) / 4)
    np.testing.assert_array_equal(model.predict(new[clear]), lead >= 0)


def test_label_ranking_with_empty_and_one_sided_pairs():
    # Tags 0 and 1 never differ, so they cast no vote; both always beat tag 2.
    X = np.repeat([[-5.0], [0.0], [5.0]], 10, axis=0)
    Y = np.repeat([[0, 0, 0], [1, 1, 0], [1, 1, 1]], 10, axis=0)
    scores = CalibratedLabelRanking(scale=None).fit(X, Y).decision_function(X[::10])
    np.testing.assert_allclose(scores * 3 - 0.5, [[-2, -2, -3], [1, 1, -1], [2, 2, 1]], atol=1e-9)
