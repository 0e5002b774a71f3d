"""Small logistic adjustments that bring chances into line with what else is known."""

import numpy as np
from scipy.special import expit, logit

_STEPS = 10
_PRIOR_PRECISION = np.array([0.3, 10.0, 3.0])


def log_odds_of(chances: np.ndarray, margin: float = 1e-12) -> np.ndarray:
    """`logit`, kept finite."""
    return logit(chances.clip(margin, 1 - margin))


def matching_shifts(log_odds: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each column, the shift after which its weighted chances add up to its total."""
    shifts = np.zeros(len(totals))
    for step in range(40):
        chances = expit(log_odds + shifts)
        weighted = weights * chances
        slopes = (weighted * (1 - chances)).sum(axis=0) + 1e-12
        longest = 2 / (1 + step / 4)
        moves = ((totals - weighted.sum(axis=0)) / slopes).clip(-longest, longest)
        shifts += moves
        if np.abs(moves).max() < 1e-3:
            break
    return shifts


def fit_calibration(
    log_odds: np.ndarray, leads: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Regress the chances `right` on a constant, `log_odds` and `leads`; returns 3 × tags."""
    unchanged = np.array([0.0, 1.0, 0.0])
    calibration = np.tile(unchanged[:, None], right.shape[1])
    for tag, own in enumerate(calibration.T):
        inputs = np.stack([np.ones(len(right)), log_odds[:, tag], leads[:, tag]])
        # From a flat start Newton's method cannot overshoot, however wrong the log-odds are.
        own[:] = log_odds_of(np.average(right[:, tag], weights=weights), 1e-6), 0, 0
        for _ in range(_STEPS):
            chances = expit(own @ inputs)
            pull = inputs @ (weights * (right[:, tag] - chances))
            curvature = (inputs * (weights * chances * (1 - chances))) @ inputs.T
            curvature += np.diag(_PRIOR_PRECISION)
            move = np.linalg.solve(curvature, pull - _PRIOR_PRECISION * (own - unchanged))
            own += move / max(1, np.abs(move @ inputs).max() / 6)
            if np.abs(move).max() < 1e-2:
                break
    return calibration


def matching_threshold(chances: np.ndarray, weights: np.ndarray) -> float:
    """The threshold, at most one half, that gives rows as many tags as they should have."""
    edges = np.linspace(0, 1, 501)
    cell_weights = np.broadcast_to(weights[:, None], chances.shape)
    above = np.histogram(chances, edges, weights=cell_weights)[0][::-1].cumsum()[::-1]
    enough = edges[:-1][above >= (weights @ chances).sum()]
    return float(np.clip(enough[-1], 0.05, 0.5))
