"""A small squared-hinge SVM for each tag, by a few passes of dual coordinate descent.

Reading a feature's weight costs a cache line in any case. So that line holds sixteen models: the
one that is kept, and one without each of fifteen folds, which give held-out scores for nothing.
"""

from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.runtime.jit import compiled
from labelsieve.runtime.lanes import N_LANES, add_scaled, aligned_floats, load, store, zeros

# The bias stays at -1. A score is the margin, plus this many times the cosine with the centroid.
_CENTROID = 4.0
_COST, _SMALLEST_WEIGHT = 0.2, 0.02

_Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


def solve_tags(
    X: Any, folds: np.ndarray, weights: np.ndarray, n_sweeps: int, signs: Any
) -> tuple[Any, np.ndarray]:
    """Fit each line of `signs`, which is tags × rows: a side, times the entry's weight.

    Returns the models' weights, and each entry's held-out score.
    """
    models = aligned_floats(X.shape[1], N_LANES)
    models.fill(0)
    scores = np.empty(signs.nnz, np.float32)
    problems = signs.indptr, signs.indices, signs.data
    parts = _solve(X.indptr, X.indices, X.data, folds, weights, n_sweeps, *problems, models, scores)
    return sparse.csr_array(parts, (signs.shape[0], X.shape[1])), scores


def margins(X: Any, weights: Any, listed: Any) -> np.ndarray:
    """The score of each entry of `listed`, which is rows × tags."""
    order = np.argsort(listed.indices, kind="stable")
    rows = np.repeat(np.arange(X.shape[0]), np.diff(listed.indptr))[order]
    scores = np.empty(listed.nnz, np.float32)
    parts = X.indptr, X.indices, X.data, weights.indptr, weights.indices, weights.data
    scores[order] = _margins(*parts, rows, listed.indices[order], np.zeros(X.shape[1], np.float32))
    return scores


@compiled
def _dot(X: _Csr, row: int, models: np.ndarray) -> Any:
    starts, features, values = X
    # Two sums, so that one need not wait for the other.
    even = odd = zeros()
    entry, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
    while entry + np.uint64(1) < end:
        even = add_scaled(even, values[entry], load(models, features[entry]))
        entry += np.uint64(1)
        odd = add_scaled(odd, values[entry], load(models, features[entry]))
        entry += np.uint64(1)
    if entry < end:
        even = add_scaled(even, values[entry], load(models, features[entry]))
    return add_scaled(even, np.float32(1), odd)


@compiled
def _add(X: _Csr, row: int, steps: Any, models: np.ndarray) -> None:
    starts, features, values = X
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        feature = features[entry]
        store(models, feature, add_scaled(load(models, feature), values[entry], steps))


@compiled
def _solve(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    n_sweeps: int,
    tag_starts: np.ndarray,
    tag_rows: np.ndarray,
    tag_signs: np.ndarray,
    models: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept_values, kept_features = np.empty(1024, np.float32), np.empty(1024, np.int32)
    ends, size, X = np.zeros(len(tag_starts), np.int32), 0, (starts, features, values)
    lanes, centroids = np.empty(N_LANES, np.float32), np.zeros_like(models)
    every_feature = np.arange(len(models)).astype(features.dtype)
    for tag in range(len(tag_starts) - 1):
        own = slice(tag_starts[tag], tag_starts[tag + 1])
        rows = tag_rows[own]
        signs = tag_signs[own] * weights[rows]
        _descend(X, rows, signs, folds, n_sweeps, models)
        _add_centroid(X, rows[signs > 0], signs[signs > 0], folds, centroids, models)
        n_entries = 0
        for place, row in enumerate(rows):
            store(lanes, 0, _dot(X, row, models))
            scores[own.start + place] = lanes[folds[row]]
            n_entries += starts[row + 1] - starts[row]
        room = size + min(n_entries, len(models)) + 1
        if room > len(kept_values):
            kept_values = np.resize(kept_values, 2 * room)
            kept_features = np.resize(kept_features, 2 * room)
        if n_entries > len(models):
            size = _move_out(every_feature, models, kept_values, kept_features, size)
        else:
            for row in rows:
                used = features[starts[row] : starts[row + 1]]
                size = _move_out(used, models, kept_values, kept_features, size)
        ends[tag + 1] = size
    return kept_values[:size].copy(), kept_features[:size].copy(), ends


@compiled
def _descend(
    X: _Csr,
    rows: np.ndarray,
    signs: np.ndarray,
    folds: np.ndarray,
    n_sweeps: int,
    models: np.ndarray,
) -> None:
    duals, lanes = np.zeros((len(rows), N_LANES), np.float32), np.empty(N_LANES, np.float32)
    # A large prime stride visits the rows as if shuffled.
    order, one = np.arange(len(rows)) * 2_654_435_761 % max(1, len(rows)), np.float32(1)
    for sweep in range(n_sweeps + 1):
        # With the bias at -1, no other row has anything to correct before the tag's own.
        for at in order if sweep else np.flatnonzero(signs > 0):
            row, side = rows[at], one if signs[at] > 0 else -one
            store(lanes, 0, _dot(X, row, models))
            ridge, n_moved = np.float32(0.5 / _COST) / abs(signs[at]), 0
            for lane in range(N_LANES):
                slack = one - side * (lanes[lane] - one) - ridge * duals[at, lane]
                step = max(slack / (one + ridge), -duals[at, lane]) * np.float32(lane != folds[row])
                duals[at, lane] += step
                lanes[lane] = side * step
                n_moved += step != 0
            if n_moved:
                _add(X, row, load(lanes, 0), models)


@compiled
def _add_centroid(
    X: _Csr,
    rows: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    centroids: np.ndarray,
    models: np.ndarray,
) -> None:
    """`centroids` is room to work in, and is left at zero."""
    lanes, squares = np.empty(N_LANES, np.float32), np.full(N_LANES, 1e-12, np.float32)
    for place, row in enumerate(rows):
        lanes[:] = weights[place]
        lanes[folds[row]] = 0
        _add(X, row, load(lanes, 0), centroids)
    for place, row in enumerate(rows):
        store(lanes, 0, _dot(X, row, centroids))
        lanes[folds[row]] = 0
        squares += weights[place] * lanes
    factors = np.float32(_CENTROID) / np.sqrt(squares)
    for place, row in enumerate(rows):
        lanes[:] = factors * weights[place]
        lanes[folds[row]] = 0
        _add(X, row, load(lanes, 0), models)
        for feature in X[1][X[0][row] : X[0][row + 1]]:
            store(centroids, feature, zeros())


@compiled
def _move_out(
    used: np.ndarray, models: np.ndarray, values: np.ndarray, features: np.ndarray, size: int
) -> int:
    """Append the kept model's weights of some features, and put all its lanes back to zero."""
    for feature in used:
        values[size], features[size] = models[np.uint32(feature), 0], feature
        size += abs(values[size]) > _SMALLEST_WEIGHT
        store(models, feature, zeros())
    return size


@compiled
def _margins(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    weight_starts: np.ndarray,
    weight_features: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    tags: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """The cells come sorted by tag, so each tag's weights are spread out only once."""
    scores = np.zeros(len(rows), np.float32)
    for cell in range(len(rows)):
        own = range(weight_starts[tags[cell]], weight_starts[tags[cell] + 1])
        if cell == 0 or tags[cell - 1] != tags[cell]:
            for entry in own:
                spread[weight_features[entry]] = weights[entry]
        total = np.float32(0)
        for entry in range(np.uint64(starts[rows[cell]]), np.uint64(starts[rows[cell] + 1])):
            total += values[entry] * spread[np.uint32(features[entry])]
        scores[cell] = total
        if cell + 1 == len(rows) or tags[cell + 1] != tags[cell]:
            for entry in own:
                spread[weight_features[entry]] = 0
    return scores
