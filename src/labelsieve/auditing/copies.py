"""Copies of a row, which would vouch for each other's tags if all were learned from."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.features.frames import row_hashes
from labelsieve.io import Layout
from labelsieve.validation import TagMatrix, is_frame

# Features that take fewer values than this sort rows into kinds, and equal rows are no accident.
_FEWEST_DISTINCT, _LEAST_DISTINCT_SHARE = 50, 0.1


def find_originals(X: Any, given: TagMatrix, layout: Layout | None) -> np.ndarray:
    """For each row, the position of the first row of which it is a copy, or else its own.

    Rows with the same features are copies if all have the same tags. If any differ, the rows were
    tagged apart, and what they agree on is evidence.
    """
    own = np.arange(len(given))
    if _are_coarse(X, layout):
        return own
    _, firsts, kinds = np.unique(_hashes(X, layout), return_index=True, return_inverse=True)
    if len(firsts) < max(_FEWEST_DISTINCT, _LEAST_DISTINCT_SHARE * len(own)):
        return own
    originals = firsts[kinds]
    later = np.flatnonzero(originals != own)
    differing = later[(given[later] != given[originals[later]]).any(axis=1)]
    return np.where(np.isin(kinds, kinds[differing]), own, originals)


def pooled_verdicts(verdicts: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Each original takes its copies' verdicts on the tags where it has none of its own."""
    pooled = verdicts.copy()
    is_copy = originals != np.arange(len(originals))
    for row in np.flatnonzero(is_copy & ~np.isnan(verdicts).all(axis=1)):
        original = pooled[originals[row]]
        np.copyto(original, verdicts[row], where=np.isnan(original))
    return pooled


def _are_coarse(X: Any, layout: Layout | None) -> bool:
    """Whether rows are only categories, or so few numbers that they may stand for those."""
    if is_frame(X):
        return layout is not None and set(layout.features.values()) == {"category"}
    return bool((X.nnz if sparse.issparse(X) else np.count_nonzero(X)) < 3 * X.shape[0])


def _hashes(X: Any, layout: Layout | None) -> np.ndarray:
    if is_frame(X):
        return row_hashes(X, layout or Layout())
    if not sparse.issparse(X):
        return np.array([hash(row.tobytes()) for row in X])
    rows = (slice(*ends) for ends in pairwise(X.indptr.tolist()))
    return np.array([hash((X.indices[at].tobytes(), X.data[at].tobytes())) for at in rows])
