"""Products of a dense or sparse float32 matrix with a narrow dense panel."""

import numpy as np
from scipy import sparse

from labelsieve.jit import compiled
from labelsieve.validation import Matrix

# Wide enough for vector loops to pay, and narrow enough for a panel to stay in cache.
PANEL_WIDTH = 256


def times_panel(left: Matrix, panel: np.ndarray) -> np.ndarray:
    """Return `left @ panel`."""
    if not sparse.issparse(left):
        return left @ panel
    return _sparse_product(left.indptr, left.indices, left.data, panel)


def inner_products(left: Matrix, right: Matrix) -> np.ndarray:
    """Return `left @ right.T`, dense, where `right` has few rows."""
    if not sparse.issparse(right):
        return times_panel(left, right.T)
    if not sparse.issparse(left):
        return left @ right.toarray().T
    # The panel holds only the features that `right` uses. All others share its first row, of zeros.
    used = np.zeros(right.shape[1], dtype=bool)
    used[right.indices] = True
    slot_of = np.cumsum(used, dtype=np.int32) * used
    panel = np.zeros((np.count_nonzero(used) + 1, right.shape[0]), np.float32)
    row_of_entry = np.repeat(np.arange(right.shape[0]), np.diff(right.indptr))
    np.add.at(panel, (slot_of[right.indices], row_of_entry), right.data)
    return _sparse_product(left.indptr, slot_of.take(left.indices), left.data, panel)


def _sparse_product(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, panel: np.ndarray
) -> np.ndarray:
    product = np.zeros((len(starts) - 1, panel.shape[1]), np.float32)
    columns = columns.astype(np.int32, copy=False).view(np.uint32)
    _add_rows(starts.astype(np.int64), columns, values, np.ascontiguousarray(panel), product)
    return product


@compiled
def _add_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    for row in range(out.shape[0]):
        entry, stop = starts[row], starts[row + 1]
        # Six entries a pass share one load and one store of the output, which is the bottleneck.
        while entry + 6 <= stop:
            a, b, c = columns[entry], columns[entry + 1], columns[entry + 2]
            d, e, f = columns[entry + 3], columns[entry + 4], columns[entry + 5]
            va, vb, vc = values[entry], values[entry + 1], values[entry + 2]
            vd, ve, vf = values[entry + 3], values[entry + 4], values[entry + 5]
            for k in range(out.shape[1]):
                first = va * panel[a, k] + vb * panel[b, k] + vc * panel[c, k]
                out[row, k] += first + vd * panel[d, k] + ve * panel[e, k] + vf * panel[f, k]
            entry += 6
        for last in range(entry, stop):
            a, va = columns[last], values[last]
            for k in range(out.shape[1]):
                out[row, k] += va * panel[a, k]
