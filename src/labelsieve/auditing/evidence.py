"""Evidence that a person can weigh: similar rows, and pairs of tags that get confused."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammainc
from sklearn.preprocessing import normalize

from labelsieve.kernels.neighbors import nearest_neighbors
from labelsieve.validation import Matrix, TagMatrix

N_SIMILAR = 10
# An example from further down the list than this would hardly be similar.
_N_SEARCHED = 50
_RIGHT_ANGLE = np.sqrt(2) - 1e-5
_LEAST_LIFT = 1.5
_FALSE_ALARM = 0.05


class SimilarRows(NamedTuple):
    """For each suspect: the share of its similar rows with the tag, and an example either way."""

    share: np.ndarray
    with_tag: np.ndarray
    without_tag: np.ndarray


class Confusions(NamedTuple):
    """Pairs in which `tag` is wrong `lift` times as often beside a true `beside` as elsewhere."""

    tag: np.ndarray
    beside: np.ndarray
    wrong: np.ndarray
    lift: np.ndarray


def similar_rows(
    features: Matrix,
    p_wrong: np.ndarray,
    rows: np.ndarray,
    tags: np.ndarray,
    n_jobs: int | None,
) -> SimilarRows:
    """Search all rows for each suspect, which is linear in the rows. -1 means no example."""
    own, query = np.unique(rows, return_inverse=True)
    near = _nearest(features, own, n_jobs)[query]
    real = (near >= 0) & (near != rows[:, None])
    # Among many duplicates a row may miss its own list, so the length is cut afterwards.
    place = np.cumsum(real, axis=1)
    real &= place <= _N_SEARCHED
    doubt = np.where(real, p_wrong[near, tags[:, None]], np.nan)

    def first(fitting: np.ndarray) -> np.ndarray:
        return np.where(fitting.any(axis=1), near[np.arange(len(near)), fitting.argmax(axis=1)], -1)

    given, closest = ~np.isnan(doubt), real & (place <= N_SIMILAR)
    share = (given & closest).sum(axis=1) / np.where(
        closest.any(axis=1), closest.sum(axis=1), np.nan
    )
    believed = first(doubt <= 0.5)
    with_tag = np.where(believed >= 0, believed, first(doubt < 1))
    return SimilarRows(share, with_tag, first(real & ~given))


def _nearest(features: Matrix, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The rows nearest to each of `rows`, itself included, with -1 for those that are unrelated."""
    if not sparse.issparse(features):
        k = min(_N_SEARCHED + 1, len(features))
        return nearest_neighbors(features, k, features[rows], n_jobs)[0]
    # By plain distance an empty text is nearer to most texts than any other, so angles are used.
    sizes = np.diff(features.indptr)
    filled = np.flatnonzero(sizes)
    if not len(filled):
        return np.full((len(rows), 1), -1)
    units, queries = normalize(features[filled], copy=False), features[rows[sizes[rows] > 0]]
    found = np.full((len(rows), min(_N_SEARCHED + 1, len(filled))), -1)
    if queries.shape[0]:
        near, distances = nearest_neighbors(units, found.shape[1], normalize(queries), n_jobs)
        found[sizes[rows] > 0] = np.where(distances < _RIGHT_ANGLE, filled[near], -1)
    return found


def confused_pairs(p_wrong: np.ndarray, given: TagMatrix) -> Confusions:
    """Find tags that are wrongly given far more often than chance beside another, true tag."""
    marks = sparse.csr_array(given)
    chances = p_wrong[given].astype(float)
    wrong, right = (
        sparse.csr_array((values, marks.indices, marks.indptr), marks.shape)
        for values in (chances, 1 - chances)
    )
    # Both products are read at the pairs that occur, so that thousands of tags stay cheap.
    pairs = (wrong.T @ right).tocoo()
    distinct = pairs.row != pairs.col
    tag, beside, count = pairs.row[distinct], pairs.col[distinct], pairs.data[distinct]
    if not len(tag):
        return Confusions(tag, beside, count, count)
    n_right = right.sum(axis=0)
    open_beside = n_right[beside] - (right.T @ right).tocsr()[tag, beside]
    open_anywhere = len(given) - n_right[tag]
    n_wrong = wrong.sum(axis=0)[tag]
    by_chance = n_wrong * open_beside / open_anywhere
    # Half a wrong tag is added elsewhere, so that none at all does not make the ratio infinite.
    elsewhere = (n_wrong - count + 0.5) / (open_anywhere - open_beside + 0.5)
    lift = count / open_beside / elsewhere
    poisson_tail = gammainc(count, by_chance)
    found = np.flatnonzero((lift >= _LEAST_LIFT) & (poisson_tail < _FALSE_ALARM / len(tag)))
    found = found[np.argsort(poisson_tail[found], kind="stable")]
    return Confusions(tag[found], beside[found], count[found], lift[found])
