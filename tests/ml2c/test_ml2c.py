import logging
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from labelsieve import ML2C, load_model, save_model
from labelsieve.errors import DataWarning, InputError
from labelsieve.ml2c import directions
from labelsieve.ml2c.estimator import TRAININGS
from labelsieve.ml2c.growth import Growth
from labelsieve.ml2c.published import descend

pytestmark = pytest.mark.filterwarnings("ignore:the hash has gone constant")


def make_linear(n_rows=300, n_features=10, n_tags=5, threshold=0.6, noise=0.3, seed=0):
    """Tags that are noisy half-spaces. Some rows have none."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_tags))
    scores = scores / scores.std(axis=0) + noise * rng.normal(size=scores.shape)
    return X, (scores > threshold).astype(int)


def micro_f1(model, X, Y, n_train):
    predicted = model.fit(X[:n_train], Y[:n_train]).predict(X[n_train:])
    return f1_score(Y[n_train:], predicted, average="micro")


@pytest.mark.parametrize("training", TRAININGS)
def test_prediction_is_hamming_decoding_of_the_transform(training):
    X, Y = make_linear()
    model = ML2C(training=training, random_state=0).fit(X, Y)
    codes, scores = model.transform(X), model.decision_function(X)
    assert model.codewords_.shape == (5, 2, codes.shape[1])
    assert np.isin(codes, [-1, 1]).all()
    assert np.isin(model.codewords_, [-1, 1]).all()
    distances = (codes[:, None, None] != model.codewords_).sum(axis=-1)
    lead = distances[..., 0] - distances[..., 1]
    assert np.abs(scores - lead).max() < 0.5
    assert np.array_equal(model.predict(X)[lead != 0], lead[lead != 0] > 0)
    assert np.array_equal(model.predict(X), scores > 0)


@pytest.mark.parametrize(
    ("training", "n_bits"), list(product(["balanced", "published"], [1, 2, 7, 600]))
)
def test_codes_have_the_length_asked_for(training, n_bits):
    X, Y = make_linear(n_rows=60)
    model = ML2C(n_bits, training, random_state=0).fit(X, Y)
    assert model.transform(X).shape == (60, n_bits)
    assert len(model.get_feature_names_out()) == model.n_bits_ == n_bits


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_per_label_agrees_with_liblinear(store):
    X, Y = make_linear(n_features=40, noise=1)
    X = store(X * (np.abs(X) > (1.3 if store is sparse.csr_array else 0)))
    ours = ML2C(training="per_label", C=0.1, scale=None).fit(X, Y)
    svm = LinearSVC(C=0.1, loss="hinge", tol=1e-6, max_iter=10**6, random_state=0)
    theirs = OneVsRestClassifier(svm).fit(X, Y)
    expected = theirs.decision_function(X)
    (svms,) = ours.hash_

    def objective(margins, *parameters):
        squares = sum(np.sum(np.square(part)) for part in parameters)
        return squares / 2 + 0.1 * np.maximum(0, 1 - (2 * Y - 1) * margins).sum()

    optimum = objective(expected, *([*e.coef_[0], *e.intercept_] for e in theirs.estimators_))
    assert objective(svms.margins(X), svms.coef, svms.intercept) < 1.01 * optimum
    assert np.abs(svms.margins(X) - expected).mean() < 0.05
    clear = np.abs(expected) > 0.2
    assert np.array_equal(ours.predict(X)[clear], expected[clear] > 0)


def test_per_label_says_that_it_ignores_a_length(caplog):
    with caplog.at_level(logging.WARNING, "labelsieve"):
        assert ML2C(9, "per_label").fit(*make_linear()).n_bits_ == 5
    assert "n_bits=9 is not used" in caplog.text


@pytest.mark.parametrize("seed", range(6))
def test_published_objective_never_rises(seed):
    X, Y = make_linear(n_tags=9, threshold=0.1, seed=seed)
    X = sparse.csr_array(X * (np.abs(X) > 1.3)) if seed % 2 else X
    model = ML2C(8, "published", random_state=seed).fit(X, Y)
    assert len(model.objective_) > 1
    assert (np.diff(model.objective_) <= 1e-9 * model.objective_[0]).all()
    assert model.objective_[-1] < model.objective_[0]
    assert np.array_equal(model.codewords_[:, 0], -model.codewords_[:, 1])


def test_published_objective_is_equation_9_and_minimal_in_w():
    X, Y = make_linear(n_rows=40, n_tags=3, threshold=0)
    C, codes = 0.1, np.array(list(product([-1, 1], repeat=3)))
    model = ML2C(3, "published", C=C, scale=None, random_state=0).fit(X, Y)
    targets = model.codewords_[np.arange(3), Y]

    def equation_9(W):
        total = 4 / C / 2 * np.sum(W**2)
        for margin, own in zip(X @ W[:-1] + W[-1], targets, strict=True):
            total += sum(((codes != t).sum(axis=1) + (codes - t) @ margin).max() for t in own)
        return total

    W = np.vstack([model.hash_[0].coef, model.hash_[0].intercept])
    assert model.objective_[-1] == pytest.approx(equation_9(W))
    nudges = 0.02 * np.random.default_rng(0).normal(size=(20, *W.shape))
    assert min(equation_9(W + nudge) for nudge in nudges) > equation_9(W)


def test_equation_9_as_printed_collapses():
    X, Y = make_linear(n_tags=9, threshold=1)
    descent = descend(X, Y.astype(bool), 8, 0.1, np.random.default_rng(0), opposite=False)
    assert len(np.unique(descent.hash.margins(X) > 0, axis=0)) == 1
    assert np.array_equal(descent.codewords[:, 0], descent.codewords[:, 1])


def test_published_warns_only_of_a_constant_hash(recwarn):
    ML2C(training="published", random_state=0).fit(*make_linear(n_tags=1, threshold=0))
    assert not recwarn
    with pytest.warns(DataWarning, match="hash has gone constant"):
        ML2C(training="published", random_state=0).fit(*make_linear(n_tags=20, threshold=1.5))


@pytest.mark.parametrize("n_bits", ["auto", 16])
def test_balanced_keeps_up_with_one_svm_a_tag(n_bits):
    X, Y = make_linear(n_rows=2000)
    peer = micro_f1(OneVsRestClassifier(LinearSVC()), X, Y, 500)
    assert micro_f1(ML2C(n_bits, random_state=0), X, Y, 500) > peer - 0.03


def test_balanced_learns_tags_that_exclude_each_other():
    # Each tag's region is an intersection of half-spaces, which takes several bits to describe.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    Y = np.eye(5, dtype=int)[X.argmax(axis=1)]
    peer = micro_f1(OneVsRestClassifier(LinearSVC()), X, Y, 1500)
    assert micro_f1(ML2C(random_state=0), X, Y, 1500) > peer + 0.05


def test_length_and_penalty_follow_the_data():
    clean, noisy = (
        ML2C(random_state=0).fit(*make_linear(600, 30, noise=noise)) for noise in (0, 3)
    )
    assert clean.C_ > 2 * noisy.C_
    assert clean.n_bits_ > 2 * noisy.n_bits_


def test_miss_cost_trades_precision_for_recall():
    X, Y = make_linear(noise=1)
    counts = [ML2C(miss_cost=c, random_state=0).fit(X, Y).predict(X).sum() for c in (0.5, 1, 3)]
    assert counts[0] < counts[1] < counts[2]


def test_each_bit_lowers_the_loss_that_the_growth_tracks():
    X, Y = make_linear(n_features=5, noise=0.5)
    margins, tags = np.ascontiguousarray(X.T, np.float32), np.ascontiguousarray(Y.T, bool)
    growth, leads, losses = Growth(margins, tags, 0.5), 0, []
    for bit in growth.bits():
        leads = leads + np.outer(bit.votes, bit.direction @ margins > bit.threshold)
        log_odds = 0.5 * leads + bit.biases[:, None]
        np.testing.assert_allclose(np.log(growth.odds), log_odds, atol=1e-3)
        losses.append(np.logaddexp(0, np.where(tags, -log_odds, log_odds)).sum())
    assert len(losses) > 10
    assert (np.diff(losses) < 0).all()


def test_large_data_holds_out_only_some_rows(monkeypatch):
    monkeypatch.setattr(directions, "_MOST_HELD_OUT", 300)
    X, Y = make_linear(n_rows=3000)
    found = directions.find_directions(X, Y.astype(bool), None, np.random.default_rng(0), 1)
    assert found.margins.shape == found.tags.shape == (5, 300)
    assert micro_f1(ML2C(random_state=0), X, Y, 2000) > 0.8


def test_near_codes_share_tags():
    X, Y = make_linear(n_rows=1000)
    codes = ML2C(32, random_state=0).fit(X[:800], Y[:800]).transform(X).astype(int)
    nearest = (codes[800:] @ codes[:800].T).argmax(axis=1)
    assert np.mean(Y[nearest] != Y[800:]) < 0.5 * np.mean(Y[:200] != Y[800:])


@pytest.mark.parametrize("training", ["balanced", "per_label"])
def test_a_handful_of_rows_is_enough_for_plain_tags(training):
    Y = np.tile([[1, 0], [0, 1], [1, 1], [0, 0]], (3, 1))
    X = 2.0 * Y + 0.1 * np.random.default_rng(0).normal(size=Y.shape)
    assert np.array_equal(ML2C(training=training, random_state=0).fit(X, Y).predict(X), Y)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("training", TRAININGS)
@pytest.mark.parametrize("case", ["two rows", "zeros", "ones", "repeats", "one positive", "tiny"])
def test_degenerate_data_gives_finite_scores(training, case):
    X, Y = make_linear(n_rows=30)
    X, Y = {
        "two rows": (X[:2], np.eye(2)),
        "zeros": (0 * X, Y),
        "ones": (0 * X + 1, Y),
        "repeats": (X[:2].repeat(15, axis=0), Y),
        "one positive": (X, np.eye(30)[:, :1]),
        "tiny": (1e-30 * X, Y),
    }[case]
    model = ML2C(training=training, scale=None, random_state=0).fit(X, Y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("training", TRAININGS)
@pytest.mark.parametrize("n_varying", [0, 5])
def test_constant_tags_have_codewords(training, n_varying):
    X, Y = make_linear()
    Y = np.c_[np.zeros(len(Y)), Y[:, :n_varying], np.ones(len(Y))]
    with pytest.warns(DataWarning, match="constant"):
        model = ML2C(training=training, random_state=0).fit(X, Y)
    assert model.codewords_.shape == (n_varying + 2, 2, model.transform(X).shape[1])
    scores = model.decision_function(X)
    assert (scores.argmin(axis=1) == 0).all()
    assert (scores.argmax(axis=1) == n_varying + 1).all()
    assert (model.predict(X)[:, [0, -1]] == [0, 1]).all()


@pytest.mark.parametrize("training", TRAININGS)
def test_threads_and_model_files_change_nothing(training, tmp_path):
    X, Y = make_linear(n_features=60, n_tags=20, threshold=0.1)
    X = sparse.csr_array(X * (X > 1))
    one, two = (ML2C(training=training, random_state=0, n_jobs=n).fit(X, Y) for n in (1, 2))
    save_model(two, tmp_path / "model.lsv")
    loaded = load_model(tmp_path / "model.lsv")
    assert np.array_equal(one.decision_function(X), loaded.decision_function(X))
    assert np.array_equal(one.transform(X), loaded.transform(X))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_bits": 0},
        {"n_bits": 2.5},
        {"n_bits": 10**6},
        {"training": "exact"},
        {"C": 0},
        {"miss_cost": -1},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        ML2C(**settings).fit(*make_linear())
