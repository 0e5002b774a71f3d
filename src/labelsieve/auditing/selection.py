"""Choose the rows whose verdicts would teach the most."""

import numpy as np

from labelsieve.validation import TagMatrix


def choose_rows(
    p_wrong: np.ndarray, given: TagMatrix, checked: TagMatrix, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw up to `n` rows that have an unchecked tag."""
    open_tags = given & ~checked
    rows = np.flatnonzero(open_tags.any(axis=1))
    return rng.permutation(rows)[:n]
