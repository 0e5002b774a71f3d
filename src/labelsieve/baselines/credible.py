"""PARTICLE's first stage: propagate candidates between neighbours, and keep the credible ones."""

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from labelsieve.baselines.scores import min_max
from labelsieve.kernels.neighbors import squared_distances
from labelsieve.validation import Matrix, TagMatrix

_MAX_STEPS = 1000
_TOLERANCE = 1e-5


def reconstruction_weights(X: Matrix, neighbors: np.ndarray) -> np.ndarray:
    """The non-negative mix of its neighbours that is nearest to each row, scaled to sum to 1."""
    weights = np.array(
        [
            nnls(points[1:].T, points[0], maxiter=100 * len(points))[0]
            for points in _local_coordinates(X, np.c_[np.arange(len(neighbors)), neighbors])
        ]
    )
    return _unit_sums(weights)


def propagate(Y: TagMatrix, neighbors: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    """Each candidate's confidence after label propagation, rebalanced and stretched to 0 to 1."""
    graph, candidates = _graph(neighbors, alpha * weights), Y.astype(float)
    confidence = _unit_sums(candidates)
    anchor = (1 - alpha) * confidence
    for _ in range(_MAX_STEPS):
        previous, confidence = confidence, _unit_sums((graph @ confidence + anchor) * candidates)
        if _spectral_norm_is_below(confidence - previous, _TOLERANCE):
            break
    mass = confidence.sum(axis=0)
    return min_max(confidence * candidates.sum(axis=0) / np.where(mass > 0, mass, 1))


def credible_tags(
    Y: TagMatrix,
    confidence: np.ndarray,
    neighbors: np.ndarray,
    distances: np.ndarray,
    threshold: float,
) -> TagMatrix:
    """The candidates that a row's neighbours support, which always include its best one."""
    # A lone neighbour would get a weight of 0.
    closeness = 1 - _unit_sums(distances) if distances.shape[1] > 1 else np.ones_like(distances)
    support = min_max(_graph(neighbors, closeness) @ confidence)
    credible = support >= threshold
    credible[np.arange(len(Y)), np.where(Y, support, -1).argmax(axis=1)] = True
    return credible & Y


def _local_coordinates(X: Matrix, groups: np.ndarray) -> np.ndarray:
    """Each group of rows in as many dimensions as it has rows, with their inner products kept."""
    n_groups, size = groups.shape
    first, second = np.triu_indices(size, 1)
    apart = squared_distances(X, X, groups[:, first].ravel(), groups[:, second].ravel())
    norms = (X.astype(np.float64, copy=False) ** 2).sum(axis=1)[groups]
    products = (norms[:, :, None] + norms[:, None, :]) / 2
    products[:, first, second] -= apart.reshape(n_groups, -1) / 2
    values, vectors = np.linalg.eigh(products, "U")
    values = values / np.maximum(values[:, -1:], np.finfo(float).tiny)
    return vectors * np.sqrt(np.where(values > 1e-14, values, 0))[:, None, :]


def _graph(neighbors: np.ndarray, weights: np.ndarray) -> Matrix:
    n_rows, k = neighbors.shape
    starts = np.arange(n_rows + 1) * k
    graph = sparse.csr_array(
        (weights.ravel(), neighbors.ravel(), starts), shape=(n_rows, n_rows), copy=True
    )
    graph.eliminate_zeros()
    return graph


def _unit_sums(values: np.ndarray) -> np.ndarray:
    sums = values @ np.ones(values.shape[1])
    return values / np.where(sums > 0, sums, 1)[:, None]


def _spectral_norm_is_below(A: np.ndarray, limit: float) -> bool:
    # The Frobenius norm settles most steps, at a fraction of the cost.
    if np.vdot(A, A) >= limit**2 * A.shape[1]:
        return False
    return bool(np.linalg.eigvalsh(A.T @ A)[-1] < limit**2)
