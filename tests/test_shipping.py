"""From a fitted tagger to one in use: precision, single items, reasons, rules and the gate."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from labelsieve import ML2C, Sieve, audit, check, load_dataset, load_model, save_model
from labelsieve.errors import InputError

RULES = [("t0", "implies", "t1"), ("t1", "implies", "t2"), ("t3", "excludes", "t4")]


@pytest.fixture(scope="module")
def made(topics):
    return topics(1500, false=0.05)


@pytest.fixture(scope="module")
def new(topics):
    return topics(2000, false=0.05, seed=1)


@pytest.fixture(scope="module")
def model(made):
    return Sieve(random_state=0).fit_dataset(load_dataset(made.table))


@pytest.fixture
def files(made, new, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made.table.write_csv("data.csv")
    new.table.head(1000).write_csv("new.csv")
    pl.DataFrame(RULES, ["tag", "rule", "other"], orient="row").write_csv("rules.csv")
    save_model(model, "model")


def breaks_a_rule(tags):
    return (tags[:, 0] > tags[:, 1]) | (tags[:, 1] > tags[:, 2]) | (tags[:, 3] * tags[:, 4] > 0)


@pytest.mark.parametrize("target", [0.8, 0.9])
def test_each_tag_reaches_the_precision_on_new_rows(made, new, target, tmp_path):
    model = Sieve(precision=target, random_state=0).fit(made.X, made.Y, made.checked(slice(400)))
    save_model(model, tmp_path / "model")
    chosen = load_model(tmp_path / "model").predict(new.X)
    assert np.array_equal(chosen, model.predict_proba(new.X) > model.thresholds_)
    assert (chosen * new.truth).sum() / chosen.sum() > target - 0.02
    assert ((chosen * new.truth).sum(axis=0) >= (target - 0.1) * chosen.sum(axis=0)).all()
    assert chosen[new.truth].mean() > 0.3


def test_a_tag_that_cannot_reach_it_is_silent_and_named(made, caplog):
    Y = np.c_[made.truth, np.random.default_rng(1).random(len(made.Y)) < 0.6]
    model = Sieve(precision=0.9, clean=True).fit(made.X, Y, tag_names=[*made.names, "luck"])
    assert model.predict(made.X).any(axis=0).tolist() == [True] * 6 + [False]
    assert "precision of 0.9 on 15 rows or more: 'luck'" in caplog.text


@pytest.mark.usefixtures("files")
def test_a_precision_needs_evidence(cli):
    refused = cli("train", "data.csv", "-o", "precise", "--precision", 0.9)
    assert refused.status == 2
    assert "cannot be known" in refused.err
    assert cli("train", "data.csv", "-o", "precise", "--precision", 0.9, "--clean").status == 0


def test_tag_agrees_with_predict_from_any_thread(model, new):
    texts = new.X["text"][:200].to_list()
    chances, chosen = model.predict_proba(new.X[:200]), model.predict(new.X[:200])
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(model.tag, texts))
    for row, forms in enumerate(zip(singly, model.tag([{"text": t} for t in texts]), strict=True)):
        expected = {new.names[tag]: chances[row, tag] for tag in np.flatnonzero(chosen[row])}
        for found in forms:
            assert found == pytest.approx(expected, abs=1e-5)
            assert list(found.values()) == sorted(found.values(), reverse=True)
    assert model.tag([]) == []
    with pytest.raises(InputError, match="use `predict`"):
        model.tag(new.X)
    assert len(model.tag("", top=2)) == 2


def test_tag_takes_mixed_columns_and_names_a_missing_one(made):
    table = made.table.with_columns(price=made.truth[:, 0] * 2.5, shop=pl.Series(["a", "b"] * 750))
    model = ML2C(random_state=0).fit_dataset(load_dataset(table))
    item = table.row(0, named=True)
    assert sorted(model.tag(item)) == [
        made.names[tag] for tag in model.predict(table[:1])[0].nonzero()[0]
    ]
    with pytest.raises(InputError, match="price"):
        model.tag({"text": "t0w1", "shop": "a"})


def test_removing_the_named_words_lowers_the_score(model, new):
    rows, tags = np.nonzero(model.predict(new.X[:30]))
    before = model.decision_function(new.X[:30])[rows, tags]
    for row, tag, score, words in zip(
        rows, tags, before, model.weigh_features(new.X, rows, tags), strict=True
    ):
        named = [word for word, fall in words if fall > 0]
        assert named[0].startswith(f"t{tag}w")
        left = " ".join(word for word in new.X["text"][int(row)].split() if word not in named)
        assert model.decision_function(pl.DataFrame({"text": [left]}))[0, tag] < score - 0.5


@pytest.mark.usefixtures("files")
def test_predictions_are_explained_and_obey_rules(cli, model, new):
    assert breaks_a_rule(model.predict(new.X)).any()
    assert cli("train", "data.csv", "-o", "ruled", "--rules", "rules.csv").status == 0
    ruled = load_model("ruled")
    assert not breaks_a_rule(ruled.predict(new.X)).any()
    assert np.array_equal(ruled.predict(new.X), ruled.decision_function(new.X) > 0)
    assert {"t0", "t1", "t2"} <= set(ruled.tag("t0w1 t0w2 t0w3"))
    assert cli("predict", "model", "new.csv", "--explain", "-o", "why.csv").status == 0
    assert pl.read_csv("why.csv")["why"].drop_nulls().str.contains(r"t\dw\d").all()


def test_the_audit_lists_broken_rules_and_cleaning_mends_them(made):
    result = audit(made.table, rules=RULES)
    rows = np.unique(result.broken_rules()["row"]) - 1
    assert np.array_equal(rows, np.flatnonzero(breaks_a_rule(made.Y)))
    assert not breaks_a_rule(result.cleaned()).any()
    assert not breaks_a_rule(result.cleaned(add=False)).any()
    assert (result.cleaned(add=False) <= made.Y).all()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([("t0", "needs", "t1")], "'implies' or 'excludes'"),
        ([("t0", "implies", "t1"), ("t0", "excludes", "t1")], "'t0'"),
        (["t0 implies t1"], "a rule is"),
    ],
)
def test_bad_rules_are_refused(made, rules, message):
    with pytest.raises(InputError, match=message):
        audit(made.table, rules=rules)


def test_the_gate_passes_good_batches_and_stops_shuffled_ones(model, topics):
    good, bad = [], []
    for seed in range(1, 21):
        batch = topics(1000, false=0.05, seed=seed)
        good.append(check(model, batch.X, batch.Y).passed)
        batch.Y[:200] = np.roll(batch.Y[:200], 1, axis=0)
        bad.append(check(model, batch.X, batch.Y).passed)
    assert sum(good) >= 19
    assert not any(bad)


@pytest.mark.usefixtures("files")
def test_the_gate_names_the_tag_and_the_source_that_moved(cli, new):
    assert cli("check", "model", "new.csv").status == 0
    sources = {"steady": new.Y, "broken": new.tagged([0.05] * 5 + [0.6], 0)}
    new.votes(sources).write_csv("votes.csv")
    new.table.drop("tags").write_csv("items.csv")
    done = cli("check", "model", "items.csv", "--votes", "votes.csv", "--json")
    found = json.loads(done.out)
    assert (done.status, found["passed"]) == (1, False)
    assert {own["name"] for own in found["tags"]} == {"t5"}
    assert {own["name"] for own in found["sources"]} == {"broken"}


@pytest.mark.usefixtures("files")
def test_how_the_work_is_done_is_said_only_if_asked(cli):
    command = "train", "data.csv", "-o", "model", "--set", "solver=approximate"
    assert "linear model" in cli(*command, "--verbose").err
    assert "linear model" not in cli(*command).err


def medrel(data_folder, votes):
    folder = data_folder / "real-noise"
    data = load_dataset(folder / "medrel.csv.gz", votes=votes and folder / "medrel.votes.csv.gz")
    order = np.random.default_rng(0).permutation(len(data))
    return data.take(order[:1200]), data.take(order[1200:2200])


@pytest.mark.parametrize(("votes", "n_checked"), [(None, 100), (True, 0)])
def test_the_gate_passes_real_batches_after_verdicts_or_votes(data_folder, votes, n_checked):
    train, _ = medrel(data_folder, votes)
    verified = np.where(np.arange(len(train))[:, None] < n_checked, train.truth, np.nan)
    model = Sieve(random_state=0).fit_dataset(train, verified)
    for _, batch in medrel(data_folder, None), medrel(data_folder, True):
        assert check(model, batch).passed
        assert not check(model, batch.with_tags(batch.tags[::-1])).passed


def test_a_precision_target_allows_for_errors_that_real_sources_share(data_folder):
    train, test = medrel(data_folder, True)
    tags = Sieve(precision=0.8, random_state=0).fit_dataset(train).predict(test.X)
    assert test.truth[tags > 0].mean() > 0.78


def test_rules_follow_a_tag_map(topics):
    data = load_dataset(topics(200).table, tag_map={"t0": "first", "t2": "t3"})
    broken = audit(data, rules=[("t0", "implies", "t1"), ("t2", "excludes", "t3")]).broken_rules()
    assert set(broken["tag", "other"].rows()) == {("first", "t1")}
