"""SVMs for many rows, in time and memory linear in their number."""

import numpy as np
from scipy import sparse

from labelsieve.kernels import Kernel
from labelsieve.kernels.nystrom import Nystrom
from labelsieve.memory import available_bytes, require_memory
from labelsieve.reporting import note
from labelsieve.solvers.linear import LinearSolution, solve_linear
from labelsieve.solvers.machines import KernelMachines, Training
from labelsieve.validation import Matrix

_LEAST_RANK, _MOST_RANK = 256, 1024
_MOST_FEATURE_BYTES = 2**31
# Few landmarks share any feature with a row this sparse and wide, so a low rank says little of it.
_WIDE = 2000
# Two passes over this many rows already come close to the optimum; fewer rows get more passes.
_ROW_VISITS = 200_000


def train_approximately(
    X: Matrix,
    targets: np.ndarray,
    kernel_name: str,
    C: float,
    gamma: float | str,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Training:
    """Fit linear SVMs by a few passes, on a low-rank form of the kernel where that helps."""
    n_rows = X.shape[0]

    def descend(features: Matrix, penalty: float) -> LinearSolution:
        passes = int(np.clip(_ROW_VISITS // n_rows, 2, 100))
        settings = {"tol": 0.1, "max_passes": passes, "n_jobs": n_jobs}
        return solve_linear(features, targets, penalty, **settings, description="Training SVMs")

    if kernel_name == "linear" or (sparse.issparse(X) and X.shape[1] > _WIDE):
        note(f"Training linear SVMs by a few passes over the {n_rows:,} rows")
        if kernel_name == "rbf":
            C *= _slope_of_rbf(X, gamma)
        linear = descend(X, C).model
        return Training(linear, lambda rows: linear.margins(X[rows], 1), "linear")

    room = min(_MOST_FEATURE_BYTES, available_bytes() // 2)
    rank = min(n_rows, int(np.clip(room // (4 * n_rows) // 64 * 64, _LEAST_RANK, _MOST_RANK)))
    require_memory(4 * n_rows * rank, f"a kernel of rank {rank} on {n_rows:,} rows")
    note(f"Approximating the kernel of {n_rows:,} rows at rank {rank:,}")
    low_rank = Nystrom.fit(X, Kernel.for_rows(X, "rbf", gamma), rank, rng)
    features = low_rank.transform(X, n_jobs)
    solution = descend(features, C)
    model, basis = solution.model, low_rank.basis
    coef = np.ascontiguousarray((low_rank.whitening @ model.coef).T)
    machines = KernelMachines(
        basis, np.arange(len(basis)), coef, model.intercept.astype(np.float32), solution.converged
    )
    return Training(machines, lambda rows: model.margins(features[rows], 1), "low-rank")


def _slope_of_rbf(X: Matrix, gamma: float | str) -> float:
    """How fast the kernel grows with the inner product of two typical rows.

    Wide sparse rows are all about equally far apart, so there the kernel is nearly that line.
    """
    width = Kernel.for_rows(X, "rbf", gamma).gamma
    mean_square_distance = 2 / Kernel.for_rows(X, "rbf", "scale").gamma
    return max(2 * width * float(np.exp(-width * mean_square_distance)), 1e-12)
