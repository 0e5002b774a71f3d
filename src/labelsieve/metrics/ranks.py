"""Where each true tag stands among its row's scores, which is all that ranking measures need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.data import Tags, as_tags
from labelsieve.data.tags import rows_of
from labelsieve.errors import InputError
from labelsieve.metrics.matching import check_shapes
from labelsieve.runtime.threads import blocks
from labelsieve.validation import in_order_of, index_of

_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class Ranks:
    """For each entry of `truth`: how many tags score `above` it, and how many are `tied` with it.

    `tied` counts the tag itself, and `later` those of them that are in a later column.
    """

    truth: Tags
    above: np.ndarray
    tied: np.ndarray
    later: np.ndarray

    @classmethod
    def of(cls, truth: Any, scores: Any, n_unscored: int = 0) -> "Ranks":
        """Ranks that were found earlier may stand for `scores`. The last tags may have none."""
        if isinstance(scores, cls):
            return scores
        truth, scores = as_tags(truth, "truth")[0], in_order_of(index_of(truth), scores, "scores")
        scores = sparse.csr_array(scores) if sparse.issparse(scores) else np.asarray(scores)
        check_shapes((truth.shape[0], truth.shape[1] - n_unscored), scores, "scores")
        runs = blocks(truth.shape[0], _BLOCK_CELLS // _width(scores))
        return cls(truth, *np.hstack([_counts(truth[own], scores[own], own.start) for own in runs]))

    @property
    def rows(self) -> np.ndarray:
        """The row of each true tag."""
        return rows_of(self.truth)

    @property
    def n_true(self) -> np.ndarray:
        """The number of true tags of each row."""
        return np.diff(self.truth.indptr)

    @property
    def places(self) -> np.ndarray:
        """Each true tag's rank from 1, where the later of two tied tags ranks better."""
        return self.above + self.later + 1

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Each row's sum of a value for each true tag."""
        return np.bincount(self.rows, values, self.truth.shape[0])

    def true_up_to(self, ranks: np.ndarray) -> np.ndarray:
        """For each true tag, how many of its row's have `ranks` no greater than its own."""
        keys = self.rows * (self.truth.shape[1] + 1) + ranks
        return np.sort(keys).searchsorted(keys, "right") - self.truth.indptr[self.rows]


def best_tags(scores: Any) -> np.ndarray:
    """The column of each row's highest score."""
    values, columns = _listed(scores)
    return columns[np.arange(len(values)), values.argmax(axis=1)].clip(0)


def _width(scores: Any) -> int:
    is_sparse = sparse.issparse(scores)
    return max(1, int(np.diff(scores.indptr).max()) if is_sparse else scores.shape[1])


def _listed(scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scores and their columns. Sparse rows are filled up with the lowest score."""
    if not sparse.issparse(scores):
        values = scores if scores.dtype.kind == "f" else scores.astype(float)
        return values, np.broadcast_to(np.arange(values.shape[1]), values.shape)
    is_stored = np.arange(_width(scores)) < np.diff(scores.indptr)[:, None]
    values, columns = np.full(is_stored.shape, -np.inf), np.full(is_stored.shape, -1)
    values[is_stored], columns[is_stored] = scores.data, scores.indices
    return values, columns


def _counts(truth: Tags, scores: Any, first_row: int) -> np.ndarray:
    values, columns = _listed(scores)
    if np.isnan(values.max()):
        raise InputError(f"scores[{first_row + np.isnan(values).any(axis=1).argmax()}] holds a NaN")
    n_tags, all_rows = truth.shape[1], rows_of(truth)
    counts = np.empty((3, truth.nnz), np.int64)
    for cells in blocks(truth.nnz, _BLOCK_CELLS // values.shape[1]):
        rows, tags = all_rows[cells], truth.indices[cells, None]
        others = values[rows]
        if values.shape[1] == n_tags and not sparse.issparse(scores):
            own, is_later = np.take_along_axis(others, tags, 1), columns[0] > tags
        else:
            own = np.where(columns[rows] == tags, others, -np.inf).max(axis=1, keepdims=True)
            is_later = columns[rows] > tags
        is_above, is_tied = others > own, others == own
        above, tied, later = map(_row_counts, (is_above, is_tied, is_tied & is_later))
        # A tag at the very bottom also ties with all those that are not listed.
        low = np.flatnonzero(own == -np.inf)
        tied[low] = n_tags - above[low]
        later[low] = n_tags - 1 - tags[low, 0] - _row_counts(is_above[low] & is_later[low])
        counts[:, cells] = above, tied, later
    return counts


def _row_counts(flags: np.ndarray) -> np.ndarray:
    return np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1, dtype=np.int64)
