import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

from labelsieve import Sieve, audit, load_dataset, load_model, save_model
from labelsieve.metrics import micro_f1, precision_at_k
from labelsieve.sieve.scorers import tag_svms
from labelsieve.sieve.scorers.centroids import Centroids, unit_rows


@pytest.fixture(scope="module")
def many(topics):
    return topics(5000, 420, false=0.0005, missed=0.1)


@pytest.fixture(scope="module")
def result(many):
    return audit(many.X, many.Y, many.checked(slice(300)))


def test_each_lane_solves_its_svm_without_its_fold():
    rng = np.random.default_rng(0)
    X, folds = unit_rows(rng.normal(size=(60, 8))), rng.integers(1, 4, 60).astype(np.int8)
    signs = (np.where(X[:, 0] > 0.1, 1, -1) * rng.uniform(0.3, 1, 60)).astype(np.float32)
    problem = sparse.csr_array(X), folds, np.ones(60, np.float32), 200, sparse.csr_array([signs])
    weights, held_out = tag_svms.solve_tags(*problem)

    def oracle(rows):
        def loss(w):
            slacks = np.maximum(1 - np.sign(signs) * (X @ w - 1), 0)
            return w @ w / 2 + tag_svms._COST * (np.abs(signs) * rows) @ slacks**2

        centroid = (signs.clip(0) * rows) @ X
        return minimize(loss, np.zeros(8)).x + tag_svms._CENTROID * unit_rows(centroid[None])[0]

    assert weights.toarray()[0] == pytest.approx(oracle(folds > 0), abs=0.021)
    for fold in 1, 2, 3:
        own = folds == fold
        assert held_out[own] == pytest.approx(X[own] @ oracle(~own), abs=2e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_shortlists_match_brute_force_and_hold_the_common_tags(form):
    rng = np.random.default_rng(0)
    sums, X = rng.random((90, 30)) ** 4, unit_rows(rng.random((50, 30)) ** 4)
    shares = np.where(np.arange(90) == 7, 0.5, 0.01)
    cosines = X @ unit_rows(sums).T
    expected = (cosines >= np.sort(cosines)[:, [-5]]) | (shares > 0.1)
    assert np.array_equal(
        Centroids.fit(form(sums), shares, 0).nearest(form(X), 5).toarray(), expected
    )


def test_many_tags_are_audited_by_shortlists(many, result):
    assert result.model.solver_ == "shortlist"
    assert roc_auc_score(~many.truth[many.Y], result.p_wrong[many.Y]) > 0.95
    assert result.n_wrong.low <= (many.Y & ~many.truth).sum() <= result.n_wrong.high
    assert result.n_missing.low <= (many.truth & ~many.Y).sum() <= result.n_missing.high
    assert micro_f1(many.truth, result.cleaned()) > micro_f1(many.truth, many.Y) + 0.02


def test_held_out_scores_know_nothing_of_the_row_s_own_tags(many):
    order = np.random.default_rng(1).permutation(len(many.Y))
    half = np.arange(len(order))[:, None] % 2 == 0
    Y = np.where(half, many.truth[order], many.truth)
    shuffled = Sieve(random_state=0).fit_inspect(many.X, Y).forecasts.toarray()[Y & ~many.truth]
    assert shuffled.mean() < 0.01


def test_every_way_to_predict_agrees_after_saving(many, result, tmp_path):
    save_model(result.model, tmp_path / "model")
    model, X = load_model(tmp_path / "model"), many.X[:50]
    scores, chosen = model.decision_function(X), model.predict(X)
    assert np.array_equal(scores, result.model.decision_function(X))
    assert np.array_equal(model.predict_sparse(X).toarray(), chosen)
    assert model.top_scores(X, 1).data == pytest.approx(scores.max(axis=1))
    assert set(model.tag(X["text"][0])) == {str(tag) for tag in np.flatnonzero(chosen[0])}


def test_threads_change_nothing(many):
    one, two = (Sieve(random_state=0, n_jobs=n).fit(many.X, many.Y) for n in (1, 2))
    assert np.array_equal(one.predict_proba(many.X[:99]), two.predict_proba(many.X[:99]))


@pytest.mark.parametrize("false", [0, 0.03])
def test_accuracy_does_not_jump_where_the_solvers_change_over(topics, false):
    made, new = topics(3200, 100, false), topics(1000, 100, seed=1)
    models = (
        Sieve(solver=own, random_state=0).fit(made.X, made.Y)
        for own in ("approximate", "shortlist")
    )
    few, many = (precision_at_k(new.truth, own.top_scores(new.X, 2), 2) for own in models)
    assert many > few - 0.02


def test_votes_count_with_many_tags(many):
    sources = {own: many.tagged(0.001, 0.2) for own in "abc"}
    result = audit(load_dataset(many.table.drop("tags"), votes=many.votes(sources)))
    order = [many.names.index(name) for name in result.tag_names]
    majority = micro_f1(many.truth, sum(sources.values()) > 1)
    assert micro_f1(many.truth[:, order], result.cleaned()) > majority


@pytest.mark.filterwarnings("ignore:tags with a constant score")
def test_memory_does_not_grow_with_rows_times_tags():
    n, rng = 30_000, np.random.default_rng(0)
    tags = sparse.csr_array((np.ones(n, bool), (np.arange(n), np.arange(n) // 2)))
    X = tags + sparse.random_array(tags.shape, density=5e-4, rng=rng)
    audit(X[:999], tags[:999]).model.predict_sparse(X[:9])  # Compiling takes memory too.
    tracemalloc.start()
    audit(X, tags).model.predict_sparse(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tags.shape[0] * tags.shape[1]
