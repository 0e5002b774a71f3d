"""Kernel ridge regression of all tags at once, tuned by evidence, with leave-one-out scores.

One eigendecomposition serves every penalty, every tag and every round.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from labelsieve.kernels import Kernel, KernelBasis
from labelsieve.kernels.nystrom import BLOCK_ROWS, Nystrom, choose_landmarks
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.ridge import Scorer, Sums, Targets
from labelsieve.validation import Matrix

_PENALTIES = np.exp(np.linspace(-7, 7, 36))
# Raising the eigenvalues to a power acts much like widening the kernel.
_POWERS = (1.0, 1.3, 1.6, 2.0)
_POWER_LOG_PRIOR = (-8.0, -2.0, 0.0, -2.0)

_SMALLEST_EIGENVALUE = 1e-3
_WIDTH_ROWS = 500


@dataclass
class KernelDesign:
    """The centred kernel against the basis, and for the sample the squared eigenvectors."""

    values: np.ndarray
    originals: np.ndarray
    weights: np.ndarray
    squares: np.ndarray | None = None


@dataclass
class KernelFit:
    """A regression, in which each group of tags is rotated into independent outputs."""

    scorer: Scorer
    coef: np.ndarray
    means: np.ndarray
    shrinkage: np.ndarray
    rotations: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    n_rows: int

    def held_out(self, design: KernelDesign, targets: np.ndarray) -> np.ndarray:
        """Scores without the row and its copies, less the mean of the other rows' targets.

        Outside the sample a row has so little leverage that the average stands in for it.
        """
        scores, targets = design.values @ self.coef, targets - self.means
        errors = targets - scores
        if design.squares is None:
            leverage = self.shrinkage.sum(axis=0, keepdims=True) / self.n_rows
        else:
            leverage = design.squares @ self.shrinkage
            targets, errors = (_mean_of_copies(own, design.originals) for own in (targets, errors))
        own_part = 1 / np.maximum(1 - 1 / self.n_rows - leverage, 1e-4) - 1
        for tags, rotation, inverse in self.rotations:
            scores[:, tags] -= (errors[:, tags] @ rotation * own_part[:, tags]) @ inverse
        return scores + targets / max(1, self.n_rows - 1)


class KernelRidge:
    """A kernel against `rank` landmarks, or against all rows if there are no more.

    It is the RBF kernel, or else the linear one, whose model needs no rows and is quick to apply.
    """

    block_rows = 4 * BLOCK_ROWS

    def __init__(
        self,
        rows: Rows,
        rank: int,
        groups: list[np.ndarray],
        rng: np.random.Generator,
        n_jobs: int | None,
        is_linear: bool = False,
    ) -> None:
        sample, self.groups, self.n_rows = rows.sample, groups, rows.n_distinct
        X, roots = sample.X, np.sqrt(sample.weights, dtype=np.float32)[:, None]
        firsts = np.unique(sample.originals, return_index=True)[1]
        distinct = X if len(firsts) == len(sample) else X[firsts]
        kernel = _linear_kernel(X) if is_linear else _choose_kernel(distinct, rng)
        shares = (rows.weights / rows.weights.sum()).astype(np.float32)
        if rows.n_rows <= rank:
            # A near-copy takes its original's features, which makes holding both out exact.
            self.basis = kernel.against(X if self.n_rows == len(sample) else X[sample.originals])
            values, squares = self._decompose_exactly(shares, roots, n_jobs)
        else:
            self.basis = kernel.against(choose_landmarks(distinct, rank, rng, n_jobs))
            values, squares = self._decompose_by_landmarks(rows, shares, roots, n_jobs)
        self.design: Callable[[Block], KernelDesign] = partial(_design, self.basis, self.centre)
        self.sample_design = KernelDesign(values, sample.originals, sample.weights, squares)

    def _decompose_exactly(
        self, shares: np.ndarray, roots: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sample's centred kernel and its squared eigenvectors."""
        values = self.basis.gram(n_jobs)
        self.centre = shares @ values
        values -= self.centre
        self.eigenvalues, vectors = _eigenpairs(
            (values - (values @ shares)[:, None]) * roots * roots.T
        )
        self.to_vectors = vectors * roots
        self.to_vectors -= np.outer(shares, self.to_vectors.sum(axis=0))
        self.to_vectors /= self.eigenvalues
        vectors /= roots
        return values, np.square(vectors, out=vectors)

    def _decompose_by_landmarks(
        self, rows: Rows, shares: np.ndarray, roots: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        X = rows.sample.X
        values = np.empty((X.shape[0], len(self.basis)), np.float32)
        pieces = blocks(len(values), BLOCK_ROWS // 4)

        def fill(at: slice | None) -> np.ndarray:
            if at is None:  # One long task, beside the short ones.
                return Nystrom.on(self.basis).whitening
            values[at] = self.basis(X[at])
            return shares[at] @ values[at]

        def centred_gram(at: slice) -> np.ndarray | int:
            values[at] -= self.centre
            return _gram(values[at] * roots[at]) if rows.is_whole else 0

        whitening, *means = run_tasks(fill, [None, *pieces], n_jobs)
        self.centre = np.sum(means, axis=0)
        gram: Any = sum(run_tasks(centred_gram, blocks(len(values), -(-len(values) // 8)), n_jobs))
        if not rows.is_whole:
            work = partial(_gram_sums, partial(_design, self.basis, self.centre))
            gram, sums = rows.total(work, self.block_rows)
            shift = sums / self.n_rows
            gram = gram - np.outer(sums, shift)
            self.centre += shift
            values -= shift
        whitened = _product(_product(whitening.T, gram, n_jobs), whitening, n_jobs)
        self.eigenvalues, vectors = _eigenpairs(whitened)
        vectors = _product(whitening, vectors, n_jobs)
        self.to_vectors = (vectors / np.sqrt(self.eigenvalues)).astype(np.float32)
        squares = np.empty((len(values), len(self.eigenvalues)), np.float32)
        run_tasks(lambda at: np.square(values[at] @ self.to_vectors, squares[at]), pieces, n_jobs)
        return values, squares

    def fit(self, rows: Rows, targets: Targets, sample_targets: np.ndarray) -> KernelFit:
        """Choose the prior under which the targets are likeliest, and solve."""
        if rows.is_whole:
            sums = _target_sums(self.sample_design, sample_targets, self.groups)
        else:
            sums = rows.total(
                partial(_block_sums, self.design, targets, self.groups), self.block_rows
            )
        crossed, totals, *products = sums
        means, along = totals / self.n_rows, self.to_vectors.T @ crossed.astype(np.float32)
        shrinkage, rotations = np.empty(along.shape, np.float32), []
        for tags, product in zip(self.groups, products, strict=True):
            scatter = product - np.outer(totals[tags], means[tags])
            own = along[:, tags].astype(np.float64)
            shrinkage[:, tags], rotation = _learn_prior(self.eigenvalues, own, scatter, self.n_rows)
            inverse = linalg.inv(rotation)
            along[:, tags] = (own @ rotation * shrinkage[:, tags]) @ inverse
            rotations.append((tags, rotation, inverse))
        coef = self.to_vectors @ along
        return KernelFit(self._scorer(coef), coef, means, shrinkage, rotations, self.n_rows)

    def leading(self, count: int) -> Scorer:
        """The map to the kernel's first principal components."""
        first = self.eigenvalues[:count]
        spreads = np.sqrt(first / first.sum() * self.n_rows)
        return self._scorer((self.to_vectors[:, :count] * spreads).astype(np.float32))

    def _scorer(self, coef: np.ndarray) -> Scorer:
        intercept = -(self.centre.astype(np.float64) @ coef)
        if self.basis.kernel.name == "rbf":
            return Scorer(self.basis, coef, intercept)
        columns = np.flatnonzero(np.bincount(self.basis.rows.indices))
        if len(columns) > self.basis.rows.shape[1] / 2:
            return Scorer(None, self.basis.rows.T @ coef, intercept)
        return Scorer(None, self.basis.rows[:, columns].T @ coef, intercept, columns)


def _linear_kernel(X: Matrix) -> Kernel:
    return Kernel("linear", 1.0, np.zeros(X.shape[1]))


def _mean_of_copies(values: np.ndarray, originals: np.ndarray) -> np.ndarray:
    _, groups, sizes = np.unique(originals, return_inverse=True, return_counts=True)
    if len(sizes) == len(values):
        return values
    return (sparse.csr_array((1 / sizes[groups], (groups, range(len(groups))))) @ values)[groups]


def _product(left: np.ndarray, right: np.ndarray, n_jobs: int | None) -> np.ndarray:
    return np.vstack(run_tasks(lambda at: left[at] @ right, blocks(len(left), 256), n_jobs))


def _gram(values: np.ndarray) -> np.ndarray:
    return values.T @ values


def _choose_kernel(X: Matrix, rng: np.random.Generator) -> Kernel:
    """A width between the distance to a near row and that to a typical one.

    In many dimensions the two are alike. In few, this leaves room for fine detail.
    """
    kernel = Kernel.for_rows(X)
    some = X[rng.choice(X.shape[0], min(X.shape[0], _WIDTH_ROWS), replace=False)]
    similarity = kernel.gram(some, 1)
    nearest = similarity.max(axis=1, where=similarity < 1 - 1e-4, initial=np.exp(-2))
    near = np.median(-np.log(nearest))
    # More rows can support a narrower kernel.
    sharpness = np.clip(X.shape[0] ** (1 / 3) / 16, 0.5, 0.8) / np.sqrt(max(near, 0.01))
    return Kernel("rbf", float(kernel.gamma * sharpness), kernel.centre)


def _eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenpairs that are more than rounding, largest first."""
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    floor = max(_SMALLEST_EIGENVALUE, 4 * np.finfo(matrix.dtype).eps * values[-1])
    kept = np.flatnonzero(values > floor)[::-1]
    return values[kept], vectors[:, kept]


def _learn_prior(
    eigenvalues: np.ndarray, along: np.ndarray, scatter: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Learn how strong the signal is in each eigenvector, and how tags share it.

    `along` is the targets' projections on the eigenvectors. Returns the share of each that is
    kept, after a rotation of the tags that makes both signal and noise independent.
    """
    if not len(eigenvalues):
        return along, np.eye(len(scatter))
    spectrum, penalty = _best_spectrum(eigenvalues, along, scatter.diagonal(), n_rows)
    noise = (scatter - (along.T * spectrum / (spectrum + penalty)) @ along) / n_rows
    noise += np.diag(0.05 * noise.diagonal().clip(0) + 1e-3)
    signal = prior = noise / penalty
    # The prior counts as this many well-measured directions; more tags have more pairs to overfit.
    firmness = 3 + len(noise) ** 2 / 6
    for _ in range(7):
        strengths, rotation = linalg.eigh(signal, noise, check_finite=False)
        ratios = spectrum[:, None] * strengths.clip(1e-9)
        shrinkage, inverse = ratios / (1 + ratios), rotation.T @ noise
        weights = along @ rotation * shrinkage / np.sqrt(spectrum)[:, None]
        settled = np.sqrt(shrinkage.sum(axis=0) + firmness)
        seen = weights.T @ weights + firmness * rotation.T @ prior @ rotation
        signal = inverse.T @ (seen / np.outer(settled, settled)) @ inverse
    return shrinkage, rotation


def _best_spectrum(
    eigenvalues: np.ndarray, along: np.ndarray, squares: np.ndarray, n_rows: int
) -> tuple[np.ndarray, float]:
    """The power of the eigenvalues and the penalty, by their evidence over all tags."""
    spectra = eigenvalues.astype(np.float64) ** np.array(_POWERS)[:, None]
    spectra *= n_rows / spectra.sum(axis=1, keepdims=True)
    ratios = spectra[:, None] / _PENALTIES[:, None]
    unexplained = np.maximum(squares - (ratios / (1 + ratios)) @ along**2, 1e-4 * n_rows)
    costs = (n_rows - 1) * np.log(unexplained).sum(axis=2)
    costs += len(squares) * np.log1p(ratios).sum(axis=2) - 2 * np.array(_POWER_LOG_PRIOR)[:, None]
    # Their posterior means, which unlike the best move only a little when the data do.
    chances = softmax(-costs / 2)
    spectrum = eigenvalues.astype(np.float64) ** (chances.sum(axis=1) @ _POWERS)
    return spectrum * n_rows / spectrum.sum(), float(
        np.exp(chances.sum(axis=0) @ np.log(_PENALTIES))
    )


def _design(basis: KernelBasis, centre: np.ndarray, block: Block) -> KernelDesign:
    values = basis(block.X)
    values -= centre
    return KernelDesign(values, block.originals, block.weights)


def _gram_sums(design: Callable[[Block], KernelDesign], block: Block) -> Sums:
    values, weights = design(block).values, block.weights.astype(np.float32)
    sums = (weights @ values).astype(np.float64)
    values *= np.sqrt(weights)[:, None]
    return _gram(values).astype(np.float64), sums


def _block_sums(
    design: Callable[[Block], KernelDesign],
    targets: Targets,
    groups: list[np.ndarray],
    block: Block,
) -> Sums:
    own = design(block)
    return _target_sums(own, targets(block, own), groups)


def _target_sums(design: KernelDesign, targets: np.ndarray, groups: list[np.ndarray]) -> Sums:
    weighted = targets * design.weights[:, None]
    crossed = (weighted.astype(np.float32).T @ design.values).T.astype(np.float64)
    return crossed, weighted.sum(axis=0), *(weighted[:, own].T @ targets[:, own] for own in groups)
