"""Tests of whether methods differ, after Demšar (JMLR 7, 2006).

A `table` has one row for each data set (or fold) and one column for each method.
"""

from dataclasses import dataclass
from itertools import combinations
from math import exp, inf, lgamma, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from labelsieve.errors import InputError
from labelsieve.validation import check_choice, check_number

# Means of the same scores, added in another order, differ in their last digits and must still tie.
_TIE_DIGITS = 12


@dataclass(frozen=True)
class FriedmanResult:
    """The outcome of `friedman`.

    Attributes
    ----------
    f_statistic : float
        Iman and Davenport's F_F. Infinite if every data set gives the same order.
    p_value : float
        The chance of ranks this uneven if all methods were alike.
    average_ranks : array of shape (methods,)
        1 is best, and tied methods share the mean of their ranks.
    chi_square : float
        Friedman's own statistic, without a correction for ties.
    n_datasets : int
    """

    f_statistic: float
    p_value: float
    average_ranks: np.ndarray
    chi_square: float
    n_datasets: int

    def critical_value(self, alpha: float = 0.05) -> float:
        """The F_F above which the methods differ at level `alpha`."""
        _check_alpha(alpha)
        freedom = len(self.average_ranks) - 1
        return float(stats.f.isf(alpha, freedom, freedom * (self.n_datasets - 1)))


def average_ranks(table: ArrayLike, higher_is_better: bool = False) -> np.ndarray:
    """Each method's mean rank over the rows of `table`, 1 being best."""
    scores = _checked(table, min_rows=1)
    return np.asarray(stats.rankdata(-scores if higher_is_better else scores, axis=1).mean(axis=0))


def friedman(table: ArrayLike, higher_is_better: bool = False) -> FriedmanResult:
    """Test whether any methods differ: Friedman's test in Iman and Davenport's form.

    Parameters
    ----------
    table : array or data frame of shape (data sets, methods)
    higher_is_better : bool
        Decides the direction of `average_ranks`; the statistic does not depend on it.
    """
    scores = _checked(table)
    n, k = scores.shape
    ranks = average_ranks(scores, higher_is_better)
    chi_square = 12 * n / (k * (k + 1)) * float(((ranks - (k + 1) / 2) ** 2).sum())
    slack = n * (k - 1) - chi_square
    f_statistic = (n - 1) * chi_square / slack if slack > 1e-9 else inf
    # The F approximation gives 0 for full agreement, whose exact chance is k!^(1 - n).
    least_p = exp((1 - n) * lgamma(k + 1))
    p_value = max(float(stats.f.sf(f_statistic, k - 1, (k - 1) * (n - 1))), least_p)
    return FriedmanResult(f_statistic, p_value, ranks, chi_square, n)


def critical_difference(
    n_methods: int, n_datasets: int, alpha: float = 0.05, *, test: str = "bonferroni-dunn"
) -> float:
    """The least gap in average rank that is significant at family-wise level `alpha`.

    Parameters
    ----------
    test : "bonferroni-dunn" or "nemenyi"
        The first compares one method, chosen beforehand, with the rest; the second all pairs.
    """
    check_number("n_methods", n_methods, 2, whole=True)
    check_number("n_datasets", n_datasets, 1, whole=True)
    check_choice("test", test, ("bonferroni-dunn", "nemenyi"))
    _check_alpha(alpha)
    if test == "nemenyi":
        q = stats.studentized_range.isf(alpha, n_methods, inf) / sqrt(2)
    else:
        q = stats.norm.isf(alpha / (2 * (n_methods - 1)))
    # Papers read q from tables with three decimals, and their figures should come out exactly.
    return round(float(q), 3) * _rank_error(n_methods, n_datasets)


def bonferroni_dunn(table: ArrayLike, control: int = 0) -> np.ndarray:
    """Adjusted p-values of each method against the one in column `control`."""
    gaps = _standard_gaps(table)
    check_number("control", control, 0, len(gaps) - 1, whole=True)
    return np.minimum(1, 2 * (len(gaps) - 1) * stats.norm.sf(gaps[control]))


def nemenyi(table: ArrayLike) -> np.ndarray:
    """Adjusted p-values of all pairs, from average ranks, as a (methods, methods) matrix."""
    gaps = _standard_gaps(table)
    pairs = gaps[np.triu_indices(len(gaps), 1)]
    return _square(stats.studentized_range.sf(pairs * sqrt(2), len(gaps), inf), len(gaps))


def wilcoxon_holm(table: ArrayLike) -> np.ndarray:
    """Signed-rank p-values of all pairs with Holm's correction, as a (methods, methods) matrix.

    Unlike tests on average ranks, a pair's own p-value does not depend on the other methods.
    Data sets on which a pair ties are left out.
    """
    scores = _checked(table)
    return _square(holm([_signed_rank_p(gaps) for gaps in _pair_gaps(scores)]), scores.shape[1])


def corrected_t_holm(table: ArrayLike, n_folds: int | None = None) -> np.ndarray:
    """Compare methods on the folds of one data set: p-values of all pairs, with Holm's correction.

    Folds share training rows, so the paired t-test gets Nadeau and Bengio's wider variance.

    Parameters
    ----------
    table : array of shape (folds, methods)
    n_folds : int, optional
        How many folds the data was cut into, if `table` holds only some of them.
    """
    scores = _checked(table)
    n = len(scores)
    check_number("n_folds", n_folds, n, whole=True, words=[None])
    gaps = _pair_gaps(scores)
    size = np.abs(gaps.mean(axis=1))
    error = np.sqrt(gaps.var(axis=1, ddof=1) * (1 / n + 1 / ((n_folds or n) - 1)))
    t = np.divide(size, error, out=np.where(size > 0, inf, 0), where=error > 0)
    return _square(holm(2 * stats.t.sf(t, n - 1)), scores.shape[1])


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values by Holm's step-down rule, which bounds the family-wise error."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def shared_places(losses: ArrayLike, differs: np.ndarray) -> np.ndarray:
    """Places 1, 2, … by rising loss; a method shares a place until it differs from its leader."""
    order = np.argsort(losses, kind="stable")
    places = np.empty(len(order), dtype=int)
    place, leader = 1, order[0]
    for method in order:
        if differs[leader, method]:
            place, leader = place + 1, method
        places[method] = place
    return places


def alike_groups(ranks: ArrayLike, differs: np.ndarray) -> list[list[int]]:
    """The longest runs of methods, in order of rank, within which no pair differs."""
    order = np.argsort(ranks, kind="stable").tolist()
    groups, reached = [], 0
    for start in range(len(order)):
        stop = start + 1
        while stop < len(order) and not differs[order[stop], order[start:stop]].any():
            stop += 1
        if stop > max(reached, start + 1):
            groups.append(order[start:stop])
            reached = stop
    return groups


def _signed_rank_p(gaps: np.ndarray) -> float:
    gaps = gaps[gaps != 0]
    if len(gaps) > 200:
        return float(stats.wilcoxon(gaps).pvalue)
    # SciPy's exact test allows no ties, and its permutations take seconds. Doubled ranks are whole
    # numbers, so the distribution of their signed sum can be built one rank at a time.
    ranks = (2 * stats.rankdata(np.abs(gaps))).astype(int)
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller_side = min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())
    return min(1.0, 2 * float(chances[: smaller_side + 1].sum()))


def _pair_gaps(scores: np.ndarray) -> np.ndarray:
    return np.round([a - b for a, b in combinations(scores.T, 2)], _TIE_DIGITS)


def _square(pair_values: np.ndarray, n_methods: int) -> np.ndarray:
    matrix = np.ones((n_methods, n_methods))
    first, second = np.triu_indices(n_methods, 1)
    matrix[first, second] = matrix[second, first] = pair_values
    return matrix


def _standard_gaps(table: ArrayLike) -> np.ndarray:
    scores = _checked(table)
    ranks = average_ranks(scores)
    return np.abs(ranks[:, None] - ranks) / _rank_error(len(ranks), len(scores))


def _rank_error(n_methods: int, n_datasets: int) -> float:
    return sqrt(n_methods * (n_methods + 1) / (6 * n_datasets))


def _check_alpha(alpha: float) -> None:
    check_number("alpha", alpha, 0, 0.5, above=True)


def _checked(table: ArrayLike, min_rows: int = 2) -> np.ndarray:
    try:
        scores = np.asarray(table, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("the table must hold only numbers, one column for each method") from error
    if scores.ndim != 2 or len(scores) < min_rows or scores.shape[1] < 2:
        raise InputError(
            f"the table needs at least {min_rows} data sets (rows) and 2 methods (columns); "
            f"it has the shape {scores.shape}"
        )
    if not np.isfinite(scores).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise InputError(f"table[{row}, {column}] is {scores[row, column]}; leave that row out")
    return scores.round(_TIE_DIGITS)
