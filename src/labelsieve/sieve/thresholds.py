"""Where to cut the chances: for F1, or for a precision that each tag must reach."""

import numpy as np

from labelsieve.sieve.noise.cells import Cells

# A tag's estimated precision must clear the target by this many standard errors.
_CAUTION = 1.45
FEWEST_ROWS = 15
_STEPS, _NEAR_BEST = 500, 0.002


def default_threshold(forecast: np.ndarray, weights: np.ndarray, support: float) -> float:
    """The threshold, at most one half, that gives rows as many tags as they should have.

    F1 is at its best there or close by. Where the features are weak its best lies lower, and the
    threshold follows it as far as evidence gives the chances `support`.
    """
    steps = np.minimum(forecast * _STEPS, _STEPS - 1).astype(int)
    given, hits = (
        np.bincount(steps, own, _STEPS)[::-1].cumsum()[::-1]
        for own in (weights, weights * forecast)
    )
    f1 = 2 * hits / (given + hits[0] + 1e-12)
    is_enough = (given >= hits[0] * (1 - 1e-9)) & (support * (f1.max() - f1) <= _NEAR_BEST)
    return float(np.clip(np.flatnonzero(is_enough).max(initial=0) / _STEPS, 0.05, 0.5))


def precise_thresholds(
    cells: Cells, forecast: np.ndarray, lessons: np.ndarray, weights: np.ndarray, precision: float
) -> np.ndarray:
    """Each tag's lowest threshold at which held-out rows reach `precision`, or else 1."""
    order = np.lexsort((-forecast, cells.tags))
    tags, unsorted, forecast = cells.tags[order], forecast, forecast[order]
    firsts = tags.searchsorted(tags)

    def running(values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(values[order])
        return totals - np.r_[0, totals][firsts]

    total = running(weights)
    n_rows, reached = total**2 / running(weights**2), running(weights * lessons) / total
    # Forecasts are chances too, and one that promises less than the target is the wiser of the two.
    promised = running(weights * unsorted) / total
    reached = np.minimum(reached, (reached + promised) / 2)
    margin = _CAUTION * np.sqrt(precision * (1 - precision) / n_rows)
    is_last_of_ties = np.r_[(np.diff(forecast) != 0) | (np.diff(tags) != 0), True]
    enough = (reached - margin >= precision - 1e-9) & (n_rows >= FEWEST_ROWS) & is_last_of_ties
    thresholds = np.ones(cells.shape[1])
    np.minimum.at(thresholds, tags[enough], forecast[enough] * (1 - 1e-6))
    # An easy tag must not spend its margin on hopeless rows.
    return np.maximum(thresholds, precision / 2)
