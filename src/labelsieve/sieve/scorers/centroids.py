"""The tags whose centroids lie nearest to a row, found without comparing it with them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.data import Tags
from labelsieve.data.tags import rows_of
from labelsieve.kernels.nystrom import choose_landmarks
from labelsieve.runtime.jit import compiled
from labelsieve.validation import Matrix

# Of sparse centroids, a tag keeps so many features, and then a feature keeps so many tags.
_FEATURES_A_TAG, _TAGS_A_FEATURE = 200, 256
# Dense ones are sorted into clusters, and a row visits enough of these to meet about so many tags.
_TAGS_MET, _FEWEST_VISITS = 700, 6
_COMMON, _MOST_COMMON = 0.04, 120


@dataclass
class Centroids:
    """`matrix` is features × tags: CSR, or dense with the tags' clusters and their centres.

    The `common` tags are on every row's list, since they are likely however far off they lie.
    """

    matrix: Any
    common: np.ndarray
    clusters: np.ndarray | None = None
    centres: np.ndarray | None = None

    @classmethod
    def fit(cls, sums: Matrix, shares: np.ndarray, seed: int) -> "Centroids":
        """From the sum of each tag's rows, and its share of all rows."""
        common = np.argsort(-shares, kind="stable")[:_MOST_COMMON]
        common = np.sort(common[shares[common] > _COMMON]).astype(np.int32)
        if sparse.issparse(sums):
            kept = unit_rows(largest_entries(sums, _FEATURES_A_TAG))
            return cls(largest_entries(sparse.csr_array(kept.T), _TAGS_A_FEATURE), common)
        units, rng = unit_rows(sums), np.random.default_rng(seed)
        centres = unit_rows(choose_landmarks(units, int(len(units) ** 0.5), rng))
        return cls(units.T, common, (units @ centres.T).argmax(axis=1), centres)

    def nearest(self, X: Matrix, n: int) -> Tags:
        """For each of these unit rows, the common tags and at most `n` near ones."""
        n_tags = self.matrix.shape[1]
        tags = np.full((X.shape[0], n), n_tags, np.int32)
        cosines = np.full(tags.shape, -2, np.float32)
        if self.clusters is None or self.centres is None:
            posted = self.matrix
            parts = X.indptr, X.indices, X.data, posted.indptr, posted.indices, posted.data
            _search_postings(*parts, np.zeros(n_tags, np.float32), tags, cosines)
        else:
            n_visits = max(_FEWEST_VISITS, _TAGS_MET * len(self.centres) // n_tags)
            n_visits = min(n_visits, len(self.centres))
            visited = np.argpartition(X @ self.centres.T, -n_visits, axis=1)[:, -n_visits:]
            visits = np.argsort(visited.ravel().astype(np.uint16), kind="stable") // n_visits
            ends = np.bincount(visited.ravel(), minlength=len(self.centres)).cumsum()
            for cluster, rows in enumerate(np.split(visits, ends[:-1])):
                if len(rows):
                    own = np.flatnonzero(self.clusters == cluster)
                    _offer_all(X[rows] @ self.matrix[:, own], rows, own, tags, cosines)
        tags = np.sort(np.hstack([tags, np.tile(self.common, (len(tags), 1))]), axis=1)
        found = np.diff(tags, axis=1, append=n_tags) > 0
        starts = np.r_[0, found.sum(axis=1).cumsum()].astype(np.int32)
        return sparse.csr_array((found[found], tags[found], starts), (len(tags), n_tags))


def unit_rows(X: Matrix) -> Matrix:
    """The rows at a length of one, in float32."""
    if not sparse.issparse(X):
        return (X / (np.linalg.norm(X, axis=1, keepdims=True) + 1e-30)).astype(np.float32)
    rows = rows_of(X)
    lengths = np.sqrt(np.bincount(rows, X.data**2, X.shape[0]), dtype=np.float32) + 1e-30
    values = X.data.astype(np.float32, copy=False)
    if np.abs(lengths[np.diff(X.indptr) > 0] - 1).max(initial=0) > 1e-4:
        values = values / lengths[rows]
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def largest_entries(matrix: Any, n: int) -> Any:
    """A CSR array with only the `n` entries of each row that are largest in size."""
    kept, sizes = np.ones(matrix.nnz, bool), np.abs(matrix.data)
    for row in np.flatnonzero(np.diff(matrix.indptr) > n):
        start, stop = matrix.indptr[row : row + 2]
        kept[start + np.argpartition(sizes[start:stop], -n)[:-n]] = False
    starts = np.r_[0, np.minimum(np.diff(matrix.indptr), n).cumsum()].astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


@compiled
def _offer(tags: np.ndarray, cosines: np.ndarray, tag: int, cosine: float) -> None:
    """Put a tag in place of the worst in a heap, whose root that is."""
    at = 0
    while 2 * at + 1 < len(tags):
        child = 2 * at + 1
        if child + 1 < len(tags) and cosines[child + 1] < cosines[child]:
            child += 1
        if cosines[child] >= cosine:
            break
        tags[at], cosines[at], at = tags[child], cosines[child], child
    tags[at], cosines[at] = tag, cosine


@compiled
def _offer_all(
    offered: np.ndarray, rows: np.ndarray, own: np.ndarray, tags: np.ndarray, cosines: np.ndarray
) -> None:
    for line, row in enumerate(rows):
        for column, tag in enumerate(own):
            if offered[line, column] > cosines[row, 0]:
                _offer(tags[row], cosines[row], tag, offered[line, column])


@compiled
def _search_postings(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    posting_starts: np.ndarray,
    posted_tags: np.ndarray,
    posted_values: np.ndarray,
    totals: np.ndarray,
    tags: np.ndarray,
    cosines: np.ndarray,
) -> None:
    met = np.empty(len(totals) + 1, np.uint32)
    for row in range(len(tags)):
        n_met = 0
        for entry in range(starts[row], starts[row + 1]):
            feature, value = features[entry], values[entry]
            for post in range(
                np.uint64(posting_starts[feature]), np.uint64(posting_starts[feature + 1])
            ):
                tag = np.uint32(posted_tags[post])
                met[np.uint64(n_met)] = tag
                n_met += (totals[tag] == 0) & (n_met < len(totals))
                totals[tag] += value * posted_values[post]
        for tag in met[:n_met]:
            if totals[tag] > max(cosines[row, 0], 0):
                _offer(tags[row], cosines[row], tag, totals[tag])
            totals[tag] = 0
