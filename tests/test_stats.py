from itertools import product

import numpy as np
import pytest
import scipy.stats

from labelsieve import stats
from labelsieve.errors import InputError
from labelsieve.reproduction.published import PAMB_MEANS


def random_table(seed, rows=12, methods=4):
    return np.random.default_rng(seed).normal(np.arange(methods) / 2, 1, (rows, methods))


def test_pamb_table_3_gives_the_published_statistic():
    result = stats.friedman(list(PAMB_MEANS["ranking_loss"].values()))
    assert round(result.f_statistic, 4) == 17.6518
    assert round(result.critical_value(), 4) == 2.1595
    assert result.average_ranks.argmin() == 0


def test_critical_differences_are_the_published_ones():
    assert round(stats.critical_difference(7, 26), 4) == 1.5805
    # Demšar's worked example: four methods on fourteen data sets.
    assert stats.critical_difference(4, 14) == pytest.approx(1.16, abs=0.01)
    assert stats.critical_difference(4, 14, test="nemenyi") == pytest.approx(1.25, abs=0.01)
    assert stats.critical_difference(4, 14, 0.1, test="nemenyi") == pytest.approx(1.12, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_friedman_agrees_with_scipy_and_direction_only_mirrors_ranks(seed):
    table = random_table(seed)
    low, high = stats.friedman(table), stats.friedman(table, higher_is_better=True)
    assert low.chi_square == pytest.approx(scipy.stats.friedmanchisquare(*table.T).statistic)
    assert low.f_statistic == pytest.approx(high.f_statistic)
    np.testing.assert_allclose(low.average_ranks + high.average_ranks, 5)


def test_full_agreement_has_its_exact_chance_and_full_ties_show_nothing():
    agreed = stats.friedman([[1, 2], [1, 2], [3, 4]])
    assert (agreed.f_statistic, agreed.p_value) == (np.inf, pytest.approx(0.25))
    tied = np.array([[0.1 + 0.2, 0.3]] * 3)
    assert (stats.friedman(tied).f_statistic, stats.friedman(tied).p_value) == (0, 1)
    for test in (stats.wilcoxon_holm, stats.nemenyi, stats.corrected_t_holm, stats.bonferroni_dunn):
        np.testing.assert_allclose(test(tied), 1)


@pytest.mark.parametrize("seed", range(5))
def test_p_values_agree_with_critical_differences(seed):
    table = random_table(seed)
    ranks = stats.average_ranks(table)
    gaps = abs(ranks[:, None] - ranks)
    beyond_nemenyi = gaps >= stats.critical_difference(4, 12, test="nemenyi")
    assert ((stats.nemenyi(table) < 0.05) == beyond_nemenyi).all()
    beyond_dunn = gaps[1] >= stats.critical_difference(4, 12)
    assert ((stats.bonferroni_dunn(table, 1) < 0.05) == beyond_dunn).all()


@pytest.mark.parametrize("rows", [12, 300])
def test_wilcoxon_agrees_with_scipy(rows):
    table = random_table(0, rows, 2)
    expected = scipy.stats.wilcoxon(*table.T).pvalue
    assert stats.wilcoxon_holm(table)[0, 1] == pytest.approx(expected)


def test_wilcoxon_with_ties_equals_enumeration():
    gaps = np.array([1, 1, -1, 2, 2, 3, 0, 4, -2])
    ranks = scipy.stats.rankdata(abs(gaps[gaps != 0]))
    sums = abs(np.array(list(product([-1, 1], repeat=8))) @ ranks)
    expected = (sums >= abs(np.sign(gaps[gaps != 0]) @ ranks)).mean()
    assert stats.wilcoxon_holm(np.c_[gaps, 0 * gaps])[1, 0] == pytest.approx(expected)


def test_holm_by_hand():
    np.testing.assert_allclose(stats.holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])


def test_corrected_t_shrinks_the_paired_statistic():
    table = random_table(0, 10, 2)
    t = abs(scipy.stats.ttest_rel(*table.T).statistic) / np.sqrt(1 + 10 / 9)
    assert stats.corrected_t_holm(table)[0, 1] == pytest.approx(2 * scipy.stats.t.sf(t, 9))


def test_groups_and_places():
    ranks = np.array([3.0, 1.0, 2.0, 5.0])
    differs = abs(ranks[:, None] - ranks) > 1.5
    assert stats.alike_groups(ranks, differs) == [[1, 2], [2, 0]]
    assert stats.shared_places(ranks, differs).tolist() == [2, 1, 1, 3]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[1, 2]], "at least 2 data sets"),
        ([[1], [2]], "2 methods"),
        ([[1, 2], [np.nan, 1]], r"table\[1, 0\] is nan"),
        ([["a", 1], ["b", 2]], "only numbers"),
    ],
)
def test_bad_tables_are_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        stats.friedman(table)
