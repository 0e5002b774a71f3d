"""Copies of a row, which would vouch for each other's tags if all were learned from.

Each predicts the other's false tags perfectly, so they also tune the regression to memorise.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from labelsieve.validation import Matrix, TagMatrix

# Features that take fewer values than this sort rows into kinds, and equal rows are no accident.
_FEWEST_DISTINCT, _LEAST_DISTINCT_SHARE, _FEWEST_ENTRIES = 50, 0.1, 3
_TYPICAL_ROWS = 200


def find_originals(X: Matrix, given: TagMatrix) -> np.ndarray:
    """For each row, the position of the first row of which it is a copy, or else its own.

    Rows with the same features are copies if all have the same tags. If any differ, the rows were
    tagged apart, and what they agree on is evidence.
    """
    own = np.arange(len(given))
    if _entries_per_row(X) < _FEWEST_ENTRIES:
        return own
    _, firsts, kinds = np.unique(_hashes(X), return_index=True, return_inverse=True)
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


def _entries_per_row(X: Matrix) -> float:
    """Scaling moves the zeros of a dense matrix, so there its medians stand for them."""
    if sparse.issparse(X):
        return float(X.nnz / X.shape[0])
    some = X[:: max(1, len(X) // _TYPICAL_ROWS)]
    return np.count_nonzero(some != np.median(some, axis=0)) / len(some)


def _hashes(X: Matrix) -> np.ndarray:
    if not sparse.issparse(X):
        return np.array([hash(row.tobytes()) for row in X])
    rows = (slice(*ends) for ends in pairwise(X.indptr.tolist()))
    return np.array([hash((X.indices[at].tobytes(), X.data[at].tobytes())) for at in rows])
