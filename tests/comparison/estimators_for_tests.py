"""Estimators that a user might write, found by import path."""

import os
import signal
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge


class Logged(BaseEstimator):
    """Ridge regression that adds a line to `log` for each fit."""

    def __init__(self, alpha=1.0, log=None, random_state=None):
        self.alpha = alpha
        self.log = log
        self.random_state = random_state

    def fit(self, X, Y):
        if self.log:
            with Path(self.log).open("a") as file:
                print(self.alpha, self.random_state, np.sum(Y), file=file)
        self.ridge_ = Ridge(self.alpha).fit(X, Y)
        return self

    def decision_function(self, X):
        return self.ridge_.predict(X) - 0.5

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class Broken(Logged):
    def fit(self, X, Y):
        raise RuntimeError("no\nluck")


class BrokenOnOddRows(Logged):
    def fit(self, X, Y):
        return super().fit(X[: len(X) // 2 * 2], Y)


class Crashes(Logged):
    def fit(self, X, Y):
        os.kill(os.getpid(), signal.SIGKILL)


class KilledInThirdFit(Logged):
    def fit(self, X, Y):
        super().fit(X, Y)
        if len(Path(self.log).read_text().splitlines()) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return self


class Complains(Logged):
    def fit(self, X, Y):
        warnings.warn("mind the step", stacklevel=1)
        return super().fit(X, Y)
