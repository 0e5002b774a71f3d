"""What ML-kNN and PARTICLE share: the size of a neighbourhood, and Bayes' rule on its counts."""

import numpy as np

from labelsieve.reporting import note
from labelsieve.validation import TagMatrix, check_number


def usable_neighbors(n_neighbors: int, n_rows: int) -> int:
    """`n_neighbors`, or all the other rows if there are fewer."""
    check_number("n_neighbors", n_neighbors, 1, whole=True)
    if n_neighbors >= n_rows:
        note(f"Using {n_rows - 1} neighbours instead of {n_neighbors}: there are {n_rows} rows.")
    return int(min(n_neighbors, n_rows - 1))


def sum_over_neighbors(values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Add up, for each query, its neighbours' rows of the whole numbers `values`."""
    total = np.zeros((len(neighbors), values.shape[1]), np.int32)
    for nth in neighbors.T:
        total += values[nth]
    return total


def log_odds_table(counts: np.ndarray, Y: TagMatrix, n_levels: int, smoothing: float) -> np.ndarray:
    """The posterior log-odds of each tag at each level of its count, as (levels, tags)."""
    n_tags = Y.shape[1]
    cells = (counts.astype(np.intp) * 2 + Y) * n_tags + np.arange(n_tags)
    seen = np.bincount(cells.ravel(), minlength=n_levels * 2 * n_tags).reshape(n_levels, 2, n_tags)
    totals = seen.sum(axis=0)
    above, below = (smoothing + totals) * (smoothing + seen), smoothing * n_levels + totals
    # One division of exact products, so that equal odds are equal in floating point too.
    return np.log((above[:, 1] * below[0]) / (above[:, 0] * below[1]))


def look_up(table: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each tag's entry in a (levels, tags) table at its count."""
    return table[counts, np.arange(table.shape[1])]
