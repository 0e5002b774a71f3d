"""How the methods' own scores become ones that are above 0 exactly where a tag is predicted."""

from typing import Any

import numpy as np
from scipy.special import expit

from labelsieve.base import Tagger


def at_least(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """Scores for the rule `values >= threshold`, under which a tie is predicted."""
    excess = values - threshold
    excess[excess == 0] = np.finfo(np.float32).tiny
    return excess


def min_max(values: np.ndarray) -> np.ndarray:
    """Stretch each row to span 0 to 1. A row of equal values becomes zeros."""
    raised = values - values.min(axis=1, keepdims=True)
    span = raised.max(axis=1, keepdims=True)
    return raised / np.where(span > 0, span, 1)


class LogOddsTagger(Tagger):
    """A method whose scores are log-odds."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance that each row is given each tag, as a (rows, tags) matrix."""
        return self.confidence(X)

    def confidence_of(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)
