"""Missing tags, several sources, and the user's own model."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from labelsieve import Sieve, audit, load_dataset
from labelsieve.errors import InputError
from labelsieve.metrics import micro_f1


@pytest.fixture(scope="module")
def made(topics):
    return topics(false=0.05, missed=0.25)


@pytest.fixture(scope="module")
def aided(made):
    return audit(made.table, verified=made.checked(slice(150)))


def with_votes(made, sources):
    return load_dataset(made.table.drop("tags"), votes=made.votes(sources))


def test_missing_tags_are_ranked_and_counted(made, aided):
    missed, absent = made.truth[150:], ~made.Y[150:]
    assert np.array_equal(np.isnan(aided.p_missing), made.Y)
    assert np.array_equal(aided.p_missing[:150][~made.Y[:150]], made.truth[:150][~made.Y[:150]])
    precision = average_precision_score(missed[absent], aided.p_missing[150:][absent])
    assert precision > 5 * missed[absent].mean()
    assert aided.n_missing.low <= (made.truth & ~made.Y).sum() <= aided.n_missing.high
    listed = aided.missing(20)["p_missing"].to_numpy()
    assert listed == pytest.approx(np.sort(aided.p_missing[150:][absent])[::-1][:20])


def test_cleaning_adds_tags_unless_told_not_to(made, aided):
    added = (aided.cleaned() > made.Y)[150:]
    assert made.truth[150:][added].mean() > 0.6
    assert np.array_equal(aided.cleaned(add=False), aided.cleaned() & made.Y)


def test_the_command_lists_missing_tags_and_can_only_remove(cli, made, tmp_path):
    made.votes({own: made.tagged(0.05, 0.3) for own in "abc"}).write_csv(tmp_path / "votes.csv")
    made.table.drop("tags").write_csv(data := tmp_path / "data.csv")
    outputs = "--missing", tmp_path / "missing.csv", "--cleaned", tmp_path / "cleaned.csv"
    done = cli("audit", data, "--votes", tmp_path / "votes.csv", *outputs, "--remove-only")
    assert done.status == 0
    assert "and 0 are added" in done.err
    worst = pl.read_csv(tmp_path / "missing.csv").head(10)
    assert (
        np.mean([made.truth[row - 1, int(tag[1:])] for row, tag in worst["row", "tag"].rows()])
        > 0.5
    )


def test_each_source_s_rates_are_found(made):
    rates = {
        "careful": (0.01, 0.1),
        "hasty": (0.02, 0.45),
        "lavish": (0.2, 0.1),
        "spam": (0.3, 0.7),
    }
    sources = {name: made.tagged(*own) for name, own in rates.items()}
    result = audit(with_votes(made, sources))
    for found in result.by_source().to_dicts():
        tags = sources[found["source"]]
        assert found["hit_rate"] == pytest.approx(tags[made.truth].mean(), abs=0.05)
        assert found["false_rate"] == pytest.approx(tags[~made.truth].mean(), abs=0.02)
        assert found["precision_low"] < found["precision"] < found["precision_high"]
    n_votes = sum(sources.values())
    assert result.cleaned()[n_votes == 4].all()
    best_count = max(micro_f1(made.truth, n_votes >= n) for n in (1, 2, 3))
    assert micro_f1(made.truth, result.cleaned()) > best_count + 0.03
    assert "'spam'" in str(result)


def test_sources_that_copy_each_other_share_one_vote(made):
    sloppy, others = made.tagged(0.15, 0.3), {own: made.tagged(0.03, 0.2) for own in "ab"}
    alone, twins = (
        micro_f1(made.truth, audit(with_votes(made, others | dict.fromkeys(own, sloppy))).cleaned())
        for own in ("x", "xyz")
    )
    assert twins > alone - 0.02


def test_a_rule_s_silence_on_other_tags_is_no_vote(made):
    rules = {f"rule {tag}": made.tagged(0.02, 0.2) & (np.arange(6) == tag) for tag in range(6)}
    data = with_votes(made, rules)
    assert micro_f1(made.truth, audit(data).cleaned()) >= micro_f1(made.truth, data.Y) - 0.005


def test_the_tagger_learns_from_votes(made, topics):
    data, new = with_votes(made, {own: made.tagged(0.15, 0.2) for own in "abc"}), topics(seed=1)
    voted, union = Sieve(random_state=0).fit_dataset(data), Sieve(clean=True).fit(made.X, data.Y)
    assert (
        micro_f1(new.truth, voted.predict(new.X)) > micro_f1(new.truth, union.predict(new.X)) + 0.1
    )


def test_a_tag_s_confidence_counts(made):
    rows, tags = np.nonzero(made.Y)
    noise = np.random.default_rng(1).normal(size=len(rows))
    lines = made.table.drop("tags")[rows].with_columns(tag=pl.Series(made.names).gather(tags))
    confident = lines.with_columns(confidence=expit(2 * made.truth[rows, tags] + noise))
    plain, told = (
        roc_auc_score(~made.truth[rows, tags], result.p_wrong[result.given])
        for result in map(audit, (lines, confident))
    )
    assert told > plain + 0.01


@pytest.mark.parametrize("skill", [1.5, 3.0])
def test_the_audit_is_as_good_as_the_user_s_model(made, skill):
    rng = np.random.default_rng(1)
    chances = expit(skill * (made.truth - 0.5) + rng.normal(size=made.Y.shape) - 1)
    result = audit(rng.normal(size=(len(chances), 4)), made.Y, pred_probs=chances)
    theirs, ours = (
        roc_auc_score(~made.truth[made.Y], own[made.Y]) for own in (-chances, result.p_wrong)
    )
    assert ours >= theirs - 0.003


def test_a_file_of_probabilities_is_matched_by_id_and_tag(made, tmp_path):
    chances = np.random.default_rng(1).random(made.Y.shape).round(3)
    table = pl.DataFrame(chances, made.names).with_columns(id=made.table["id"])
    table.reverse().select(table.columns[::-1]).write_csv(path := tmp_path / "chances.csv")
    from_file, in_order = (audit(made.table, pred_probs=own).p_wrong for own in (path, chances))
    assert from_file == pytest.approx(in_order, nan_ok=True, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda p: p[1:], "899"), (lambda p: p.T, "900"), (lambda p: 3 * p, "0 (to|and) 1")],
)
def test_bad_probabilities_are_refused(made, change, message):
    with pytest.raises(InputError, match=message):
        audit(made.table, pred_probs=change(np.full(made.Y.shape, 0.5)))


def test_review_rows_hold_more_errors_than_random_ones(made, aided):
    errors, rows = (made.truth != made.Y).sum(axis=1), aided.rows_to_check(150)
    assert errors[rows].mean() > 1.2 * errors.mean()
    assert aided.expected_errors(rows) == pytest.approx(errors[rows].sum(), rel=0.3)


def test_a_sure_model_of_the_user_s_finds_plain_accidents(topics):
    made = topics(false=0.15)
    result = audit(made.X, made.Y, pred_probs=np.where(made.truth, 0.95, 0.05))
    assert micro_f1(made.truth, result.cleaned(0.5)) > 0.99


def test_a_cleaned_column_is_no_source_to_weigh_by_the_same_verdicts(made):
    votes, verified = (
        made.votes({own: made.tagged(0.1, 0.4) for own in "ab"}),
        made.checked(slice(100)),
    )
    assert audit(load_dataset(made.table, votes=votes), verified=verified).n_checked
    Y = audit(load_dataset(made.table.drop("tags"), votes=votes), verified=verified).cleaned()
    cleaned = made.table.with_columns(tags=pl.Series(made.cells(Y)))
    with pytest.raises(InputError, match="give --ignore 'tags'"):
        audit(load_dataset(cleaned, votes=votes), verified=verified)
    result = audit(load_dataset(cleaned, votes=votes, ignore="tags"), verified=verified)
    assert result.n_wrong.low <= (result.given & ~made.truth).sum() <= result.n_wrong.high
