"""`evaluate`: cross-validate a method, or score it on a separate test set."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from labelsieve.data import Dataset, Partitions
from labelsieve.data.parts import stack
from labelsieve.errors import InputError, quoted
from labelsieve.evaluation import estimates
from labelsieve.evaluation.gold import with_gold
from labelsieve.evaluation.loop import Cell, Outcome, run_cells
from labelsieve.evaluation.methods import as_method
from labelsieve.evaluation.planting import planted
from labelsieve.evaluation.problems import (
    AS_GIVEN,
    Problem,
    make_problem,
    scored_problem,
    with_copies_grouped,
)
from labelsieve.evaluation.result import Evaluation
from labelsieve.evaluation.truth import with_test_set, with_truth
from labelsieve.intake import take_in
from labelsieve.metrics.measures import tag_counts
from labelsieve.reporting import messages_once, note
from labelsieve.validation import Seed, check_number, in_order_of, index_of, make_rng
from labelsieve.verdicts import with_verdicts

# Held-out rows and cells that measure a method well enough for further folds to add little.
_ENOUGH_ROWS, _ENOUGH_CELLS = 5000, 20_000_000
_FOLDS, _FEWER_FOLDS = 10, 3


def evaluate(
    estimator: Any,
    X: Any,
    Y: Any = None,
    *,
    truth: Any = None,
    gold: Any = None,
    clean: bool = False,
    candidates: int | None = None,
    false_rates: float | tuple[float, float] | None = None,
    verified: Any = None,
    folds: int | None = None,
    stratify: bool = False,
    groups: Any = None,
    test: Dataset | tuple[Any, Any] | None = None,
    fair_threshold: bool = False,
    tag_names: Sequence[str] | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Measure a method on rows that it was not fitted on.

    With true tags, the result has the metrics. Without, it has only what can be known, and
    estimates with intervals if there are verdicts.

    Parameters
    ----------
    estimator : str, estimator or Tuned
        A method's name, or any scikit-learn-like multi-label estimator. It is copied, not fitted.
    X : Dataset, or features in any form that an estimator takes
    Y : matrix of shape (rows, tags), or one list of tag names per row
        The given tags. Leave it out if `X` is a `Dataset`.
    truth : like `Y`, optional
        The true tags, for scoring only.
    gold : path, Dataset or dict from id to a list of tags, optional
        The true tags of some rows. Only those are held out and scored, by default in as few folds
        as leave nine tenths of all rows to train on.
    clean : bool
        Take the given tags as true.
    candidates, false_rates : optional
        Take the tags as true, and plant false ones to train on; see `plant_noise`.
    verified : as for `audit`, optional
        A fit sees the verdicts of its training rows only. An estimator that takes no `verified`
        gets its tags corrected instead.
    folds : int, optional
        By default ten, of which only the first few are run past 20 million rows × tags.
    stratify, groups
        See `labelsieve.splits.make_folds`. A `Dataset`'s own groups are the default, and copies
        of a row always share its fold.
    test : Dataset or (X, Y), optional
        Fit once on all rows and score these, instead of cross-validating.
    fair_threshold : bool
        Predict as many tags as seem to be true, instead of following the method's own rule.
    tag_names : sequence of str, optional
    random_state : int, generator or None
        Seeds the folds, the planted tags, and an estimator that has no seed of its own.
    n_jobs : int, optional
        Threads for labelsieve's own methods.

    Returns
    -------
    Evaluation
    """
    check_number("the number of folds", folds, 2, whole=True, words=[None])
    rng = make_rng(random_state)
    seed = int(random_state if isinstance(random_state, int | np.integer) else rng.integers(2**31))
    method = as_method(estimator, seed, n_jobs=n_jobs, fair_threshold=fair_threshold)
    verified = in_order_of(index_of(X, Y), verified, "verified", np.nan)
    truth = in_order_of(index_of(X, Y), truth, "truth")
    data = with_verdicts(Partitions.of(take_in(X, Y, tag_names)), verified).take()
    data = data if truth is None else with_truth(data, truth)
    if clean and data.true_tags is not None:
        raise InputError("the data has true tags of its own, so its given tags cannot be clean")
    if trusted := clean or candidates is not None or false_rates is not None:
        data = planted(data, seed, candidates=candidates, false_rates=false_rates)
    if gold is not None:
        if data.true_tags is not None or test is not None:
            raise InputError("gold tags cannot be used beside other true tags or a test set")
        data, scored = with_gold(with_copies_grouped(data, groups), gold)
        held = scored if data.groups is None else np.isin(data.groups, data.groups[scored])
        n_run = ceil(_FOLDS * held.sum() / len(data)) if folds is None else folds
        problem = scored_problem(data, scored, n_run, seed, stratify)
    elif test is None:
        n_folds, n_run = (folds, folds) if folds is not None else _default_folds(data)
        data = with_copies_grouped(data, groups)
        problem = make_problem("", AS_GIVEN, data, n_folds, seed, stratify)
    else:
        (data, test), n_run = with_test_set(data, test, trusted), 1
        problem = Problem("", AS_GIVEN, data, np.full(len(data), -1), test)
    with messages_once():
        finished = run_cells([Cell(problem, method, fold) for fold in range(n_run)])
        return _result(method.name, problem, [outcome for _, outcome in finished], seed, n_jobs)


def _default_folds(data: Dataset) -> tuple[int, int]:
    """How many folds to make, and how many of them to run."""
    enough = max(_ENOUGH_ROWS, _ENOUGH_CELLS / len(data.tag_names))
    n_run = ceil(_FOLDS * enough / len(data))
    if n_run >= _FOLDS:
        return _FOLDS, _FOLDS
    # An estimate from verdicts needs a held-out prediction for every checked row.
    if data.true_tags is None and len(data.evidence.checks):
        n_run = max(n_run, _FEWER_FOLDS)
        note(f"Using {n_run} folds for this many rows and tags; --folds sets another number")
        return n_run, n_run
    note(f"Running {n_run} of {_FOLDS} folds for this many rows and tags; --folds 10 runs them all")
    return _FOLDS, n_run


def _result(
    name: str, problem: Problem, outcomes: list[Outcome], seed: int, n_jobs: int | None
) -> Evaluation:
    data, held = problem.data, stack([outcome.held for outcome in outcomes])
    thresholds = np.median([outcome.thresholds for outcome in outcomes], axis=0)  # type: ignore[arg-type]
    counts, figures = None, {}
    if held.ranks is not None:
        counts = tag_counts(held.ranks.truth, held.predicted)[:, None]
    elif len(data.evidence.checks) and problem.test is None:
        back = np.argsort(np.argsort(problem.folds, kind="stable"))
        predicted, top = held.predicted[back], held.top[back]
        counts = estimates.counts_from_verdicts(data, predicted, top, seed, n_jobs)
        figures = estimates.overall(counts, predicted)
    return Evaluation(
        name,
        len(held.top),
        held.ranks is not None,
        pl.DataFrame([outcome.values for outcome in outcomes]),
        figures,
        data.evidence.verdicts.nnz,
        _unseen_tags(problem, len(outcomes)),
        [outcome.chose for outcome in outcomes if outcome.chose],
        None
        if counts is None
        else estimates.by_tag(data.tag_names, counts[0], counts[1], held.predicted, thresholds),
    )


def _unseen_tags(problem: Problem, n_folds: int) -> dict[str, int]:
    data, scored = problem.data, problem.test or problem.data
    tags = scored.tags if scored.true_tags is None else scored.true_tags
    counts = np.zeros(len(data.tag_names), int)
    for fold in range(n_folds):
        is_new = data.tags[problem.folds != fold].sum(axis=0) == 0
        counts += (tags if problem.test else tags[problem.scored_in(fold)]).sum(axis=0) * is_new
    unseen = {data.tag_names[tag]: int(counts[tag]) for tag in np.argsort(-counts) if counts[tag]}
    if unseen:
        note(
            f"Tags on held-out rows but on none of their training rows: {len(unseen):,}, used "
            f"{sum(unseen.values()):,} times in all ({quoted(unseen)})."
        )
    return unseen
