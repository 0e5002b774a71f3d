"""How many tags are true, with intervals that hold whichever rows were checked.

Checked rows are rarely a random sample, so their share of wrong tags says little. Instead, a
Bayesian logistic regression learns how the verdicts depart from the chances that were predicted
for them, and carries that over to the unchecked cells. It conditions on what the choice of rows
depends on, which makes the choice ignorable. Given and absent tags each have such a regression.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from labelsieve.auditing.judged import BLOCK_ROWS, Judged
from labelsieve.data import Partitions
from labelsieve.data.parts import SumsByKey
from labelsieve.data.tags import values_at
from labelsieve.runtime.threads import blocks, serial_blas
from labelsieve.sieve.logistic import Inputs, fit_logistic, log_odds_of
from labelsieve.sieve.noise.checks import Marks, bias_inputs

LEVEL = 0.95

_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_CELLS = 1000, 100, 2**24
_BLOCK_CELLS = 2**21
_SUREST, _N_BINS = 9.0, 36
_BUMP_CENTRES, _BUMP_WIDTH = np.linspace(-7.5, 4.5, 9), 1.5
# Prior spreads of the corrections, in log-odds.
_SHIFT, _SLOPE, _BUMP, _CROWDING, _UNSURENESS, _TAG, _GROUP = 1.5, 0.4, 0.4, 1.0, 0.5, 1.0, 0.7
# No regression is quite right. Its error among absent and among given tags, in log-odds, where the
# checked rows are nothing like the rest. Half of it remains where they are.
_MISFIT = (0.55, 0.22)


class Estimate(NamedTuple):
    """A figure with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best guess, which comes first, and the central interval of the draws that follow it."""
    low, high = np.quantile(values[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    return values[0], np.minimum(low, values[0]), np.maximum(high, values[0])


@dataclass
class _Lines:
    """Cells, singly or pooled. `place` is (side × groups + group) × tags + tag; side 1 is given."""

    place: np.ndarray
    odds: np.ndarray
    crowding: np.ndarray
    unsureness: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "_Lines":
        return _Lines(
            self.place[chosen], self.odds[chosen], self.crowding[chosen], self.unsureness[chosen]
        )


@dataclass
class _Seen:
    """Checked cells that the model had listed: the fields of `_Lines`, truth, fairness and row."""

    columns: np.ndarray

    def __add__(self, later: "_Seen") -> "_Seen":
        # It matters only which verdicts share a row.
        columns = later.columns.copy()
        columns[-1] += self.columns[-1].max(initial=-1) + 1
        return _Seen(np.hstack([self.columns, columns]))


def count_true(
    judged: Partitions[Judged],
    marks: Marks,
    is_stated: np.ndarray,
    rng: np.random.Generator,
    groups: Partitions[Any] | None = None,
    n_groups: int = 1,
) -> np.ndarray:
    """The true tags among the absent and the given cells: (1 + draws) × 2 × groups × tags.

    A side that `is_stated` is estimated. Of any other, only the verdicts are counted. `groups`
    holds a number above 0 in the cells that are to be counted apart.
    """
    others = [] if groups is None else [groups]
    tally = partial(_tally, marks, n_groups, is_stated)
    pooled, seen, found, unlisted, cleaned = judged.total_blocks(tally, BLOCK_ROWS, *others)
    shape, sizes = (2, n_groups, len(found) // (2 * n_groups)), pooled.sums[0]
    lines = _Lines(pooled.keys // _N_BINS, logit(pooled.sums[1] / sizes), *pooled.sums[2:] / sizes)
    n_draws = int(np.clip(_DRAWN_CELLS // max(len(sizes), len(found)), _FEWEST_DRAWS, _MOST_DRAWS))
    true = np.tile(found.astype(np.float32), (1 + n_draws, 1))
    with serial_blas():
        for side in np.flatnonzero(is_stated):
            own = lines.place // (len(found) // 2) == side
            columns = seen.columns[:, seen.columns[0] // (len(found) // 2) == side]
            if own.any() and columns.size:
                _add_unchecked(true, lines[own], sizes[own], columns, shape, _MISFIT[side], rng)
    true = true.reshape(-1, *shape)
    n_missed, n_cells_checked, n_cells_left = unlisted
    if is_stated[0]:
        unseen = np.zeros(1 + n_draws)
        if n_cells_checked:
            # Absent tags that were too unlikely to be listed share one rate.
            rates = np.r_[n_missed, rng.gamma(n_missed + 0.5, size=n_draws)] / n_cells_checked
            unseen += rates * n_cells_left
        unseen += _lost_in_cleaning(cleaned, n_draws, rng)
        usual = true[0].sum(axis=(0, 1)) + 1e-9
        true[:, 0, 0] += np.outer(unseen, usual / usual.sum())
    return true


def _lost_in_cleaning(sums: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """The right tags that an earlier cleaning took from unchecked rows: best guess, and draws.

    Checked rows cannot show these, since their verdicts spared the right tags that looked wrong.
    The other rows lost at most as many each, and nothing says how far they were cleaned.
    """
    n_wrong, n_deleted, n_spared, n_checked, n_rows = sums
    spared = np.r_[n_spared / 2, rng.gamma(n_spared + 1, size=n_draws) * rng.random(n_draws)]
    return spared * n_deleted / max(n_wrong, 1) * (n_rows - n_checked) / max(n_checked, 1)


def _tally(
    marks: Marks, n_groups: int, is_stated: np.ndarray, judged: Judged, groups: Any = None
) -> tuple[SumsByKey, _Seen, np.ndarray, np.ndarray, np.ndarray]:
    """Unchecked cells are pooled by their odds, so that a draw costs the same for any rows."""
    cells, (n_rows, n_tags) = judged.cells(), judged.evidence.shape
    group = 0 if groups is None else values_at(groups, cells.rows, cells.tags).astype(int)
    place, place_now = (
        (own.astype(int) * n_groups + group) * n_tags + cells.tags
        for own in (cells.was_given, cells.given)
    )
    crowding = np.log1p(np.bincount(cells.rows, cells.was_given, n_rows))[cells.rows] - 1
    spreads = np.bincount(cells.rows, cells.before * (1 - cells.before), n_rows)
    unsureness = np.log(spreads + 0.02)[cells.rows] + 1
    at = np.flatnonzero(~cells.checked & is_stated[cells.given.astype(int)])
    odds = log_odds_of(cells.before[at], expit(-2 * _SUREST))
    steps = ((odds + _SUREST) * (_N_BINS / (2 * _SUREST))).clip(0, _N_BINS - 1).astype(int)
    pooled = SumsByKey.of(
        place[at] * _N_BINS + steps, np.ones(len(at)), expit(odds), crowding[at], unsureness[at]
    )
    at = np.flatnonzero(cells.checked & cells.listed)
    fairness = marks.fairness_at(judged.evidence, cells.rows[at], cells.was_given[at])
    seen = [
        place[at],
        log_odds_of(cells.before[at]),
        crowding[at],
        unsureness[at],
        cells.chance[at],
        fairness,
        cells.rows[at],
    ]
    found = np.bincount(place_now, cells.checked * cells.chance, 2 * n_groups * n_tags)
    whole, left_out = (
        judged.evidence.checked_whole,
        n_tags - np.bincount(cells.rows, cells.listed, n_rows),
    )
    missed = cells.chance @ (~cells.listed & whole[cells.rows])
    wrong, right = (cells.was_given & cells.checked & (cells.chance == own) for own in (0, 1))
    cleaned = wrong, wrong & ~cells.given, right & (cells.before < 0.5)
    n_checked = len(np.unique(judged.evidence.checks.rows))
    return (
        pooled,
        _Seen(np.array(seen)),
        found,
        np.array([missed, left_out @ whole, left_out @ ~whole]),
        np.array([*(own.sum() for own in cleaned), n_checked, n_rows]),
    )


def _add_unchecked(
    true: np.ndarray,
    pooled: _Lines,
    sizes: np.ndarray,
    seen: np.ndarray,
    shape: tuple[int, int, int],
    misfit: float,
    rng: np.random.Generator,
) -> None:
    place, odds, crowding, unsureness, truth, fairness, rows = seen
    inputs = _inputs(_Lines(place.astype(int), odds, crowding, unsureness), shape)
    n_shared = inputs.shared.shape[1]
    inputs.shared = np.column_stack(
        [inputs.shared, *bias_inputs(fairness, np.ones(len(odds), bool))]
    )
    fit = fit_logistic(inputs, odds, truth, 1.0, 1.0)
    # Verdicts on one row may err together, and then count for less than their number.
    errors = truth - expit(odds + fit(inputs))
    clustering = max(
        1.0, (np.bincount(rows.astype(int), errors) ** 2).sum() / (errors @ errors + 1)
    )
    shared, own = fit.draws(shape[2], len(true) - 1, rng)
    inputs = _inputs(pooled, shape)
    unbiased = np.pad(inputs.shared, [(0, 0), (0, len(fit.shared) - n_shared)])
    variances, fit.shared = fit.variance(replace(inputs, shared=unbiased)), fit.shared[:n_shared]
    best = pooled.odds + fit(inputs)
    members = sparse.csr_array(
        (np.ones(len(sizes)), (pooled.place, range(len(sizes)))), (true.shape[1], len(sizes))
    )
    true[0] += members @ (sizes * expit(best))
    gap = abs(unsureness.mean() - np.average(pooled.unsureness, weights=sizes))
    unseen = misfit * (gap + 0.15) / (gap + 0.3) * rng.standard_normal(len(true) - 1)
    # Without this, the draws of a small chance would be far larger on average than the chance.
    centres = best * (1 + np.pi / 16 * clustering * variances) ** 0.5
    for block in blocks(len(true) - 1, _BLOCK_CELLS // len(sizes)):
        moves = inputs.shared @ shared[:n_shared, block] + _TAG * own[:, 0, block][inputs.tags]
        chances = expit(centres[:, None] + clustering**0.5 * moves + unseen[block])
        true[1:][block] += (members @ rng.binomial(sizes.astype(int)[:, None], chances)).T


def _inputs(lines: _Lines, shape: tuple[int, int, int]) -> Inputs:
    """The terms of the correction, scaled so that each weight has a prior spread of 1."""
    _, group, tags = np.unravel_index(lines.place, shape)
    odds = lines.odds.clip(-_SUREST, _SUREST)
    bumps = _BUMP * np.exp(-0.5 * ((odds[:, None] - _BUMP_CENTRES) / _BUMP_WIDTH) ** 2)
    groups = _GROUP * (group[:, None] == np.arange(1, shape[1]))
    return Inputs.of(
        [
            _SHIFT,
            _SLOPE * odds,
            _CROWDING * lines.crowding,
            _UNSURENESS * lines.unsureness,
            bumps,
            groups,
        ],
        [_TAG],
        tags,
    )
