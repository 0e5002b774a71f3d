"""Ranking loss over ten folds of emotions and yeast, beside the figures in PAMB's paper.

python benchmarks/baselines_accuracy.py [METHOD ...]
"""

import sys

import numpy as np
from common import data_folder, print_table

from labelsieve.metrics import ranking_loss
from labelsieve.registry import make_method
from labelsieve.reproduction import pamb_settings
from labelsieve.reproduction.published import PAMB_MEANS, PAMB_METHODS
from labelsieve.splits import make_folds


def mean_loss(method, data):
    model, folds = make_method(method, random_state=0), make_folds(data.Y, 10, random_state=0)
    losses = []
    for fold in range(10):
        train, test = (data.take(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold))
        scores = model.fit(train.X, train.Y).decision_function(test.X)
        losses.append(ranking_loss(test.truth, scores))
    return np.mean(losses)


def rows(methods, settings):
    for method in methods:
        ours = np.array([mean_loss(method, data) for *_, data in settings])
        column = [name.lower() for name in PAMB_METHODS].index(method)
        paper = np.array([PAMB_MEANS["ranking_loss"][name, k][column] for name, k, _ in settings])
        cells = (f"{own:.3f} ({printed:.3f})" for own, printed in zip(ours, paper, strict=True))
        yield method, *cells, f"{np.abs(ours - paper).mean():.3f}"


if __name__ == "__main__":
    chosen = [s for s in pamb_settings(data_folder()) if s[0] in ("emotions", "yeast")]
    header = ["Method", *(f"{name} {k}" for name, k, _ in chosen), "Mean gap"]
    print_table(header, rows(sys.argv[1:] or ["ml-knn", "lift"], chosen))
