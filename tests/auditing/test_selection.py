import numpy as np
import pytest

from labelsieve.auditing.selection import choose_rows


def draws(given, n, n_draws):
    p_wrong = np.where(given, np.random.default_rng(0).random(given.shape), np.nan)
    unchecked, rng = np.zeros_like(given), np.random.default_rng(1)
    return np.array([choose_rows(p_wrong, given, unchecked, n, rng) for _ in range(n_draws)])


def test_with_no_rare_tag_every_row_has_the_same_chance_and_any_place():
    given = np.random.default_rng(2).random((200, 4)) < 0.6
    given[:, 0] |= ~given.any(axis=1)
    rows = draws(given, 50, 1000)
    assert np.bincount(rows.ravel()) / 1000 == pytest.approx(np.full(200, 0.25), abs=0.06)
    assert given[rows[:, 0]].mean(axis=0) == pytest.approx(given.mean(axis=0), abs=0.05)


def test_the_sample_mirrors_the_data():
    tag = np.repeat([0, 1, 2], [500, 300, 200])
    rows = draws(np.eye(3, dtype=bool)[tag], 100, 20)
    assert all(np.bincount(tag[own]).tolist() == [50, 30, 20] for own in rows)


def test_a_rare_tag_gets_more_than_its_share():
    tag = np.repeat([0, 1], [990, 10])
    assert tag[draws(np.eye(2, dtype=bool)[tag], 100, 20)].sum(axis=1).min() >= 3


@pytest.mark.parametrize("n", [1, 20, 38, 39, 40, 100])
def test_rows_are_distinct_and_have_tags(n):
    given = np.eye(4, dtype=bool)[np.repeat([0, 1, 2, 3], [34, 4, 2, 10])][:, :3]
    for rows in draws(given, n, 50):
        assert len(set(rows)) == len(rows) == min(n, 40)
        assert rows.max() < 40
