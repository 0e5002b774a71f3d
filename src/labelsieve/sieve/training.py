"""The whole fit: the rows, a scorer with its noise model, and the thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from labelsieve.data import Evidence, Partitions
from labelsieve.data.tags import canonical
from labelsieve.errors import InputError
from labelsieve.reporting import detail, progress
from labelsieve.sieve.few_tags import fit_few_tags
from labelsieve.sieve.fitted import Fitted
from labelsieve.sieve.many_tags import fit_many_tags
from labelsieve.sieve.noise.cells import Cells, solidity
from labelsieve.sieve.noise.checks import ENOUGH, support
from labelsieve.sieve.noise.hearing import Hearing
from labelsieve.sieve.noise.judge import Judge, has_more_evidence
from labelsieve.sieve.noise.sources import Sources
from labelsieve.sieve.reference import Reference
from labelsieve.sieve.rows import SAMPLE_ROWS, Block, Rows
from labelsieve.sieve.thresholds import default_threshold, precise_thresholds
from labelsieve.validation import Matrix

SOLVERS = ("auto", "exact", "approximate", "shortlist")
# Past this, regressing every tag on every row costs too much, and shortlists are as accurate.
MANY_TAGS = 400

_LEAST_COST = 0.2
# Only verdicts show the errors that all sources share. Votes alone flatter by such log-odds.
_SHARED_ERRORS = 2.0
_BLOCK_ROWS = 2048
_SUREST = 1e-7


@dataclass
class Settings:
    """Those of `Sieve`, and whether the training rows will be judged."""

    solver: str
    expected_tags: float | None
    precision: float | None
    clean: bool
    judges: bool
    n_jobs: int | None


@dataclass
class Training:
    """A finished fit."""

    fitted: Fitted
    threshold: float
    precise_thresholds: np.ndarray | None
    noise_rate: np.ndarray
    reference: Reference

    def judged(self) -> Partitions[tuple[Any, Any, Any]]:
        """For all training rows: the chances, the forecasts and the voted cells of `Inspection`."""
        with progress("Judging tags", None):
            return self.fitted.blocks.map_blocks(partial(_judged, self.fitted.inspect), _BLOCK_ROWS)


def train(
    X: Partitions[Matrix],
    evidence: Partitions[Evidence],
    guide: Partitions[Any] | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Training:
    """Fit everything."""
    seed, solver = int(rng.integers(2**31)), settings.solver
    rows = Rows.of(X, evidence, guide, seed, np.inf if solver == "exact" else SAMPLE_ROWS)
    if n_copies := rows.n_rows - rows.n_distinct:
        detail(f"Rows that repeat an earlier one, and count once with it: {n_copies:,}")
    hearing = Hearing.of(rows.sample)
    checked = float(support(hearing.marks.n_fair(rows.sample.evidence))[1])
    known = max(settings.clean, checked, _voted(rows.sample.evidence))
    if settings.precision is not None and known < support(np.array(ENOUGH)):
        raise InputError(
            "the precision against the true tags cannot be known from the given ones: check about "
            "400 rows that `review` picks and pass them as --verified, or, if the tags are right, "
            "say so with --clean (in Python, verified= or clean=True)"
        )

    def make_judge(cells: Callable[[], Cells], sources: Sources | None, components: Any) -> Any:
        expected = settings.expected_tags
        if settings.judges or has_more_evidence(rows.sample, sources, expected):
            return Judge.fit(cells(), rows, hearing.marks, sources, components, expected)
        return None

    if solver == "shortlist" or (solver == "auto" and _has_many_tags(rows)):
        fitted = fit_many_tags(rows, hearing, make_judge, seed)
    else:
        doubt = 1.0 if settings.clean else None if settings.expected_tags is None else 0.0
        fitted = fit_few_tags(rows, hearing, make_judge, solver, doubt, rng, settings.n_jobs)
    cells, lessons, forecast = fitted.cells, fitted.lessons, fitted.forecast
    weights, precise = rows.weights[cells.rows], None
    if settings.precision is not None:
        by_votes = rows.sample.is_voted[cells.rows] * (1 - max(checked, settings.clean))
        wary = np.where(
            by_votes > 0, expit(logit(lessons.clip(0, 1)) - _SHARED_ERRORS * by_votes), lessons
        )
        precise = precise_thresholds(cells, forecast, wary, weights, settings.precision)
    false, true = (
        np.bincount(cells.tags, weights * own, cells.shape[1])
        for own in (cells.given * (1 - lessons), lessons)
    )
    noise_rate = (false / np.maximum(rows.weights.sum() - true, 1e-9)).clip(0, 1)
    witness, foreseen = fitted.witness or (None, cells.matrix(forecast))
    reference = Reference.fit(rows.sample.evidence, foreseen, rows.evidence_weights, witness)
    return Training(
        fitted, default_threshold(forecast, weights, known), precise, noise_rate, reference
    )


def _has_many_tags(rows: Rows) -> bool:
    """Typos and other one-off tags count only as far as they make the regression too costly."""
    n_tags = len(rows.tag_counts)
    cost = n_tags * np.clip(rows.n_rows / SAMPLE_ROWS, _LEAST_COST, 1)
    return bool(max(solidity(rows.tag_counts).sum(), cost) > MANY_TAGS)


def _voted(evidence: Evidence) -> float:
    """From 0 to 1, how far votes show which tags are true."""
    return min(1.0, 2 * np.mean(np.bincount(evidence.votes.rows, minlength=evidence.n_rows) > 1))


def _judged(inspect: Callable[[Block], Any], block: Block) -> tuple[Any, Any, Any]:
    cells, judgement, forecast = inspect(block)
    chances = (own.clip(_SUREST, 1 - _SUREST) for own in (expit(judgement.log_odds), forecast))
    matrices = (cells.matrix(own.astype(np.float32)) for own in chances)
    return *matrices, canonical(cells.matrix(judgement.is_voted))  # type: ignore[return-value]
