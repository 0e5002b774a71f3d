"""Ridge regression on wide sparse rows, with out-of-fold scores.

The five folds' models are solved side by side by conjugate gradients, and their mean is the
final model, so nothing is fitted twice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from labelsieve.data import Partitions
from labelsieve.data.parts import scrambled, take
from labelsieve.data.tags import rows_of
from labelsieve.kernels.products import times_panel
from labelsieve.runtime.jit import compiled
from labelsieve.runtime.memory import require_memory
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.ridge import Scorer, Sums, Targets
from labelsieve.validation import Matrix

_FOLDS = 5
_PANEL_TAGS, _PANEL_ROWS = 16, 250_000
_TUNING_TAGS = 8
# In units of a row's squared length.
_PENALTIES = np.array([1.0, 4.0, 16.0, 64.0])
_TOLERANCE, _MAX_STEPS = 0.03, 40
_TARGET_CELLS = 2**20


@dataclass
class LinearDesign:
    """Rows in float32, and the fold and weight of each."""

    values: Matrix
    folds: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.folds)


@dataclass
class LinearFit:
    """`weights` is folds × features × tags; each fold's model was fitted without that fold."""

    scorer: Scorer
    weights: np.ndarray
    offsets: np.ndarray

    def held_out(self, design: LinearDesign, targets: np.ndarray) -> np.ndarray:
        """Score each row by the model that did not see it."""
        scores = np.empty(targets.shape, np.float32)
        for fold, weights in enumerate(self.weights):
            rows = np.flatnonzero(design.folds == fold)
            scores[rows] = times_panel(design.values[rows], weights) - self.offsets[fold]
        return scores


class LinearRidge:
    """One penalty for all tags, chosen on the sample in the first round."""

    def __init__(self, rows: Rows, rng: np.random.Generator, n_jobs: int | None) -> None:
        sums, squares = rows.total(_column_sums, _long_blocks(rows.n_rows))
        # Hashed features have far more columns than are used.
        used = np.flatnonzero(squares)
        self.columns = used if len(used) < len(squares) / 2 else None
        if self.columns is not None:
            sums, squares = sums[used], squares[used]
        n_features, n_tags = len(sums), rows.sample.given.shape[1]
        # Each fold's weights are held for every round, beside the sums that they are solved from.
        room = 4 * _FOLDS * n_features * (8 * n_tags + 12 * min(n_tags, 32))
        require_memory(room, f"a linear model of {n_features:,} features × {n_tags:,} tags")
        self.seed, self.n_jobs = int(rng.integers(2**31)), n_jobs
        self.design: Callable[[Block], LinearDesign] = partial(_design, self.seed, self.columns)
        self.designs, self.sample_design = rows.blocks.map(self.design), self.design(rows.sample)
        self.block_rows = max(1024, _TARGET_CELLS // n_tags)
        self.centre = (sums / rows.n_distinct).astype(np.float32)
        self.variance = (squares / rows.n_distinct - (sums / rows.n_distinct) ** 2).clip(0)
        self.penalty: float | None = None
        self.last: np.ndarray | None = None

    def fit(self, rows: Rows, targets: Targets, sample_targets: np.ndarray) -> LinearFit:
        """Solve, starting from the last round's weights."""
        if self.penalty is None:
            self.penalty = self._choose_penalty(rows.sample, sample_targets)
        if rows.is_whole:
            sums = _target_sums(self.sample_design, sample_targets)
        else:
            work = partial(_block_sums, self.design, targets, self.block_rows)
            sums = rows.total(work, _long_blocks(rows.n_rows))
        fit = self._solve(
            self.designs, sums, np.full(sample_targets.shape[1], self.penalty), self.last
        )
        self.last = fit.weights
        return fit

    def leading(self, count: int) -> Scorer:
        """The map to the sample's first singular vectors."""
        X = self.sample_design.values
        _, _, vectors = randomized_svd(X, min(count, *X.shape), n_iter=2, random_state=self.seed)
        coef = np.ascontiguousarray(vectors.T / (np.sqrt((X @ vectors.T).var(axis=0).sum()) or 1))
        return Scorer(None, coef, -(self.centre @ coef), self.columns)

    def _choose_penalty(self, sample: Block, targets: np.ndarray) -> float:
        """The penalty whose out-of-fold scores correlate best with some common tags."""
        counts = sample.given.sum(axis=0)
        commonest = np.argsort(-counts, kind="stable")[: 3 * _TUNING_TAGS]
        commonest = commonest[counts[commonest] >= counts.max() / 50]
        targets = targets[:, commonest[:: -(-len(commonest) // _TUNING_TAGS)]]
        trials = np.tile(targets - targets.mean(axis=0), len(_PENALTIES))
        unit = self.variance.sum() or 1.0
        penalties = np.repeat(_PENALTIES * unit, targets.shape[1])
        sums = _target_sums(self.sample_design, trials)
        fit = self._solve(Partitions.of(self.sample_design, self.n_jobs), sums, penalties, None)
        scores = fit.held_out(self.sample_design, trials)
        merits = (scores * trials).sum(axis=0) / (np.linalg.norm(scores, axis=0) + 1e-30)
        merits = merits.reshape(len(_PENALTIES), -1).sum(axis=1)
        tried = np.log(_PENALTIES)
        between = np.linspace(tried[0], tried[-1], 25)
        return unit * np.exp(between[np.polyval(np.polyfit(tried, merits, 3), between).argmax()])

    def _solve(
        self,
        designs: Partitions[LinearDesign],
        sums: Sums,
        penalties: np.ndarray,
        start: np.ndarray | None,
    ) -> LinearFit:
        crossed, totals = sums
        weights = np.empty(crossed.shape, np.float32)

        def solve_panel(tags: slice) -> None:
            own = crossed[..., tags] - self.centre[:, None] * totals[:, None, tags]
            first = None if start is None else _side_by_side(start[..., tags])
            goal = _side_by_side(own.sum(axis=0) - own)
            solved = self._conjugate_gradients(
                designs, goal, np.tile(penalties[tags], _FOLDS), first
            )
            weights[..., tags] = solved.reshape(len(solved), _FOLDS, -1).swapaxes(0, 1)

        n_panels = 2 * -(-len(penalties) // (2 * _PANEL_TAGS))
        run_tasks(solve_panel, blocks(len(penalties), -(-len(penalties) // n_panels)), self.n_jobs)
        offsets = self.centre @ weights
        intercept = -offsets.mean(axis=0, dtype=np.float64)
        scorer = Scorer(None, weights.mean(axis=0), intercept, self.columns)
        return LinearFit(scorer, weights, offsets)

    def _conjugate_gradients(
        self,
        designs: Partitions[LinearDesign],
        goal: np.ndarray,
        penalties: np.ndarray,
        start: np.ndarray | None,
    ) -> np.ndarray:
        """Solve the normal equations of every column, preconditioned by their diagonals."""
        penalties = penalties.astype(np.float32)

        def times(panel: np.ndarray) -> np.ndarray:
            work = partial(_normal_sums, panel, self.centre @ panel)
            product, totals = designs.total_blocks(work, _PANEL_ROWS)
            return product - np.outer(self.centre, totals) + penalties * panel

        dot = partial(np.einsum, "ij,ij->j")
        diagonal = (self.variance * designs.total(_weight) * (1 - 1 / _FOLDS)).astype(np.float32)
        inverse = 1 / (diagonal[:, None] + penalties)
        solution = np.zeros_like(goal) if start is None else start
        enough = _TOLERANCE**2 * dot(goal, goal * inverse).sum()
        residual = goal if start is None else goal - times(start)
        direction = residual * inverse
        size = dot(residual, direction)
        for _ in range(_MAX_STEPS):
            if size.sum() <= enough:
                break
            product = times(direction)
            step = size / np.maximum(dot(direction, product), 1e-30)
            solution += step * direction
            residual -= step * product
            scaled = residual * inverse
            size, last_size = dot(residual, scaled), size
            direction = scaled + direction * (size / np.maximum(last_size, 1e-30))
        return solution


def _weight(design: LinearDesign) -> float:
    return float(design.weights.sum(dtype=float))


def _long_blocks(n_rows: int) -> int:
    """Each block returns a matrix as large as the model, so there are few."""
    return min(250_000, max(2048, -(-n_rows // 4)))


def _side_by_side(by_fold: np.ndarray) -> np.ndarray:
    return np.concatenate(list(by_fold), axis=1, dtype=np.float32)


def _design(seed: int, columns: np.ndarray | None, block: Block) -> LinearDesign:
    folds = (scrambled(block.originals, seed) * _FOLDS).astype(np.int64)
    X = block.X if columns is None else block.X[:, columns]
    values = X.data.astype(np.float32, copy=False)
    return LinearDesign(
        sparse.csr_array((values, X.indices, X.indptr), X.shape),
        folds,
        block.weights.astype(np.float32),
    )


def _column_sums(block: Block) -> Sums:
    X, weights = block.X, block.weights[rows_of(block.X)]
    return [np.bincount(X.indices, weights * X.data**power, X.shape[1]) for power in (1, 2)]


def _block_sums(
    design: Callable[[Block], LinearDesign], targets: Targets, piece_rows: int, block: Block
) -> Sums:
    values = np.empty(block.evidence.shape, np.float32)
    for rows in blocks(len(block), piece_rows):
        piece = take(block, rows)
        values[rows] = targets(piece, design(piece))
    return _target_sums(design(block), values)


def _target_sums(design: LinearDesign, targets: np.ndarray) -> Sums:
    """Each fold's own `Xᵀ targets`, and its sum of targets."""
    crossed = np.empty((_FOLDS, design.values.shape[1], targets.shape[1]), np.float32)
    totals = np.empty((_FOLDS, targets.shape[1]))
    for fold in range(_FOLDS):
        rows = np.flatnonzero(design.folds == fold)
        own = (targets[rows] * design.weights[rows, None]).astype(np.float32, copy=False)
        crossed[fold], totals[fold] = design.values[rows].T @ own, own.sum(axis=0, dtype=np.float64)
    return crossed, totals


def _normal_sums(panel: np.ndarray, offsets: np.ndarray, own: LinearDesign) -> Sums:
    X, product, totals = own.values, np.zeros_like(panel), np.zeros_like(offsets)
    columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
    starts = X.indptr.astype(np.int64)
    _there_and_back(
        starts, columns, X.data, own.folds, own.weights, panel, offsets, product, totals
    )
    return product, totals


@compiled
def _there_and_back(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    panel: np.ndarray,
    offsets: np.ndarray,
    product: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add `Xᵀ (X panel - offsets)` to `product`, leaving each row out of its own fold's columns."""
    width = panel.shape[1]
    scores = np.empty(width, np.float32)
    for row in range(len(folds)):
        for k in range(width):
            scores[k] = -offsets[k]
        for entry in range(starts[row], starts[row + 1]):
            column, value = columns[entry], values[entry]
            for k in range(width):
                scores[k] += value * panel[column, k]
        for k in range(width // _FOLDS):
            scores[folds[row] * (width // _FOLDS) + k] = 0
        for k in range(width):
            scores[k] *= weights[row]
            totals[k] += scores[k]
        for entry in range(starts[row], starts[row + 1]):
            column, value = columns[entry], values[entry]
            for k in range(width):
                product[column, k] += value * scores[k]
