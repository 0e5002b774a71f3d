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
# A row is among its own nearest.
N_NEAREST = _N_SEARCHED + 1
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
    near = nearest_rows(features, features[own], n_jobs)[0][query]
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


def nearest_rows(
    features: Matrix, queries: Matrix, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows nearest to each query, and how far; -1 and infinity for unrelated ones."""
    if not sparse.issparse(features):
        return nearest_neighbors(features, min(N_NEAREST, len(features)), queries, n_jobs)
    # By plain distance an empty text is nearer to most texts than any other, so angles are used.
    filled, asked = np.flatnonzero(np.diff(features.indptr)), np.diff(queries.indptr) > 0
    shape = len(asked), min(N_NEAREST, max(1, len(filled)))
    found, distances = np.full(shape, -1), np.full(shape, np.inf)
    if len(filled) and asked.any():
        units = normalize(features[filled], copy=False)
        near, far = nearest_neighbors(units, shape[1], normalize(queries[asked]), n_jobs)
        found[asked] = np.where(far < _RIGHT_ANGLE, filled[near], -1)
        distances[asked] = np.where(far < _RIGHT_ANGLE, far, np.inf)
    return found, distances


class PairSums(NamedTuple):
    """Sums over rows of each tag's chance of being wrong or right, alone and times another's."""

    n_rows: int
    wrong: np.ndarray
    right: np.ndarray
    wrong_beside_right: sparse.csr_array
    both_right: sparse.csr_array

    @classmethod
    def of(cls, p_wrong: np.ndarray, given: TagMatrix) -> "PairSums":
        """Only the pairs that occur are kept, so that thousands of tags stay cheap."""
        marks = sparse.csr_array(given)
        chances = p_wrong[given].astype(float)
        wrong, right = (
            sparse.csr_array((values, marks.indices, marks.indptr), marks.shape)
            for values in (chances, 1 - chances)
        )
        products = (wrong.T @ right).tocsr(), (right.T @ right).tocsr()
        return cls(len(given), wrong.sum(axis=0), right.sum(axis=0), *products)

    def confusions(self) -> Confusions:
        """Find tags that are wrongly given far more often than chance beside another, true tag."""
        pairs = self.wrong_beside_right.sorted_indices().tocoo()
        distinct = pairs.row != pairs.col
        tag, beside, count = pairs.row[distinct], pairs.col[distinct], pairs.data[distinct]
        if not len(tag):
            return Confusions(tag, beside, count, count)
        open_beside = self.right[beside] - self.both_right[tag, beside]
        open_anywhere = self.n_rows - self.right[tag]
        n_wrong = self.wrong[tag]
        by_chance = n_wrong * open_beside / open_anywhere
        # Half a wrong tag is added elsewhere, so that the ratio is finite where there is none.
        elsewhere = (n_wrong - count + 0.5) / (open_anywhere - open_beside + 0.5)
        lift = count / open_beside / elsewhere
        poisson_tail = gammainc(count, by_chance)
        found = np.flatnonzero((lift >= _LEAST_LIFT) & (poisson_tail < _FALSE_ALARM / len(tag)))
        found = found[np.argsort(poisson_tail[found], kind="stable")]
        return Confusions(tag[found], beside[found], count[found], lift[found])
