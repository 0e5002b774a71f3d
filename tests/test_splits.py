import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier

from labelsieve.errors import InputError
from labelsieve.splits import TagKFold, make_folds


def random_tags(n_rows, n_tags, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((n_rows, n_tags)) < np.geomspace(0.4, 0.01, n_tags)


def counts_by_fold(Y, folds):
    return np.array([Y[folds == fold].sum(axis=0) for fold in range(folds.max() + 1)])


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize(("n_rows", "n_folds"), [(2, 2), (11, 10), (103, 7), (1000, 3)])
def test_fold_sizes_differ_by_at_most_one(n_rows, n_folds, stratify):
    sizes = np.bincount(make_folds(random_tags(n_rows, 6), n_folds, stratify=stratify))
    assert len(sizes) == n_folds
    assert sizes.max() - sizes.min() <= 1


@pytest.mark.parametrize("options", [{}, {"stratify": True}, {"groups": np.arange(200) // 3}])
def test_the_seed_decides_the_folds(options):
    Y = random_tags(200, 5)
    first, again, other = (make_folds(Y, 5, random_state=s, **options) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(3))
def test_stratified_folds_spread_every_tag(seed):
    Y = random_tags(2000, 20, seed)
    plain, even = (counts_by_fold(Y, make_folds(Y, 10, stratify=s)) for s in (False, True))
    assert even.min() >= 1
    assert even.std(axis=0).sum() < plain.std(axis=0).sum() / 3


def test_one_tag_a_row_is_spread_exactly():
    Y = np.eye(4, dtype=int)[np.repeat(range(4), [5, 10, 20, 65])]
    assert (counts_by_fold(Y, make_folds(Y, 5, stratify=True)) == [1, 2, 4, 13]).all()


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_no_fold_is_empty(seed, stratify):
    rng = np.random.default_rng(seed)
    groups = np.repeat(list("abcdefg"), rng.geometric(0.1, 7))
    folds = make_folds(random_tags(len(groups), 4), 5, stratify=stratify, groups=groups)
    assert set(folds) == set(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))


@pytest.mark.parametrize(
    "groups",
    [[None] * 4, np.full(4, np.nan), pd.array([None] * 4, dtype="Int64")],
    ids=["none", "nan", "pandas"],
)
def test_rows_without_a_group_stand_alone(groups):
    assert sorted(make_folds(random_tags(4, 2), 4, groups=groups)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_folds": 1}, "at least 2"),
        ({"n_folds": 7}, "7 rows, not 6"),
        ({"n_folds": 3, "groups": list("aaabbb")}, "3 groups, not 2"),
        ({"n_folds": 2, "groups": [1, 2]}, "each of 6 rows"),
    ],
)
def test_impossible_folds_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_folds(random_tags(6, 2), **options)


def test_works_as_a_scikit_learn_splitter():
    Y, groups = random_tags(60, 3), np.arange(60) // 4
    X = np.random.default_rng(0).normal(size=(60, 2))
    run = cross_validate(
        KNeighborsClassifier(), X, Y, groups=groups, cv=TagKFold(3), return_indices=True
    )
    assert sorted(np.concatenate(run["indices"]["test"])) == list(range(60))
    for train, test in zip(run["indices"]["train"], run["indices"]["test"], strict=True):
        assert not set(groups[train]) & set(groups[test])
