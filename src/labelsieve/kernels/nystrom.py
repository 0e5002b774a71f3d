"""A low-rank stand-in for a kernel, built on a few landmark rows (the Nyström method)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from labelsieve.kernels.exact import Kernel, KernelBasis
from labelsieve.kernels.products import inner_products
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.validation import Matrix

BLOCK_ROWS = 2048

_ROWS_PER_LANDMARK = 20
_DENSE_CELLS = 2**22
# Directions that the landmarks span by less than this are mostly float32 rounding.
_JITTER = 3e-3


@dataclass
class Nystrom:
    """Maps rows to features whose inner products approximate a kernel.

    A linear model `transform(X) @ w` equals `basis(X) @ (whitening @ w)`, which is cheaper.
    """

    basis: KernelBasis
    whitening: np.ndarray

    @classmethod
    def fit(cls, X: Matrix, kernel: Kernel, rank: int, rng: np.random.Generator) -> "Nystrom":
        """Choose at most `rank` landmarks for the rows of `X`."""
        return cls.on(kernel.against(choose_landmarks(X, rank, rng)))

    @classmethod
    def on(cls, basis: KernelBasis) -> "Nystrom":
        """Build the map on given landmarks."""
        gram = basis.gram(1).astype(np.float64)
        gram[np.diag_indices_from(gram)] += _JITTER * (gram.diagonal().mean() or 1)
        inverse, _ = linalg.lapack.dtrtri(linalg.cholesky(gram, check_finite=False))
        return cls(basis, inverse.astype(np.float32))

    def transform(self, X: Matrix, n_jobs: int | None = 1) -> np.ndarray:
        """The features of these rows, in float32."""
        features = np.empty((X.shape[0], len(self.basis)), np.float32)

        def fill(rows: slice) -> None:
            np.matmul(self.basis(X[rows]), self.whitening, out=features[rows])

        run_tasks(fill, blocks(X.shape[0], BLOCK_ROWS), n_jobs)
        return features


def choose_landmarks(
    X: Matrix, rank: int, rng: np.random.Generator, n_jobs: int | None = 1
) -> Matrix:
    """Draw `rank` rows, and move each to the mean of the rows nearest to it.

    That one step of k-means is worth about as much as twice the rank. Very wide sparse rows stay
    where they are, since their means would not be sparse.
    """
    n_rows, n_columns = X.shape
    if n_rows <= rank:
        return X
    pool = X[rng.choice(n_rows, min(n_rows, _ROWS_PER_LANDMARK * rank), replace=False)]
    if sparse.issparse(X) and rank * n_columns > _DENSE_CELLS:
        return pool[:rank]
    points = Kernel.for_rows(pool).against(pool)
    seeds = points[:rank]

    def nearest_seeds(rows: slice) -> np.ndarray:
        return (inner_products(points.rows[rows], seeds.rows) - seeds.half_squares).argmax(axis=1)

    nearest = np.concatenate(run_tasks(nearest_seeds, blocks(len(points), BLOCK_ROWS // 2), n_jobs))
    _, cluster, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
    means = sparse.csr_array((1 / sizes[cluster], (cluster, np.arange(len(cluster))))) @ pool
    return means.toarray() if sparse.issparse(means) else means
