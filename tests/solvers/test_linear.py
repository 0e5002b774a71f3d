import signal
import threading
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from labelsieve.errors import InputError
from labelsieve.solvers.linear import solve_linear

TIGHT = {"tol": 1e-4, "max_passes": 100_000, "n_jobs": 1}


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def store(request):
    return request.param


def make_problem(n_rows=120, n_features=12, n_outputs=19, seed=0):
    """Noisy, unbalanced outputs that each leave out some rows. One column is all zeros."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.6)
    X[:, 1] = 0
    scores = X @ rng.normal(size=(n_features, n_outputs)) + rng.normal(size=(n_rows, n_outputs))
    targets = np.where(scores > np.quantile(scores, 0.7, axis=0), 1, -1)
    return X, (targets * (rng.random(targets.shape) < 0.8)).astype(np.int8)


def reference_margins(svm, X, target, weight=None):
    used = target != 0
    weight = None if weight is None else weight[used]
    return svm.fit(X[used], target[used], sample_weight=weight).decision_function(X)


@pytest.mark.parametrize("C", [0.05, 1.0])
def test_free_bias_agrees_with_libsvm(store, C):
    X, targets = make_problem()
    weights = np.random.default_rng(1).uniform(0.2, 3, targets.shape)
    solution = solve_linear(store(X), targets, C, weights=weights, **TIGHT)
    assert solution.converged.all()
    svm = SVC(kernel="linear", C=C, tol=1e-6)
    for k, margins in enumerate(solution.model.margins(store(X)).T):
        expected = reference_margins(svm, X, targets[:, k], weights[:, k])
        np.testing.assert_allclose(margins, expected, atol=0.01)


def test_penalised_bias_agrees_with_liblinear(store):
    X, targets = make_problem()
    C = np.geomspace(0.01, 1, targets.shape[1])
    model = solve_linear(store(X), targets, C, free_bias=False, **TIGHT).model
    for k, margins in enumerate(model.margins(store(X)).T):
        svm = LinearSVC(loss="hinge", C=C[k], tol=1e-6, max_iter=10**6, random_state=0)
        np.testing.assert_allclose(margins, reference_margins(svm, X, targets[:, k]), atol=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_free_bias_is_found_when_no_row_holds_it(store, seed):
    # With a small C every dual sits at a bound, and only the multiplier moves the bias.
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.choice([3, 20, 100]), rng.choice([1, 2, 50])))
    target = np.where(rng.random(len(X)) < 0.1, 1, -1)
    target[:3] = 1, -1, -1
    C = 10.0 ** rng.integers(-5, -2)
    solution = solve_linear(store(X), target[:, None].astype(np.int8), C, tol=1e-3)
    assert solution.converged.all()
    expected = reference_margins(SVC(kernel="linear", C=C), X, target)
    np.testing.assert_allclose(solution.model.margins(X)[:, 0], expected, atol=0.02)


def test_free_bias_ignores_an_offset_of_dense_features():
    X, targets = make_problem()
    near, far = (solve_linear(X + s, targets, **TIGHT).model.margins(X + s) for s in (0, 1e6))
    np.testing.assert_allclose(near, far, atol=0.01)


def test_one_class_and_empty_outputs_are_constants(store):
    X, targets = make_problem(n_outputs=4)
    targets[:, 0], targets[:, 1], targets[:, 2] = abs(targets[:, 0]), -1, 0
    solution = solve_linear(store(X), targets)
    assert solution.converged.all()
    assert (solution.model.margins(X)[:, :3] == [1, -1, 0]).all()


def test_features_that_are_all_zero_give_the_commoner_class(store):
    X, targets = store(np.zeros((9, 3))), np.array([[1]] * 6 + [[-1]] * 3, np.int8)
    np.testing.assert_allclose(solve_linear(X, targets).model.margins(X), 1, atol=0.02)


def test_whole_weights_equal_repeated_rows(store):
    X, targets = make_problem(n_outputs=3)
    counts = np.random.default_rng(2).integers(0, 4, len(X))
    weighted = solve_linear(store(X), targets, weights=counts[:, None], **TIGHT)
    repeated = solve_linear(store(X.repeat(counts, 0)), targets.repeat(counts, 0), **TIGHT)
    np.testing.assert_allclose(weighted.model.margins(X), repeated.model.margins(X), atol=0.01)


def test_hidden_columns_equal_deleted_ones(store):
    X, targets = make_problem(n_outputs=5)
    X[:, -2] = 0
    visible = np.random.default_rng(3).random((4, 5)) < 0.5
    model = solve_linear(store(X), targets, visible=visible, **TIGHT).model
    for k, margins in enumerate(model.margins(X).T):
        kept = X[:, np.r_[np.ones(8, bool), visible[:, k]]]
        expected = reference_margins(SVC(kernel="linear", tol=1e-6), kept, targets[:, k])
        np.testing.assert_allclose(margins, expected, atol=0.01)


@pytest.mark.parametrize("free_bias", [True, False])
def test_warm_start_saves_passes_and_changes_nothing(store, free_bias):
    X, targets = make_problem()
    options = {**TIGHT, "free_bias": free_bias, "keep_duals": True}
    first = solve_linear(store(X), targets, 0.5, **options)
    again = solve_linear(store(X), targets, 0.5, start=first, **options)
    assert again.passes.sum() < 0.2 * first.passes.sum()
    targets[:10] *= -1
    targets[10:20] = 0
    cold, warm = (solve_linear(store(X), targets, 0.3, start=s, **options) for s in (None, first))
    np.testing.assert_allclose(warm.model.coef, cold.model.coef, atol=0.005)


def test_threads_do_not_change_the_model(store):
    X, targets = make_problem(n_outputs=70)
    one, three = (solve_linear(store(X), targets, 0.1, n_jobs=n).model for n in (1, 3))
    assert np.array_equal(one.margins(X, 1), three.margins(X, 3))


def test_running_out_of_passes_is_bounded_and_reported(store):
    X, targets = make_problem()
    solution = solve_linear(store(X), targets, 100.0, max_passes=4)
    assert not solution.converged.any()
    assert solution.passes.max() <= 6
    with pytest.warns(ConvergenceWarning, match="19 of 19 linear SVMs"):
        solution.warn_if_unconverged()


def test_repeated_sparse_entries_are_summed():
    X, targets = make_problem(n_outputs=2)
    whole = sparse.csr_array(X)
    halves = (whole.data.repeat(2) / 2, whole.indices.repeat(2), 2 * whole.indptr)
    split = sparse.csr_array(halves, X.shape)
    assert np.array_equal(*(solve_linear(M, targets).model.coef for M in (whole, split)))


def test_only_used_sparse_columns_get_weights():
    X = sparse.csr_array(([1.0, 1.0], [5, 999_999], [0, 1, 2]), (2, 10**6))
    model = solve_linear(X, np.array([[1], [-1]], np.int8), 10.0).model
    assert model.coef.shape == (2, 1)
    np.testing.assert_allclose(model.margins(X)[:, 0], [1, -1], atol=0.02)


def test_dense_features_are_not_copied():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 256), np.float32)
    targets = rng.choice(np.array([-1, 0, 1], np.int8), (len(X), 8))
    solve_linear(X[:50], targets[:50], max_passes=1)
    tracemalloc.start()
    solve_linear(X, targets, max_passes=1, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_huge_features_are_refused(store):
    X, targets = make_problem()
    with pytest.raises(InputError, match="rescale"):
        solve_linear(store(X * 1e30), targets)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_ends_the_threads_that_are_running(request):
    X, targets = make_problem(n_rows=500, n_outputs=4)
    solve_linear(X, targets, max_passes=1)
    before, noticed = set(threading.enumerate()), threading.Event()

    def interrupt_once(*_):
        if not noticed.is_set():
            noticed.set()
            raise KeyboardInterrupt

    def press_until_noticed():
        # Python misses a signal that comes just as a thread starts to wait for a lock.
        while not noticed.wait(0.2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    usual = signal.signal(signal.SIGINT, interrupt_once)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    threading.Thread(target=press_until_noticed).start()
    with pytest.raises(KeyboardInterrupt):
        solve_linear(X, targets, 1e4, tol=0, max_passes=10**7, n_jobs=2)
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
