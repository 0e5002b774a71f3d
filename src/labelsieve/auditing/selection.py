"""Choose the rows whose checking is worth most.

A row is worth the F1 that a verdict on each of its cells is expected to add, beyond what cleaning
would do anyway. The first rows are drawn with chances that grow with that worth, so that they
speak for all the rest. As verdicts come in, the draw hardens into taking the best.
"""

import numpy as np

from labelsieve.auditing.judged import Judged

# A row's chance goes with this power of its worth, which grows by 1 with so many checked rows.
_FIRST_POWER, _ROWS_A_POWER = 3.0, 10


def row_worths(threshold: float, judged: Judged) -> tuple[np.ndarray, np.ndarray]:
    """Each row's worth, which is 0 once it is checked, and its expected wrong and missing tags."""
    cells, evidence = judged.cells(), judged.evidence
    chance = np.where(cells.checked, 0, cells.chance)
    gains = np.minimum((1 - chance) * threshold, chance * (1 - threshold))
    errors = np.where(cells.given, 1 - chance, chance) * ~cells.checked

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.rows, values, len(judged))

    has_verdicts = np.bincount(evidence.checks.rows, minlength=len(judged)) > 0
    is_done = has_verdicts & (by_row(cells.given & ~cells.checked) == 0)
    return (by_row(gains) + 1e-12) * ~is_done, by_row(errors)


def choose_rows(worths: np.ndarray, n_checked: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw up to `n` rows, in an order in which one can stop anywhere."""
    rows, power = np.flatnonzero(worths), _FIRST_POWER + n_checked / _ROWS_A_POWER
    keys = power * np.log(worths[rows]) + rng.gumbel(size=len(worths))[rows]
    return rows[np.argsort(-keys, kind="stable")[:n]]
