"""A scorer for thousands of tags, whose time and memory follow the non-zeros.

Each tag's centroid puts it on the shortlists of the rows near it. The tag then gets a linear SVM
on its own rows, those that shortlisted it, and a few at random.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.data import Partitions, Tags
from labelsieve.data.parts import scrambled, stack, take
from labelsieve.data.tags import from_cells, rows_of, stored, values_at
from labelsieve.runtime.lanes import N_LANES
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.centroids import Centroids, unit_rows
from labelsieve.sieve.scorers.tag_svms import margins, solve_tags
from labelsieve.validation import Matrix

LENGTH = 40

_BLOCK_ROWS = 4096
_TASKS = 16
# A row with the tag weighs 1, unless it is too far off to shortlist it. Most false tags are such
# strays, and an SVM that met no other far rows would learn to like them.
_STRAY, _WITHOUT = 0.1, 0.5
_DRAWS_A_TAG, _MOST_DRAWS = 2, 16


@dataclass
class Shortlists:
    """`weights` is tags × features, as CSR."""

    centroids: Centroids
    weights: Any

    def __call__(self, X: Matrix) -> Any:
        """The scores of each row's shortlist, as CSR."""
        X = unit_rows(X)
        scores = self.centroids.nearest(X, LENGTH)
        scores.data = margins(_every_entry(X), self.weights, scores)
        return scores


@dataclass
class Problems:
    """The SVMs that are to be solved. `posed` holds what `_pose` gives for the unit rows `X`."""

    centroids: Centroids
    blocks: Partitions[Block]
    X: Partitions[Matrix]
    posed: Partitions[tuple[Any, Tags, Tags]]

    @classmethod
    def of(cls, rows: Rows, targets: Partitions[Any], seed: int) -> "Problems":
        """For the tags that are stored in `targets`, with those weights."""
        parts, shares = rows.blocks, (rows.tag_counts + 1e-9) / rows.n_distinct
        X = parts.map(lambda block: unit_rows(block.X))
        centroids = Centroids.fit(X.total(_tag_sums, targets, parts), shares, seed)
        pose = partial(_pose, centroids, np.cumsum(shares), seed)
        return cls(centroids, parts, X, X.map_blocks(pose, _BLOCK_ROWS, targets, parts))

    def strays(self) -> np.ndarray:
        """How many of each tag's rows did not shortlist it."""
        return self.posed.total(lambda own: own[2].sum(axis=0))

    def solve(self, n_sweeps: int, seed: int) -> tuple[Shortlists, Partitions[Any]]:
        """The scorer, and each row's held-out scores for its shortlist and its given tags."""
        parts, workers, n_tags = self.blocks, self.blocks.workers, self.centroids.matrix.shape[1]
        # Each hand fits a run of tags, and is sent only the rows that those tags need.
        pieces = [
            self.X.map(partial(_needed, tags, seed), self.posed, parts).parts
            for tags in blocks(n_tags, -(-n_tags // len(parts.spans)))
        ]
        solved = workers.map(partial(_solve, n_sweeps, parts.n_jobs), pieces)
        weights = stack(list(workers.stream(workers.map(itemgetter(0), solved))))
        returned = [workers.map(partial(_of_rows, span), solved) for span in parts.spans]
        scores = self.posed.map(_listed_scores, replace(parts, parts=workers.map(list, returned)))
        return Shortlists(self.centroids, weights), scores


def _every_entry(X: Matrix) -> Any:
    """As CSR. Dense rows are not searched for zeros, nor copied."""
    if sparse.issparse(X):
        return X
    columns = np.tile(np.arange(X.shape[1], dtype=np.int32), len(X))
    starts = np.arange(len(X) + 1, dtype=np.int32 if X.size < 2**31 else np.int64) * X.shape[1]
    return sparse.csr_array((X.ravel(), columns, starts), X.shape)


def _tag_sums(X: Matrix, targets: Any, block: Block) -> Any:
    by_tag = sparse.csr_array((targets * block.weights[:, None]).T, dtype=np.float32)
    return by_tag @ X


def _pose(
    centroids: Centroids, usage: np.ndarray, seed: int, X: Matrix, targets: Any, block: Block
) -> tuple[Any, Tags, Tags]:
    """The signs for `solve_tags`, the cells whose scores are wanted, and the strays."""
    near, own = centroids.nearest(X, LENGTH), stored(targets)
    listed = near + block.given if block.guide is None else near + block.given + stored(block.guide)
    n_draws = min(_MOST_DRAWS, round(_DRAWS_A_TAG * usage[-1]))
    draws = scrambled(np.add.outer(block.originals * n_draws, range(n_draws)).ravel(), seed + 1)
    rows = np.arange(len(block)).repeat(n_draws)
    drawn = from_cells(own.shape, rows, usage.searchsorted(draws * usage[-1]))
    strays = own > near
    signs = targets - (1 - _STRAY) * targets * strays - _WITHOUT * ((listed + drawn) > own)
    return signs.astype(np.float32), listed, strays


def _needed(tags: slice, seed: int, X: Matrix, posed: Any, block: Block) -> tuple[Any, ...]:
    signs = posed[0]
    folds = 1 + (scrambled(block.originals, seed) * (N_LANES - 1)).astype(np.int8)
    piece = _every_entry(X), signs, folds, block.weights.astype(np.float32), block.numbers
    if tags == slice(0, signs.shape[1]):
        return piece
    signs = signs[:, tags]
    return take((piece[0], signs, *piece[2:]), np.flatnonzero(np.diff(signs.indptr)))


def _solve(
    n_sweeps: int, n_jobs: int | None, pieces: list[tuple[Any, ...]]
) -> tuple[Any, Any, np.ndarray]:
    """One hand's weights, its held-out scores as rows × tags, and those rows' numbers."""
    X, signs, folds, weights, numbers = stack(pieces)
    by_tag = sparse.csr_array(signs.T)
    cuts = np.unique(
        np.r_[by_tag.indptr.searchsorted(np.arange(_TASKS) * by_tag.nnz / _TASKS), by_tag.shape[0]]
    )
    runs = [take(by_tag, slice(*ends)) for ends in pairwise(cuts)]
    found = run_tasks(
        partial(solve_tags, X, folds, weights, n_sweeps), runs, n_jobs, "Training tags"
    )
    by_tag.data = np.concatenate([scores for _, scores in found])
    return stack([own for own, _ in found]), sparse.csr_array(by_tag.T), numbers


def _of_rows(span: range, solved: tuple[Any, Any, np.ndarray]) -> Any:
    _, scores, numbers = solved
    if len(numbers) == len(span) and numbers[0] == span.start and numbers[-1] == span.stop - 1:
        return scores
    own = slice(*numbers.searchsorted([span.start, span.stop]))
    scores = take(scores, own)
    cells = numbers[own][rows_of(scores)] - span.start, scores.indices
    return sparse.csr_array((scores.data, cells), (len(span), scores.shape[1]))


def _listed_scores(posed: Any, pieces: list[Any]) -> Any:
    scores, listed = pieces[0] if len(pieces) == 1 else sparse.hstack(pieces, "csr"), posed[1]
    found = values_at(scores, rows_of(listed), listed.indices)
    return sparse.csr_array((found, listed.indices, listed.indptr), listed.shape)
