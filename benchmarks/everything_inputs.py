"""Synthetic inputs for everything.py, unlike those that the methods were developed on."""

import numpy as np
import polars as pl
from scipy import sparse

from labelsieve.noise import add_false_tags

N_TAGS = 12


def dense_rows(n_rows, rng):
    """64 correlated features, and tags from a random two-layer network."""
    hidden = rng.normal(size=(n_rows, 16))
    X = hidden @ rng.normal(size=(16, 64)) + rng.normal(size=(n_rows, 64))
    scores = np.tanh(hidden @ rng.normal(size=(16, 32)) / 2) @ rng.normal(size=(32, N_TAGS))
    return X, scores > np.quantile(scores, 0.82, axis=0)


def sparse_rows(n_rows, rng, n_terms=20_000, length=30):
    """Counts of 30 words with Zipf frequencies, a third of them from one of the row's topics."""
    topics = rng.integers(N_TAGS, size=(n_rows, 2))
    ranks = (n_terms ** rng.random((n_rows, length))).astype(int)
    topic = np.take_along_axis(topics, rng.integers(2, size=ranks.shape), axis=1)
    words = np.where(rng.random(ranks.shape) < 1 / 3, ranks + 1500 * (topic + 1), ranks) % n_terms
    places = np.repeat(np.arange(n_rows, dtype=np.int32), length), words.ravel().astype(np.int32)
    X = sparse.csr_array((np.ones(words.size), places), (n_rows, n_terms))
    truth = np.zeros((n_rows, N_TAGS), bool)
    np.put_along_axis(truth, topics, True, axis=1)
    return X, truth


def make_input(kind, n_rows):
    """Features, candidate tags and true tags."""
    rng = np.random.default_rng(2027)
    X, truth = (dense_rows if kind == "dense" else sparse_rows)(n_rows, rng)
    if kind == "sparse":
        X = sparse.csr_array(sparse.diags_array(X.power(2).sum(axis=1) ** -0.5) @ X)
    return X, add_false_tags(truth, rng.uniform(0.05, 0.3, N_TAGS), rng), truth


def write_csv(path, X, Y, truth):
    """Dense rows become columns of numbers, and sparse ones a column of text."""

    def joined(tags):
        return ["|".join(f"tag{tag}" for tag in np.flatnonzero(row)) for row in tags]

    if sparse.issparse(X):
        rows = np.split(X.indices, X.indptr[1:-1])
        frame = pl.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in rows]})
    else:
        frame = pl.DataFrame(X.round(4))
    frame.with_columns(tags=pl.Series(joined(Y)), truth=pl.Series(joined(truth))).write_csv(path)
