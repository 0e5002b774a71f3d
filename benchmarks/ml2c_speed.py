"""ML2C's fit times against one-vs-rest LIBLINEAR, with all cores on both sides.

LIBLINEAR runs on threads and on warm processes, and the faster counts.

    python benchmarks/ml2c_speed.py [SET ...]
"""

from functools import partial

import numpy as np
from common import best_time, print_table
from ml2c_peers import fit_liblinear, scaled_sets, unit_C

from labelsieve import ML2C, metrics

BACKENDS = ("threading", "loky")


def objective(Y, margins, coef, intercept):
    losses = np.maximum(0, 1 - np.where(Y, margins, -margins))
    return losses.sum() + (np.square(coef, dtype=float).sum() + np.square(intercept).sum()) / 2


def per_label_row(name, X, Y):
    model = ML2C(training="per_label")
    our_time = best_time(partial(model.fit, X, Y))
    peer = partial(fit_liblinear, X, Y, 1.0, n_jobs=-1)
    peer_time = min(best_time(partial(peer, backend=backend), 2) for backend in BACKENDS)
    (svms,), (coef, intercept) = model.hash_, peer()
    ours = objective(Y, svms.margins(X), svms.coef, svms.intercept)
    theirs = objective(Y, X @ coef + intercept, coef, intercept)
    return name, peer_time, our_time, peer_time / our_time, f"{ours / theirs - 1:+.2%}"


def search(X, Y, backend):
    """Three values of C by three folds, and a last fit on all rows."""
    folds = np.random.default_rng(0).permutation(len(Y)) % 3

    def micro_f1(C):
        predicted = np.empty(Y.shape, int)
        for held_out in (folds == fold for fold in range(3)):
            coef, intercept = fit_liblinear(X[~held_out], Y[~held_out], C, "hinge", -1, backend)
            predicted[held_out] = X[held_out] @ coef + intercept > 0
        return metrics.micro_f1(Y, predicted)

    fit_liblinear(X, Y, max(unit_C(X) * np.array([0.1, 1, 10]), key=micro_f1), "hinge", -1, backend)


def default_row(name, X, Y):
    model, repeats = ML2C(random_state=0), 2 if len(Y) < 5000 else 1
    our_time = best_time(partial(model.fit, X, Y), repeats)
    peer_time = min(best_time(partial(search, X, Y, backend), repeats) for backend in BACKENDS)
    return name, peer_time, our_time, peer_time / our_time, model.n_bits_


if __name__ == "__main__":
    sets = list(scaled_sets())
    for _, X, Y in sets:  # Compile, and start the processes.
        ML2C().fit(X[:50], Y[:50])
        fit_liblinear(X[:50], Y[:50], 1.0, n_jobs=-1, backend="loky")
    header = ["Set", "LIBLINEAR, C = 1 (s)", "per_label (s)", "Speed-up", "Objective"]
    print_table(header, (per_label_row(*data) for data in sets if data[0].startswith("rcv1")))
    print()
    header = ["Set", "LIBLINEAR search (s)", "Default (s)", "Speed-up", "Bits"]
    print_table(header, (default_row(*data) for data in sets))
