"""Each of Sieve's special rules does better, on the noise that it is for, than its absence."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelsieve import audit, load_dataset, metrics
from labelsieve.noise import add_false_tags, fill_candidates, make_over_tagged

N_ROWS = 600


def synthetic(noise):
    """Features, given tags and true tags. The rows past `N_ROWS` are new to the tagger."""
    rng = np.random.default_rng(10)
    X, _, truth = make_over_tagged(2 * N_ROWS)
    truth = truth > 0
    if noise == "tagless":
        tagless = rng.random(len(X)) < 0.6
        truth[tagless], X[tagless] = False, rng.normal(size=(tagless.sum(), X.shape[1]))
    if noise == "paired":
        truth[:, 4:] = truth[:, :4] & (rng.random((len(X), 4)) < 0.8)
    if noise == "unforeseen":
        truth[:, 4:] = rng.random((len(X), 4)) < 0.1
    X += (2.0 if noise == "clean" else 0.7) * rng.normal(size=X.shape)
    draws = rng.random(truth.shape)
    Y = {
        "clean": truth,
        "full": fill_candidates(truth, 6, 0) > 0,
        "tagless": truth | (draws < 0.04),
        "paired": truth | (draws < 0.15),
        "dragged": truth | (np.roll(truth, 1, axis=1) & (draws < 0.7)),
        "regional": truth | ((X[:, :8] > 0.5) & (draws < 0.8)),
        "missing": (truth & (draws > 0.35)) | (draws < 0.05),
    }.get(noise, truth | (draws < 0.2))
    rare = np.zeros((len(X), 40 * (noise in ("typos", "rare"))), bool)
    rows = rng.integers(N_ROWS, size=(1 if noise == "typos" else 5, rare.shape[1]))
    rare[rows, np.arange(rare.shape[1])] = True
    return X, np.hstack([Y, rare]), np.hstack([truth, rare])


def of_audit(result, truth, measure):
    """Higher is better."""
    cells = result.given & ~result.checked
    wrong, doubts = truth[cells] == 0, result.p_wrong[cells]
    return roc_auc_score(wrong, doubts) if measure == "auc" else -np.mean((doubts - wrong) ** 2)


def assert_earns(monkeypatch, rule, off, figure, least):
    usual = figure()
    monkeypatch.setattr(f"labelsieve.sieve.{rule}", off)
    assert usual > figure() + least


@pytest.mark.parametrize(
    ("rule", "off", "noise", "n_checked", "measure", "least"),
    [
        ("rounds._SETTLED", np.inf, "full", 0, "auc", 0.015),
        ("rounds._EVENNESS", 1.0, "unforeseen", 0, "auc", 0.002),
        ("noise.sets._KNEE", 1e6, "tagless", 0, "auc", 0.003),
        ("noise.sets._FEWEST_ROWS", 0, "typos", 0, "tagger", 0.015),
        ("noise.sets_fit._RARE_COUNT", 0.0, "rare", 0, "auc", 0.05),
        ("noise.sets_fit._EQUAL_RATES", 0.5, "unforeseen", 0, "auc", 0.003),
        ("noise.cells._FEW_ROWS", 1e-6, "rare", 0, "auc", 0.03),
        ("noise.cooccurrence.Cooccurrence.shifts", lambda _, x: 0 * x, "paired", 0, "auc", 0.015),
        ("noise.prior._HALF_TRUSTED", 1e6, "tagless", 0, "auc", 0.07),
        ("noise.judge.undecided", lambda _, log_odds: log_odds, "clean", 0, "brier", 0.15),
        ("noise.correction._CLUE", 0.0, "missing", 100, "tagger", 0.002),
        ("noise.correction._RIVAL", 0.0, "missing", 100, "auc", 0.007),
        ("noise.correction._CONTEXT", 0.0, "dragged", 100, "auc", 0.04),
        ("noise.correction._COMPONENT", 0.0, "regional", 100, "auc", 0.04),
        ("predictor._OWN_SPREADS", np.full(3, 1e-3), "regional", 100, "tagger", 0.015),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_on_synthetic_noise(monkeypatch, rule, off, noise, n_checked, measure, least):
    X, Y, truth = synthetic(noise)
    verified = np.where(np.arange(N_ROWS)[:, None] < n_checked, truth[:N_ROWS], np.nan)

    def figure():
        result = audit(X[:N_ROWS], Y[:N_ROWS], verified if n_checked else None)
        if measure != "tagger":
            return of_audit(result, truth[:N_ROWS], measure)
        errors = result.model.predict_proba(X[N_ROWS:]) - truth[N_ROWS:]
        return -(errors**2).sum() / truth[N_ROWS:].sum()

    assert_earns(monkeypatch, rule, off, figure, least)


def test_a_rule_for_one_tag_is_not_heard_against_the_others(monkeypatch, topics):
    made = topics()
    rules = {f"rule {tag}": made.tagged(0.02, 0.5) & (np.arange(6) == tag) for tag in range(6)}
    data, new = load_dataset(made.table.drop("tags"), votes=made.votes(rules)), topics(seed=1)

    def figure():
        return metrics.micro_f1(new.truth, audit(data).model.predict(new.X))

    assert_earns(monkeypatch, "noise.sources._ABSTAINING", 1e9, figure, 0.02)


def real_set(data_folder, name, **reading):
    data = load_dataset(data_folder / "real-noise" / f"{name}.csv.gz", text="text", **reading)
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:1500]))


def test_rows_need_no_true_tag_where_many_got_none(monkeypatch, data_folder):
    data = real_set(data_folder, "mfrc")
    rule = "noise.sets_fit._EMPTY_BY_TAGLESS"
    assert_earns(monkeypatch, rule, 0.0, lambda: of_audit(audit(data), data.truth, "auc"), 0.01)


def test_verdicts_on_the_worst_suspects_speak_only_of_the_tails(monkeypatch, data_folder):
    data = load_dataset(data_folder / "real-noise/mfrc.csv.gz", text="text")
    doubts = np.nan_to_num(audit(data).p_wrong)
    verified = np.where(doubts >= np.sort(doubts, None)[-300], data.truth, np.nan)

    def figure():
        return of_audit(audit(data, verified=verified), data.truth, "auc")

    assert_earns(monkeypatch, "noise.correction._TAIL", 1e6, figure, 0.008)


def test_real_votes_are_not_independent(monkeypatch, data_folder):
    data = real_set(data_folder, "medrel", votes=data_folder / "real-noise/medrel.votes.csv.gz")
    rule = "noise.sources._INDEPENDENCE"
    assert_earns(monkeypatch, rule, 1.0, lambda: of_audit(audit(data), data.truth, "brier"), 0.005)


def test_weak_features_get_clean_tags_the_benefit_of_the_doubt(monkeypatch, data_folder):
    data = load_dataset(data_folder / "arts.mat")

    def figure():
        return -np.mean(audit(data).p_wrong[data.Y > 0] > 0.5)

    assert_earns(monkeypatch, "noise.beliefs.benefit_of_doubt", lambda *_: 0.0, figure, 0.1)


def test_a_floor_keeps_true_tags_that_the_features_miss(monkeypatch, data_folder):
    data = load_dataset(data_folder / "yeast.arff")
    Y = add_false_tags(data.Y, np.random.default_rng(1).uniform(0.06, 0.6, data.Y.shape[1]), 0)

    def figure():
        model = audit(data.X[:1800], Y[:1800]).model
        return metrics.micro_f1(data.Y[1800:], model.predict(data.X[1800:]))

    assert_earns(monkeypatch, "noise.sets_fit._FLOOR_SCORE", -20.0, figure, 0.01)
