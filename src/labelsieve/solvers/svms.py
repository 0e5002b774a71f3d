"""Binary SVMs that share their rows: from features to machines that give margins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from labelsieve.errors import InputError
from labelsieve.kernels import Kernel, KernelBasis
from labelsieve.kernels.products import PANEL_WIDTH, times_panel
from labelsieve.scaling import to_csr
from labelsieve.solvers.smo import SVMSolution, solve_svms
from labelsieve.storable import Storable
from labelsieve.threads import blocks, run_tasks
from labelsieve.validation import Matrix, Seed, check_choice, check_number

KERNELS = ("rbf", "linear", "precomputed")
SOLVERS = ("auto", "exact", "approximate")

# Below this share of non-zero coefficients, the sparse product beats BLAS.
_SPARSE_COEFFICIENTS = 0.25


class Machines(Protocol):
    """Fitted binary classifiers."""

    def margins(self, X: Matrix, n_jobs: int | None = None) -> np.ndarray:
        """Rows × problems, above 0 for the positive class."""


@dataclass
class Training:
    """Machines, and a cheap way to their margins on a slice of the training rows."""

    machines: Machines
    margins_of: Callable[[slice], np.ndarray]
    solver: str = "exact"


@dataclass
class KernelMachines(Storable):
    """SVMs over one set of support rows. `basis` is None if the kernel is precomputed."""

    basis: KernelBasis | None
    support: np.ndarray
    coef: Matrix  # Problems × support rows.
    intercept: np.ndarray
    converged: np.ndarray

    @classmethod
    def from_solution(cls, solution: SVMSolution, basis: KernelBasis | None) -> "KernelMachines":
        """Keep only the rows that are some machine's support vector."""
        coef = solution.dual_coef.T
        used = coef != 0
        support = np.flatnonzero(used.any(axis=0))
        if len(support) < coef.shape[1]:
            coef, basis = coef.take(support, axis=1), None if basis is None else basis[support]
        if np.count_nonzero(used) < _SPARSE_COEFFICIENTS * coef.size:
            coef = to_csr(coef)
        return cls(basis, support, coef, solution.intercept, solution.converged)

    def margins(self, X: Matrix, n_jobs: int | None = None) -> np.ndarray:
        """Rows × problems, above 0 for the positive class."""

        def of_rows(rows: slice) -> np.ndarray:
            if self.basis is None:
                return self.margins_from_kernel(_dense(X[rows]).T)
            return self._from_panel(self.basis.panel(self.basis.kernel.against(X[rows])))

        return np.vstack(run_tasks(of_rows, blocks(X.shape[0], PANEL_WIDTH), n_jobs))

    def margins_from_kernel(self, kernel: np.ndarray) -> np.ndarray:
        """The same, from the kernel between all training rows (down) and a few rows (across)."""
        if len(self.support) < len(kernel):
            kernel = kernel[self.support]
        return self._from_panel(kernel.astype(np.float32, copy=False))

    def _from_panel(self, panel: np.ndarray) -> np.ndarray:
        return times_panel(self.coef, panel).T + self.intercept


def fit_svms(
    X: Matrix,
    targets: np.ndarray,
    kernel: str = "linear",
    C: float = 1.0,
    gamma: float | str = "scale",
    n_jobs: int | None = None,
) -> Machines:
    """Fit one SVM for each column of `targets`: +1, -1, or 0 for a row that it leaves out."""
    return train_svms(X, targets, kernel, C, gamma, "auto", 0, n_jobs).machines


def train_svms(
    X: Matrix,
    targets: np.ndarray,
    kernel: str,
    C: float,
    gamma: float | str,
    solver: str,
    random_state: Seed,
    n_jobs: int | None,
) -> Training:
    """`fit_svms` with a choice of solver, for callers that also score the training rows."""
    check_choice("kernel", kernel, KERNELS)
    check_choice("solver", solver, SOLVERS)
    check_number("C", C, high=1e20, above=True)
    if kernel == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise InputError(f"a precomputed kernel must be a square matrix, not {X.shape}")
        basis, gram = None, np.require(_dense(X), np.float32, "CW")
    else:
        basis = Kernel.for_rows(X, kernel, gamma).against(X)
        gram = basis.gram(n_jobs)
    machines = KernelMachines.from_solution(solve_svms(gram, targets, C, n_jobs=n_jobs), basis)
    return Training(machines, lambda rows: machines.margins_from_kernel(gram[:, rows]))


def _dense(X: Matrix) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
