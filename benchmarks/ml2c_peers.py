"""The ten sets of the ML2C slides, and LIBLINEAR as the other ML2C benchmarks run it."""

import sys
import warnings

import numpy as np
from common import data_folder
from joblib import Parallel, delayed
from sklearn.svm import LinearSVC

from labelsieve.reproduction import load_set
from labelsieve.scaling import Scaler, column_moments

SETS = ["birds", "cal500", "emotions", "scene", "yeast", *(f"rcv1v2-s{n}" for n in range(1, 6))]


def scaled_sets(default=SETS):
    """Yield `name, X, Y` for the sets named on the command line, or else for `default`.

    Both sides get the features that ML2C would make for itself, and only the tags that occur.
    """
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or default:
        data = load_set(data_folder(), name)
        X = Scaler.fit(data.X, "auto").transform(data.X).astype(np.float64)
        yield name, X, data.Y[:, data.Y.any(axis=0)].astype(bool)


def unit_C(X):
    """The C that is 1 for rows of unit spread, so that one grid suits every set."""
    return 1 / column_moments(X)[1].sum()


def fit_liblinear(X, Y, C, loss="hinge", n_jobs=1, backend="threading"):
    """One-vs-rest LIBLINEAR at its own default tolerance. Returns weights and biases."""
    fit = delayed(_fit_one)
    fits = Parallel(n_jobs, backend=backend)(fit(X, y, C, loss) for y in Y.T)
    return np.array([w for w, _ in fits]).T, np.array([b for _, b in fits])


def _fit_one(X, y, C, loss):
    if y.all() or not y.any():
        return np.zeros(X.shape[1]), 1.0 if y.all() else -1.0
    svm = LinearSVC(C=C, loss=loss, dual=True, tol=0.1, random_state=0).fit(X, y)
    return svm.coef_[0], svm.intercept_[0]
