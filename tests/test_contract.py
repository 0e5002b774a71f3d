"""What every method in the registry promises."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from labelsieve import load_model, metrics, save_model
from labelsieve.errors import DataWarning, InputError
from labelsieve.noise import make_over_tagged
from labelsieve.registry import METHODS, make_method

X, Y, TRUTH = make_over_tagged(400, 8, 5, false_rate=0.1)
TRAIN, TEST = slice(300), slice(300, None)

_ONE_TARGET = "passes one column of classes and expects 1-D output; tags are always rows × tags"
_NOT_TAGS = "passes class numbers such as 1 and 2, which are refused because they are not tags"
_TWO_COLUMNS = "expects one column of probabilities for each of two classes; tags have one each"
EXPECTED_FAILURES = {
    "check_classifiers_train": _ONE_TARGET,
    "check_classifiers_one_label": _ONE_TARGET,
    "check_classifiers_classes": _ONE_TARGET,
    "check_classifier_not_supporting_multiclass": _NOT_TAGS,
    "check_classifier_data_not_an_array": _NOT_TAGS,
    "check_estimators_dtypes": _NOT_TAGS,
    "check_fit2d_1feature": _NOT_TAGS,
}
EXPECTED_WITH = {
    "predict_proba": {
        "check_estimator_sparse_array": _TWO_COLUMNS,
        "check_estimator_sparse_matrix": _TWO_COLUMNS,
        "check_decision_proba_consistency": _ONE_TARGET,
    },
    "transform": {
        "check_transformer_general": _ONE_TARGET,
        "check_transformer_data_not_an_array": _ONE_TARGET,
    },
}


@pytest.fixture(params=METHODS)
def model(request):
    return make_method(request.param, random_state=0)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(model):
    expected = dict(EXPECTED_FAILURES)
    for method, failures in EXPECTED_WITH.items():
        expected |= failures if hasattr(model, method) else {}
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    failed = {
        r["check_name"]: str(r["exception"])[:200] for r in results if r["status"] == "failed"
    }
    assert failed == {}


def test_it_learns_and_scores_agree_with_predictions(model):
    with pytest.raises(NotFittedError):
        model.predict(X)
    scores = model.fit(X[TRAIN], Y[TRAIN]).decision_function(X[TEST])
    assert metrics.ranking_loss(TRUTH[TEST], scores) < 0.3
    np.testing.assert_array_equal(model.predict(X[TEST]), scores > 0)
    np.testing.assert_array_equal(model.classes_, np.arange(5))
    np.testing.assert_allclose(model.decision_function(X[-1:]), scores[-1:], atol=1e-4)
    assert (model.predict(X[TEST], top=2).sum(axis=1) == 2).all()


def test_the_same_seed_gives_the_same_scores_at_any_thread_count(model):
    threads = [{"n_jobs": n} if "n_jobs" in model.get_params() else {} for n in (1, 3)]
    one, three = (clone(model).set_params(**t).fit(X, Y).decision_function(X) for t in threads)
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("counts", [False, True], ids=["measurements", "counts"])
def test_dense_and_sparse_copies_give_the_same_scores(model, counts):
    features = np.hstack([X > 1, X < -1, X > 2]).astype(float) if counts else X
    scores = [
        clone(model).fit(stored(features), Y).decision_function(stored(features))
        for stored in (np.asarray, sparse.csc_matrix)
    ]
    np.testing.assert_array_equal(*scores)


def test_a_saved_or_pickled_model_gives_the_same_scores(model, tmp_path):
    model.fit(X, Y, tag_names=list("abcde"))
    save_model(model, tmp_path / "model.lsv")
    for copy in load_model(tmp_path / "model.lsv"), pickle.loads(pickle.dumps(model)):
        assert (copy.get_params(), copy.tag_names_) == (model.get_params(), list("abcde"))
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))


def test_constant_tags_get_constant_scores_and_one_warning(model):
    tags = np.column_stack([np.zeros(len(Y)), Y, np.ones(len(Y))]).astype(np.uint8)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, tags, tag_names=["unused", *"abcde", "always"])
    [message] = [str(w.message) for w in caught if w.category is DataWarning]
    assert "'unused'" in message
    assert "'always'" in message
    scores = model.decision_function(X)
    assert not np.ptp(scores[:, [0, -1]], axis=0).any()
    assert (scores[:, 0] < scores[:, 1:].min(axis=1)).all()
    assert (scores[:, -1] > 0).all()


def test_all_forms_of_tags_and_features_give_the_same_model():
    model, names = make_method("pamb", random_state=0), list("abcde")
    expected = model.fit(X, Y).decision_function(X)
    lists = [[names[tag] for tag in np.flatnonzero(row)] for row in Y]
    named = [lists, pd.Series(lists), pl.Series(lists), pd.DataFrame(Y, columns=names)]
    for tags in [2 * Y - 1, Y > 0, sparse.coo_array(Y), Y.tolist(), *named]:
        np.testing.assert_array_equal(model.fit(X, tags).decision_function(X), expected)
    assert model.tag_names_ == names
    for frame in pd.DataFrame(X, columns=list("stuvwxyz")), pl.DataFrame(X, list("stuvwxyz")):
        scores = model.fit(frame, Y).decision_function(frame[list("zyxwvuts")])
        np.testing.assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (np.where(np.arange(5) == 3, np.nan, Y), r"Y\[0, 3\] is nan"),
        (np.where(np.arange(5) == 3, -1, Y), "all 0/1, all ±1"),
        (Y[:, 0], "rows × tags"),
        (Y[:10], "400 rows but Y has 10"),
        (["cat|dog"] * 400, "not a list of tag names"),
        (0 * Y, "no row has a tag"),
    ],
)
def test_bad_tags_are_refused_and_leave_no_half_fitted_model(tags, message):
    model = make_method("pamb").fit(X, Y)
    with pytest.raises(InputError, match=message):
        model.fit(X, tags)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_bare_texts_and_an_impossible_tag_count_are_explained():
    with pytest.raises(InputError, match="data frame"):
        make_method("sieve").fit(pd.Series(["a cat"] * len(Y)), Y)
    with pytest.raises(InputError, match="at most 5, not 6"):
        make_method("sieve", {"expected_tags": 6}).fit(X, Y)
