"""PAMB's steps, with the rows on a cluster."""

from copy import copy
from functools import partial

import numpy as np
from distributed import Future

from labelsieve.codes import ternary
from labelsieve.distributed.cluster import Cluster
from labelsieve.distributed.moving import Piece, deal, fetch
from labelsieve.pamb import PAMB, with_rival
from labelsieve.reporting import progress
from labelsieve.solvers.approximate import ShardFit, ShardSolver, sample_rows
from labelsieve.solvers.svms import needs_approximation
from labelsieve.validation import Matrix, TagMatrix, make_rng


def fit_pamb(
    model: PAMB, cluster: Cluster, spans: list[range], X: list[Future], Y: list[Future]
) -> None:
    """Fit on each partition's scaled features and its matrix of all tags."""
    n_rows = spans[-1].stop
    Y = cluster.map(partial(_learned, model.learned_tags_), Y)
    if not needs_approximation(n_rows, model.kernel, model.C, model.solver):
        features, given = fetch(cluster, spans, np.arange(n_rows), X, Y)
        model._fit(features, given)
        return

    def count_sides(columns: np.ndarray, least_rows: int) -> np.ndarray:
        count = partial(ternary.count_sides, columns=columns, least_rows=least_rows)
        return cluster.total(count, Y)

    rng = make_rng(model.random_state)
    n_tagged, by_tag = cluster.total(_count_tags, Y)
    tags = ternary.Candidates(n_rows, n_tagged, by_tag, count_sides, are_here=False)
    problems = model._fit_codes(tags, rng)
    [sample] = fetch(cluster, spans, sample_rows(n_rows, rng), X)
    solver = ShardSolver.plan(sample, n_rows, model.kernel, model.C, model.gamma, rng)
    with progress("Training SVMs", None):
        labelled = cluster.map(partial(_label, solver), spans, X, Y)
        shards = deal(cluster, labelled, range(solver.n_shards))
        fits = cluster.map(partial(_solve, solver, problems), shards)
        del labelled, shards  # The cluster can then drop each copy of the rows once it is used.
        model.machines_, model.solver_ = solver.average(cluster.fold(fits)), solver.name
    with progress("Weighing classifiers", None):
        count = partial(_count_positives, copy(model).set_params(n_jobs=1))
        model._fit_weights(cluster.total(count, X, Y), tags)


def _learned(learned_tags: np.ndarray, Y: TagMatrix) -> TagMatrix:
    return with_rival(np.ascontiguousarray(Y[:, learned_tags]))


def _count_tags(Y: TagMatrix) -> tuple[int, np.ndarray]:
    return int(Y.any(axis=1).sum()), Y.sum(axis=0)


def _label(solver: ShardSolver, span: range, X: Matrix, Y: TagMatrix) -> Piece:
    return solver.shard_of(np.arange(span.start, span.stop)), X, Y


def _solve(solver: ShardSolver, problems: np.ndarray, shard: Piece) -> ShardFit:
    _, X, Y = shard
    return solver.solve(X, ternary.binary_targets(Y, problems), 1)


def _count_positives(model: PAMB, X: Matrix, Y: TagMatrix) -> np.ndarray:
    return model._count_positives(lambda rows: model.machines_.margins(X[rows], 1), Y)
