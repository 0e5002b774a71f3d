"""The cells that are judged: each row's given tags, and the absent ones that score best."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

_FEW_ROWS = 5


@dataclass
class Cells:
    """Cells in the order of a CSR matrix, with what the scorer says of each.

    Attributes
    ----------
    foreseen : array
        The chance that the tag is true, from the row's features alone.
    believed : array
        The log-odds that a given tag is no accident, from the row's whole set of tags.
    company : array
        What the row's other tags add to those log-odds.
    own : array or None
        What Sieve's own scorer foresees, if `foreseen` comes from the user's model.
    """

    shape: tuple[int, int]
    rows: np.ndarray
    tags: np.ndarray
    given: np.ndarray
    foreseen: np.ndarray
    believed: np.ndarray
    company: np.ndarray
    own: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def guided(self, chances: np.ndarray) -> "Cells":
        """The same cells with the user's chances in the scorer's place."""
        return replace(self, foreseen=chances.astype(float), own=self.foreseen)

    def row_sums(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the sum of `values` over its row."""
        return np.bincount(self.rows, values, self.shape[0])[self.rows]

    def matrix(self, values: np.ndarray) -> Any:
        """The values as a CSR array, in which even a zero is stored."""
        starts = self.rows.searchsorted(np.arange(self.shape[0] + 1)).astype(np.int32)
        return sparse.csr_array((values, self.tags.astype(np.int32), starts), self.shape)


def solidity(n_rows: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far a tag on so many rows can be judged, and may sway the other tags."""
    return 1 - np.exp(-((n_rows / _FEW_ROWS) ** 2))


def best_cells(
    scores: np.ndarray, given: np.ndarray, n_absent: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and tags of the cells to judge, from dense scores."""
    chosen = np.ones(given.shape, bool)
    if n_absent < given.shape[1]:
        absent = np.where(given, -np.inf, scores)
        best = np.argpartition(absent, -n_absent, axis=1)[:, -n_absent:]
        chosen = given.copy()
        np.put_along_axis(chosen, best, True, axis=1)
    return np.divmod(np.flatnonzero(chosen), given.shape[1])
