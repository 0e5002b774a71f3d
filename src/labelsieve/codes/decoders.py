"""PAMB's decoding: from binary margins to tag scores (Eqs. 3 to 6), and its five rivals."""

from collections.abc import Callable

import numpy as np

# Takes margins (rows × columns), the code book and the weights (both tags × columns).
Distance = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# Keeps the worst tag that a column speaks for above those that none does.
JUST_ABOVE_LAST = 1e-9


def recall_weights(code_book: np.ndarray, positives: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Eqs. 3 and 4, from how many of each tag's `totals` rows each column calls positive."""
    agreeing = np.where(code_book > 0, positives, totals[:, None] - positives) * (code_book != 0)
    # Eq. 3 divides each row by its tag's total, which Eq. 4 then cancels.
    return agreeing / np.maximum(agreeing.sum(axis=1, keepdims=True), 1)


def decode(
    margins: np.ndarray, code_book: np.ndarray, weights: np.ndarray, decoder: str
) -> np.ndarray:
    """Eq. 6: the nearest tag of each row gets 1 and the farthest 0. If all tie, all get 0.

    A tag that no column speaks for would be at distance 0. It is ranked last instead.
    """
    distance_of, weighted = _DECODERS[decoder]
    weights = weights if weighted else np.ones(code_book.shape)
    ranked = (weights * code_book).any(axis=1)
    scores = np.zeros((len(margins), len(code_book)))
    if not ranked.any():
        return scores
    distance = distance_of(margins.astype(float), code_book[ranked].astype(float), weights[ranked])
    nearest, farthest = distance.min(axis=1, keepdims=True), distance.max(axis=1, keepdims=True)
    spread = farthest - nearest
    # A spread as small as rounding is a tie, and must not be stretched into an opinion.
    spread[spread <= 1e-12 * np.abs(farthest)] = np.inf
    scores[:, ranked] = np.maximum(
        (farthest - distance) / spread, 0 if ranked.all() else JUST_ABOVE_LAST
    )
    return scores


def _hamming(margins: np.ndarray, code: np.ndarray, _: np.ndarray) -> np.ndarray:
    return (code.shape[1] - _votes(margins) @ code.T) / 2


def _attenuated_euclidean(margins: np.ndarray, code: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.sqrt(2 * (np.abs(code).sum(axis=1) - _votes(margins) @ code.T))


def _linear(margins: np.ndarray, code: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return -margins @ (weights * code).T


def _exponential(margins: np.ndarray, code: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Eq. 5, times a factor by row that prevents overflow and that Eq. 6 cancels."""
    # One term for each column's positive side, one for its negative side, and one for all zeros.
    zeros = (weights * (code == 0)).sum(axis=1, keepdims=True)
    terms = np.hstack([weights * (code > 0), weights * (code < 0), zeros])
    exponents = np.hstack([-margins, margins, np.zeros((len(margins), 1))])
    used = terms.any(axis=0)
    exponents = exponents.compress(used, axis=1)
    exponents -= exponents.max(axis=1, keepdims=True)
    return np.exp(exponents, out=exponents) @ terms[:, used].T


def _votes(margins: np.ndarray) -> np.ndarray:
    return np.where(margins >= 0, 1.0, -1.0)


_DECODERS: dict[str, tuple[Distance, bool]] = {
    "hamming": (_hamming, False),
    "att_euclidean": (_attenuated_euclidean, False),
    "linear": (_linear, False),
    "exponential": (_exponential, False),
    "weighted_lin": (_linear, True),
    "weighted_exp": (_exponential, True),
}
DECODERS = tuple(_DECODERS)
