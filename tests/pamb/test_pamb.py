import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from labelsieve import PAMB, load_dataset, load_model, metrics, save_model
from labelsieve.codes import ternary
from labelsieve.codes.decoders import decode
from labelsieve.errors import DataWarning, InputError, TooLargeError
from labelsieve.noise import fill_candidates, make_over_tagged
from labelsieve.pamb import DECODERS
from labelsieve.runtime import memory
from labelsieve.solvers import external, svms

X, Y, TRUTH = make_over_tagged(400, 10, 6)


@pytest.mark.parametrize(
    ("n_rows", "n_tags", "candidates", "n_zeros"),
    [(593, 6, 3, 4), (593, 6, 5, 4), (2000, 5, 2, 3), (2417, 14, 7, 10), (4907, 15, 7, 9)],
)
def test_default_z_is_the_papers_rounded_up_to_even_sides(n_rows, n_tags, candidates, n_zeros):
    tags = np.tile(np.arange(n_tags) < candidates, (n_rows, 1))
    tags[0] = True  # A mean of 7.001 must count as 7.
    assert ternary.default_n_zeros(ternary.Candidates.of(tags)) == n_zeros


def test_the_worked_example_of_the_papers_figure():
    tags = np.array([[1, 1, 0, 0, 0], [1, 0, 0, 1, 0], [0, 1, 0, 0, 0], [0] * 5, [1] * 5], bool)
    columns = np.array([[1, 1, -1, -1, 0], [-1, 0, 1, 1, -1]]).T
    assert ternary.binary_targets(tags, columns).T.tolist() == [[1, 0, 1, 0, 0], [-1, 0, 0, 0, 0]]


def test_columns_equal_up_to_sign_are_one_problem():
    code_book = PAMB(n_zeros=2, random_state=0).fit(X, Y).codes_
    distinct, problem, sign = ternary.distinct_problems(code_book)
    assert distinct.shape[1] <= 45
    np.testing.assert_array_equal(distinct[:, problem] * sign, code_book)


def test_it_learns_through_the_noise_and_never_predicts_nothing():
    model = PAMB(random_state=0).fit(X[:300], Y[:300])
    assert metrics.ranking_loss(TRUTH[300:], model.decision_function(X[300:])) < 0.15
    assert model.predict(X[300:]).any(axis=1).all()


def test_an_odd_number_of_used_tags_gives_sides_that_differ_by_one():
    code_book = PAMB(n_zeros=1, random_state=0).fit(X, Y).code_book_
    assert set(code_book.sum(axis=0)) == {-1, 1}
    assert ((code_book == 0).sum(axis=0) == 1).all()


def test_auto_moves_z_when_hardly_a_column_is_eligible_at_the_papers():
    features, tags, _ = make_over_tagged(100, 10, 30, false_rate=0.3)
    model = PAMB(random_state=0).fit(features, tags)
    assert model.n_zeros_ > ternary.default_n_zeros(ternary.Candidates.of(tags))
    assert model.code_book_.any(axis=1).all()
    with pytest.raises(InputError, match=r"no eligible column with n_zeros=2.*try n_zeros='auto'"):
        PAMB(n_zeros=2).fit(features, tags)


def test_few_pairs_are_all_used_about_equally():
    code_book = PAMB(n_zeros=4, random_state=0).fit(X, Y).code_book_
    _, uses = np.unique(np.abs(code_book), axis=1, return_counts=True)
    assert len(uses) == 15
    assert uses.max() - uses.min() <= 1


def test_among_many_tags_auto_beats_the_papers_z():
    features, tags, truth = make_over_tagged(700, 30, 60, false_rate=0.05)
    models = [PAMB(z, 200, random_state=0).fit(features[:600], tags[:600]) for z in ("auto", 8)]
    ours, papers = (model.score(features[600:], truth[600:]) for model in models)
    assert ours > papers + 0.03


def test_among_many_of_many_tags_anchors_beat_drawn_pairs():
    rng = np.random.default_rng(0)
    tags = rng.random((500, 100)) < 0.02 + 0.7 * rng.random(100) ** 3
    features = rng.normal(size=(500, 9))
    models = [PAMB(z, random_state=0).fit(features[:400], tags[:400]) for z in ("auto", 98)]
    scores = (model.decision_function(features[400:]) for model in models)
    anchored, drawn = (metrics.ranking_loss(tags[400:], own) for own in scores)
    assert models[0].n_zeros_ == 98
    assert anchored < drawn


@pytest.mark.filterwarnings("ignore::labelsieve.errors.DataWarning")
@pytest.mark.parametrize("seed", range(40))
def test_awkward_data_ends_in_a_sound_model_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_tags = rng.integers([2, 1], [70, 30])
    tags = rng.random((n_rows, n_tags)) < rng.random(n_tags) ** rng.uniform(0.2, 4)
    features = rng.normal(size=(n_rows, 3)) * 10.0 ** rng.integers(-8, 8) * (seed % 7 != 0)
    try:
        model = PAMB(random_state=seed).fit(features, tags)
    except InputError as error:
        message = str(error)
        assert "no eligible column" in message or "no row has a tag" in message
    else:
        for decoder in DECODERS:
            scores = model.set_params(decoder=decoder).confidence(features * 1e6)
            assert ((scores > -1e-12) & (scores < 1 + 1e-12)).all()


def test_a_short_code_still_covers_every_tag():
    features, tags, _ = make_over_tagged(600, 5, 20, false_rate=0.05)
    for seed in range(5):
        model = PAMB(n_zeros=16, code_length=8, random_state=seed).fit(features, tags)
        assert model.code_book_.shape == (20, 8)
        assert model.code_book_.any(axis=1).all()


@pytest.mark.parametrize("decoder", DECODERS)
def test_tags_that_no_column_covers_rank_last(decoder):
    tags = np.column_stack([Y, np.arange(len(Y)) < 2, np.zeros(len(Y))])
    with pytest.warns(DataWarning) as caught:
        model = PAMB(n_zeros=6, decoder=decoder, random_state=0).fit(X, tags)
    assert ["'7'" in str(caught[0].message), "'6'" in str(caught[1].message)] == [True, True]
    scores = model.decision_function(X)
    assert (scores[:, 6:].max(axis=1) < scores[:, :6].min(axis=1)).all()


def test_rows_with_no_tags_or_all_of_them_join_no_problem():
    tags = Y.copy()
    tags[:20], tags[20:40] = 0, 1
    assert PAMB(random_state=0).fit(X, tags).machines_.support.min() >= 40


@pytest.mark.parametrize("decoder", DECODERS)
def test_huge_margins_and_full_ties_give_no_nan(decoder):
    code_book, weights = np.array([[1, 1], [-1, -1]]), np.full((2, 2), 0.5)
    scores = decode(np.array([[1e6, 1e5], [2.0, -2.0]]), code_book, weights, decoder)
    assert scores.tolist() == [[1, 0], [0, 0]]


def test_a_single_tag_is_set_against_its_absence():
    model = PAMB(scale=None, gamma=0.1).fit(X[:300], TRUTH[:300, :1])
    expected = SVC(gamma=0.1).fit(X[:300], TRUTH[:300, 0]).predict(X[300:])
    np.testing.assert_array_equal(model.predict(X[300:])[:, 0], expected)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        LogisticRegression(),
        GaussianNB(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(max_depth=4),
        RandomForestClassifier(5),
        make_pipeline(StandardScaler(), LinearSVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_scikit_learn_classifier_can_be_the_base_learner(estimator, tmp_path):
    features = sparse.hstack([X, sparse.csr_array((len(X), 40))], format="csr")
    if hasattr(estimator, "steps"):
        features = X
    model = PAMB(estimator=estimator, code_length=12, random_state=0).fit(features[:300], Y[:300])
    scores = model.decision_function(features[300:])
    assert metrics.ranking_loss(TRUTH[300:], scores) < 0.3
    save_model(model, tmp_path / "model.lsv")
    reopened = load_model(tmp_path / "model.lsv")
    np.testing.assert_array_equal(reopened.decision_function(features[300:]), scores)


def test_a_random_base_learner_gives_the_same_model_in_worker_processes(monkeypatch):
    monkeypatch.setattr(external, "_SECONDS_WORTH_PROCESSES", 0)
    model = PAMB(estimator=LinearSVC(dual=True, C=0.1), code_length=6, random_state=0)
    one, two = (model.set_params(n_jobs=n).fit(X, Y).decision_function(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_it_works_in_pipelines_searches_and_cross_validation():
    pipeline = make_pipeline(StandardScaler(), PAMB(code_length=20, random_state=0))
    search = GridSearchCV(
        pipeline, {"pamb__gamma": [50, 0.1]}, scoring=metrics.ranking_loss_scorer, cv=3
    )
    assert search.fit(X, Y).best_params_ == {"pamb__gamma": 0.1}
    precomputed = PAMB(kernel="precomputed", code_length=20, random_state=0)
    results = cross_validate(precomputed, rbf_kernel(X, gamma=0.03), Y, scoring=metrics.SCORERS)
    assert results["test_average_precision"].min() > 0.6
    assert results["test_neg_ranking_loss"].max() < 0


@pytest.mark.parametrize(
    "setting",
    [
        {"n_zeros": 5},
        {"n_zeros": 1.5},
        {"code_length": 0},
        {"threshold": 2},
        {"decoder": "nearest"},
        {"kernel": "cubic"},
        {"C": 0},
        {"C": float("nan")},
        {"gamma": -1},
        {"scale": "minmax"},
        {"solver": "quick"},
        {"estimator": LinearRegression()},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        PAMB(**setting).fit(X, Y)


@pytest.mark.filterwarnings("ignore::labelsieve.errors.DataWarning")
@pytest.mark.parametrize(("name", "worst_loss"), [("cal500", 0.2), ("yeastBP", 0.25)])
def test_hard_public_sets_fit_with_defaults(data_folder, name, worst_loss):
    data = load_dataset(data_folder / f"{name}.mat")
    test = np.arange(len(data.Y)) % 10 == 0
    scores = PAMB(random_state=0).fit(data.X[~test], data.Y[~test]).decision_function(data.X[test])
    assert metrics.ranking_loss(data.Y[test], scores) < worst_loss


def test_emotions_is_close_to_the_paper(data_folder):
    data = load_dataset(data_folder / "emotions.mat")
    tags, fold = fill_candidates(data.Y, 3, 0), np.random.default_rng(0).permutation(593) % 10
    scores = np.zeros(tags.shape)
    for test in (fold == number for number in range(10)):
        model = PAMB(random_state=0).fit(data.X[~test], tags[~test])
        scores[test] = model.decision_function(data.X[test])
    assert metrics.ranking_loss(data.Y, scores) < 0.161 + 0.02


@pytest.mark.parametrize("wide", [False, True], ids=["dense", "wide and sparse"])
def test_past_the_exact_solvers_size_it_approximates_and_says_so(wide, monkeypatch, caplog):
    features, tags, truth = make_over_tagged(2000, 10, 6)
    if wide:
        rng = np.random.default_rng(0)
        topics = truth @ rng.dirichlet(np.full(3000, 0.05), 6) + 4 / 3000
        features = sparse.csr_array(rng.poisson(4 * topics), dtype=float)
    monkeypatch.setattr(svms, "MOST_EXACT_ROWS", 1400)
    losses = {}
    for solver in "exact", "auto":
        model = PAMB(solver=solver, code_length=40, random_state=0, verbose=True)
        scores = model.fit(features[:1500], tags[:1500]).decision_function(features[1500:])
        losses[model.solver_] = metrics.ranking_loss(truth[1500:], scores)
    assert losses["linear" if wide else "low-rank"] < losses["exact"] + 0.015
    assert "1,500 rows" in caplog.text


def test_when_the_kernel_will_not_fit_auto_approximates_and_exact_refuses(monkeypatch):
    features, tags, _ = make_over_tagged(4000, 4, 4)
    monkeypatch.setattr(memory, "available_bytes", lambda: 50_000_000)
    assert PAMB(code_length=4, random_state=0).fit(features, tags).solver_ == "low-rank"
    with pytest.raises(TooLargeError, match="4,000 rows needs 64 MB"):
        PAMB(solver="exact").fit(features, tags)
