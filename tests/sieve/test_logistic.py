import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from labelsieve.sieve.logistic import Inputs, fit_logistic, matching_shift


@pytest.mark.parametrize("seed", range(3))
def test_weights_and_variances_match_one_plain_regression(seed):
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(600, 3)), rng.normal(size=(600, 2))
    tags, weights = rng.choice([0, 1, 3], 600, p=[0.8, 0.15, 0.05]), rng.uniform(0.5, 2, 600)
    plain = np.hstack([shared, *(own * (tags == tag)[:, None] for tag in range(4))])
    goal = rng.random(600) < expit(plain @ rng.normal(size=plain.shape[1]))
    oracle = LogisticRegression(fit_intercept=False, tol=1e-9).fit(plain, goal, weights)
    inputs = Inputs.of([shared], [own], tags)
    fit = fit_logistic(inputs, 0.0, goal, weights, 1.0)
    assert fit(inputs) == pytest.approx(oracle.decision_function(plain), abs=0.02)
    curvature = weights * oracle.predict_proba(plain).prod(axis=1)
    covariance = np.linalg.inv((plain.T * curvature) @ plain + np.eye(plain.shape[1]))
    assert fit.variance(inputs) == pytest.approx(np.vecdot(plain @ covariance, plain), rel=0.05)
    drawn, drawn_own = fit.draws(4, 20_000, rng)
    assert np.cov(np.vstack([drawn, *drawn_own])) == pytest.approx(covariance, abs=0.04)


def test_a_shift_reaches_the_total():
    log_odds, weights = np.linspace(-6, 3, 200), np.linspace(1, 2, 200)
    shift = matching_shift(log_odds, weights, 210)
    assert weights @ expit(log_odds + shift) == pytest.approx(210, abs=0.1)
