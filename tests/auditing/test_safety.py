"""Under default settings, an audit states no more than it knows, and cleaning does no harm."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from labelsieve import audit, load_dataset
from labelsieve.metrics import micro_f1


@pytest.fixture(scope="module")
def planted(topics):
    return topics(false=0.08)


@pytest.fixture(scope="module")
def unaided(planted):
    return audit(planted.X, planted.Y)


def auc(made, result):
    doubts = result.p_wrong[: len(made.Y), : made.Y.shape[1]]
    return roc_auc_score(~made.truth[made.Y], doubts[made.Y])


def test_without_verdicts_no_count_is_stated_and_nothing_is_deleted(planted, unaided):
    value, low, high = unaided.n_wrong
    assert np.isnan(value)
    assert np.isnan(unaided.n_missing.value)
    assert low <= (planted.Y & ~planted.truth).sum() <= high
    assert unaided.summary()[0].startswith("Check 100 rows")
    assert unaided.by_tag()["wrong"].is_nan().all()
    assert np.array_equal(unaided.cleaned(), planted.Y)


def test_shuffled_tags_are_not_called_right(planted):
    order = np.random.default_rng(1).permutation(len(planted.Y))
    Y, verified = planted.Y[order], planted.checked(slice(100))
    n_wrong = (Y & ~planted.truth).sum()
    assert audit(planted.X, Y).n_wrong.high >= n_wrong
    _, low, high = audit(planted.X, Y, verified).n_wrong
    assert Y.sum() / 2 < low <= n_wrong <= high


@pytest.mark.parametrize("n_checked", [25, 100, 400])
@pytest.mark.parametrize(("false", "missed"), [(0, 0), (0.01, 0), (0.1, 0.1), (0.02, 0.3)])
def test_cleaning_loses_no_f1(topics, false, missed, n_checked):
    made = topics(false=false, missed=missed, seed=n_checked)
    result = audit(made.X, made.Y, made.checked(slice(n_checked)))
    assert micro_f1(made.truth, result.cleaned()) >= micro_f1(made.truth, made.Y) - 0.005


def test_rare_right_tags_survive_cleaning(planted):
    rare = np.eye(len(planted.Y), 3, -500, bool) | np.eye(len(planted.Y), 3, -600, bool)
    verified = np.c_[planted.checked(slice(100)), np.full(rare.shape, np.nan)]
    verified[:100, -3:] = 0
    assert not audit(planted.X, np.c_[planted.Y, rare], verified).changes().vanished


def test_changes_are_counted_and_a_threshold_keeps_its_meaning(planted, unaided):
    kept, changes = unaided.cleaned(0.3), unaided.changes(0.3)
    assert np.array_equal(kept, unaided.p_wrong <= 0.3)
    assert changes.n_removed == planted.Y.sum() - kept.sum() > 0
    assert changes.n_empty == (kept.sum(axis=1) == 0).sum()
    assert unaided.changes(0.0).vanished == unaided.tag_names


@pytest.mark.parametrize("side", ["wrong", "right", "suspects"])
def test_lopsided_verdicts_are_no_sample(planted, unaided, side):
    wrong, draws = planted.Y & ~planted.truth, np.random.default_rng(1).random(planted.Y.shape)
    marked = {
        "wrong": (wrong & (draws < 0.2)) | (planted.truth & (draws < 0.001)),
        "right": planted.truth & (draws < 0.1),
        "suspects": unaided.p_wrong > np.nanquantile(unaided.p_wrong, 0.95),
    }[side]
    result = audit(planted.X, planted.Y, np.where(marked, planted.truth, np.nan))
    assert result.n_wrong.low <= wrong.sum() <= result.n_wrong.high
    assert micro_f1(planted.truth, result.cleaned()) >= micro_f1(planted.truth, planted.Y)
    assert auc(planted, result) > auc(planted, unaided) - 0.01


def test_a_second_round_on_cleaned_rows_and_new_ones(topics):
    made = topics(1600, false=0.1)
    verified, Y = made.checked(slice(150)), made.Y.copy()
    Y[:800] = audit(made.X[:800], Y[:800], verified[:800]).cleaned()
    rows, tags = np.nonzero(made.Y[:150])
    verdicts = {
        "id": made.table["id"].gather(rows),
        "tag": [made.names[tag] for tag in tags],
        "verdict": np.where(made.truth[rows, tags], "right", "wrong"),
    }
    data = load_dataset(made.table.with_columns(tags=pl.Series(made.cells(Y))))
    _, low, high = audit(data, verified=pl.DataFrame(verdicts)).n_wrong
    assert 0 < low <= (Y & ~made.truth).sum() <= high


@pytest.mark.parametrize(("n_rows", "n_each"), [(15, 1), (20, 1), (40, 1), (1, 100), (450, 1)])
def test_one_off_tags_leave_the_others_alone(planted, unaided, n_rows, n_each):
    typos = np.eye(len(planted.Y), n_rows, dtype=bool).repeat(n_each, axis=1)
    result = audit(planted.X, np.c_[planted.Y, typos])
    assert np.nanmean(np.abs(result.p_wrong[:, :6] - unaided.p_wrong)) < 0.01
    assert auc(planted, result) == pytest.approx(auc(planted, unaided), abs=0.005)


def test_the_result_moves_smoothly_as_false_tags_are_added(topics):
    made = topics(600)
    draws = np.random.default_rng(1).random(made.Y.shape) / np.linspace(0.5, 1.5, 6)
    rates = np.arange(0.02, 0.06, 0.0025)
    shares = [np.nanmean(audit(made.X, made.Y | (draws < rate)).p_wrong) for rate in rates]
    assert np.abs(np.diff(shares)).max() < 0.03


@pytest.mark.parametrize(("prefix", "n_more"), [("RT ", 0), ("", 1)])
def test_near_copies_do_not_vouch_for_each_other(planted, unaided, prefix, n_more):
    again = planted.X.select(text=prefix + pl.col("text"))
    more = n_more * np.eye(6, dtype=int)[np.arange(len(again)) % 6]
    result = audit(pl.concat([planted.X, again]), np.r_[planted.Y, planted.Y | more])
    assert auc(planted, result) > auc(planted, unaided) - 0.03


def test_json_has_null_for_what_is_not_known(cli, planted, tmp_path):
    planted.table.write_csv(path := tmp_path / "data.csv")
    found = json.loads(cli("audit", path, "--json").out)
    assert found["n_wrong"] == {"value": None, "low": 0, "high": planted.Y.sum()}
    assert [own["given"] for own in found["by_tag"]] == planted.Y.sum(axis=0).tolist()


def test_the_right_tags_that_cleaning_took_count_as_missing(topics):
    made = topics(2000, false=0.15)
    made.table = made.table.with_columns(pl.col("text").str.replace_all(r"t\d+w[0-5]", ""))
    words = np.array([["absent", "missing"], ["wrong", "right"]])[made.Y * 1, made.truth * 1]
    ids, tags = made.table["id"][:100].to_numpy().repeat(6), made.names * 100
    verdicts = pl.DataFrame({"id": ids, "tag": tags, "verdict": words[:100].ravel()})
    Y = audit(made.table, verified=verdicts).cleaned() > 0
    result = audit(made.table.with_columns(tags=pl.Series(made.cells(Y))), verified=verdicts)
    assert (made.truth > Y).sum() > 50
    assert result.n_missing.low <= (made.truth > Y).sum() <= result.n_missing.high
    assert result.n_wrong.low <= (made.truth < Y).sum() <= result.n_wrong.high
    assert result.expected_errors(result.rows_to_check(100)) <= result.n_left
