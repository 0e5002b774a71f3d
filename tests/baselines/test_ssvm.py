from itertools import product

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from sklearn.exceptions import ConvergenceWarning

from labelsieve.baselines import StructuredSVM
from labelsieve.baselines.tag_sets import TagSets
from labelsieve.errors import TooLargeError


def joint_features(x, y):
    return np.r_[np.outer(y, np.r_[x, 1]).ravel(), np.outer(y, y)[np.triu_indices(len(y), 1)]]


@pytest.mark.parametrize("n_tags", [1, 3, 10])
def test_searches_match_enumeration(n_tags):
    rng = np.random.default_rng(n_tags)
    scores, pairs = rng.normal(size=(9, n_tags)), np.triu(rng.normal(size=(n_tags, n_tags)), 1)
    sets = np.arange(2**n_tags)[:, None] >> np.arange(n_tags) & 1
    table = scores @ sets.T + np.einsum("sj,jk,sk->s", sets, pairs, sets)
    best, highest = TagSets(pairs).best(scores, 1)
    np.testing.assert_array_equal(best, table.argmax(axis=1))
    np.testing.assert_allclose(highest, table.max(axis=1))
    marginals = TagSets(pairs).max_marginals(scores, 1)
    expected = [table[:, has == 1].max(axis=1) - table[:, has == 0].max(axis=1) for has in sets.T]
    np.testing.assert_allclose(marginals, np.transpose(expected))
    np.testing.assert_array_equal(marginals > 0, sets[best])


def test_reaches_the_optimum_of_the_full_quadratic_programme():
    rng = np.random.default_rng(0)
    X, C = rng.normal(size=(15, 2)), 0.7
    Y = (X @ rng.normal(size=(2, 3)) + rng.normal(size=(15, 1)) > 0).astype(int)
    cases = [(i, np.array(y)) for i in range(15) for y in product([0, 1], repeat=3)]
    rows = [
        np.r_[joint_features(X[i], Y[i]) - joint_features(X[i], y), np.eye(15)[i]] for i, y in cases
    ]
    optimum = minimize(
        lambda z: (z[:12] @ z[:12] / 2 + C * z[12:].sum(), np.r_[z[:12], np.full(15, C)]),
        np.r_[np.zeros(12), np.full(15, 3.0)],
        jac=True,
        constraints=LinearConstraint(np.array(rows), [np.sum(y != Y[i]) for i, y in cases]),
        method="SLSQP",
        tol=1e-10,
    ).x[:12]
    model = StructuredSVM(C, tol=1e-7, scale=None).fit(X, Y)
    found = np.r_[
        np.c_[model.coef_, model.intercept_].ravel(), model.pair_coef_[np.triu_indices(3, 1)]
    ]
    assert np.abs(optimum[-3:]).max() > 0.1
    np.testing.assert_allclose(found, optimum, atol=2e-3)


def test_refuses_too_many_tags():
    with pytest.raises(TooLargeError, match="limit is 20 tags"):
        StructuredSVM().fit(np.eye(21), np.eye(21))


def test_warns_when_it_stops_early(split):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        StructuredSVM(max_iter=2).fit(*split[:2])
