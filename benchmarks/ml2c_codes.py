"""What the hash codes hold: the collapse of the published objective, and retrieval.

python benchmarks/ml2c_codes.py [SET ...]
"""

import numpy as np
from common import print_table
from ml2c_peers import SETS, scaled_sets
from sklearn.metrics.pairwise import cosine_similarity

from labelsieve import ML2C
from labelsieve.ml2c.published import descend
from labelsieve.splits import make_folds

N_SEEDS, N_BITS, N_NEAREST = 3, 32, 10


def collapse_row(name, X, Y):
    """The number of distinct 5-bit codes among the training rows, for each seed."""

    def distinct(opposite, seed):
        rng = np.random.default_rng(seed)
        descent = descend(X, Y, 5, 1 / Y.shape[1], rng, 1, opposite=opposite)
        return str(len(np.unique(descent.hash.margins(X) > 0, axis=0)))

    return name, *(", ".join(distinct(o, seed) for seed in range(N_SEEDS)) for o in (False, True))


def retrieval_row(name, X, Y):
    """The mean Jaccard overlap between the tags of a held-out row and those of its nearest rows."""
    is_query = make_folds(Y, 5, random_state=1) == 0
    stored, query = ~is_query, is_query & Y.any(axis=1)
    planes = np.random.default_rng(0).normal(size=(X.shape[1], N_BITS))
    codes = (
        ML2C(N_BITS, scale=None, random_state=0, n_jobs=1).fit(X[stored], Y[stored]).transform(X)
    )
    overlaps = []
    for points in (X, np.sign(X @ planes), codes):
        similarity = cosine_similarity(points[query], points[stored])
        found = Y[stored][np.argsort(-similarity, axis=1, kind="stable")[:, :N_NEAREST]]
        wanted = Y[query][:, None]
        overlaps.append(np.mean((found & wanted).sum(axis=2) / (found | wanted).sum(axis=2)))
    return name, *overlaps


if __name__ == "__main__":
    sets = list(scaled_sets(SETS[:6]))
    print_table(["Set", "As printed", "Opposite pairs"], (collapse_row(*data) for data in sets))
    print()
    header = ["Set", "Cosine on the features", "Random hyperplanes", "ML2C"]
    print_table(header, (retrieval_row(*data) for data in sets))
