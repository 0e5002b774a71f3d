"""Sieve on the library's 4,553 subjects, beside Omikuji, in CPU seconds on one thread.

    python benchmarks/many_tags.py [tagger] [audit] [changeover] [embeddings]

Omikuji's time leaves out the writing of its input file. The audit's noise is planted.
"""

import os
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import data_folder, print_table, run_measured
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold

from labelsieve import Sieve, audit, evaluate, load_dataset, metrics
from labelsieve.data import Evidence
from labelsieve.data.tags import rows_of, values_at
from labelsieve.reproduction.sets import commonest_tags
from labelsieve.sieve.training import MANY_TAGS

FILE = data_folder() / "library-subjects.csv.gz"


@cache
def library():
    return load_dataset(FILE)


def split(data):
    held = np.random.default_rng(0).random(len(data)) < 0.2
    return data.take(~held), data.take(held)


def timed(job, repeats=3):
    """The job's result, and its shortest CPU time."""
    times = []
    for _ in range(repeats):
        start, found = time.process_time(), job()
        times.append(time.process_time() - start)
    return found, min(times)


def tf_idf(train, test):
    words = TfidfVectorizer(min_df=2, sublinear_tf=True, dtype=np.float32)
    return sparse.csr_array(words.fit_transform(train.texts)), words.transform(test.texts)


def omikuji_scores(X, tags, new, k, repeats=3):
    """The best `k` scores of each new row as CSR, and the seconds taken."""
    import omikuji

    def pairs(rows):
        cells = list(zip(rows.indices.tolist(), rows.data.tolist(), strict=True))
        return [sorted(cells[start:stop]) for start, stop in pairwise(rows.indptr)]

    def job():
        model = omikuji.Model.train_on_data(str(path), n_threads=1)
        model.init_prediction_thread_pool(1)
        return [model.predict(row, top_k=k) for row in asked]

    with tempfile.TemporaryDirectory() as folder:
        path, asked = Path(folder, "train.txt"), pairs(new)
        lines = [
            ",".join(map(str, own)) + "".join(f" {at}:{value:.5f}" for at, value in row)
            for own, row in zip(np.split(tags.indices, tags.indptr[1:-1]), pairs(X), strict=True)
            if len(own) and row
        ]
        path.write_text(f"{len(lines)} {X.shape[1]} {tags.shape[1]}\n" + "\n".join(lines))
        found, seconds = timed(job, repeats)
    rows, at, scores = np.array([(row, *pair) for row, own in enumerate(found) for pair in own]).T
    return sparse.csr_array(
        (scores, (rows.astype(int), at.astype(int))), (len(found), tags.shape[1])
    ), seconds


def sieve(**settings):
    return Sieve(random_state=0, n_jobs=1, **settings)


def precisions(test, scores):
    return [metrics.precision_at_k(test.tags, scores, k) for k in (1, 5)]


def tagger():
    train, test = split(library())
    (X, new), reading = timed(lambda: tf_idf(train, test))
    peer, peer_time = omikuji_scores(X, train.tags, new, 5)
    ours, seconds = timed(lambda: sieve().fit(X, train.tags).top_scores(new, 5))
    whole, whole_time = timed(lambda: sieve().fit_dataset(train).top_scores(test.X, 5))
    rows = [
        ("TF-IDF", "Omikuji", peer_time, 1.0, *precisions(test, peer)),
        ("TF-IDF", "Sieve", seconds, peer_time / seconds, *precisions(test, ours)),
        ("Text", "Sieve", whole_time, (reading + peer_time) / whole_time, *precisions(test, whole)),
    ]
    print_table(["From", "Method", "Fit and top 5 (s)", "Speed-up", "P@1", "P@5"], rows)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        command = [sys.executable, "-m", "labelsieve", "train", FILE, "-o", model]
        seconds, peak = run_measured(command)
        size = model.stat().st_size
    print(f"\n`train`: {seconds:.1f} s, {peak / 1e6:.0f} MB, a model of {size / 1e6:.0f} MB\n")


def planted(data):
    """A tenth of the tags go, and as many come, drawn as often as each is in use."""
    rng, truth = np.random.default_rng(0), data.tags
    kept, n_false = rng.random(truth.nnz) > 0.1, truth.nnz // 10
    rows = np.r_[rows_of(truth)[kept], rng.integers(len(data), size=n_false)]
    tags = np.r_[truth.indices[kept], rng.choice(truth.indices, n_false)]
    given = sparse.csr_array((np.ones(len(rows), bool), (rows, tags)), truth.shape)
    return replace(data, evidence=Evidence.of(given), origin=None)


def audits():
    truth, data = library().tags, planted(library())
    given, (X, _) = data.tags, tf_idf(data, data.take([0]))
    _, fit = timed(lambda: sieve().fit_dataset(data), 2)
    found, seconds = timed(lambda: audit(data, random_state=0, n_jobs=1), 2)
    _, choosing = timed(lambda: found.rows_to_check(100), 1)
    _, evaluating = timed(lambda: evaluate(sieve(), data, n_jobs=1), 1)
    folds = [
        omikuji_scores(X[train], given[train], X[test], 100, 1)[0]
        for train, test in KFold(5).split(X)
    ]
    at, wrong = (rows_of(given), given.indices), ~values_at(truth, rows_of(given), given.indices)

    def quality(scores):
        absent = scores - scores.multiply(given)
        absent.eliminate_zeros()
        missed = values_at(truth, rows_of(absent), absent.indices)
        share = missed.sum() / (truth > given).nnz
        auc = roc_auc_score(wrong, -values_at(scores, *at))
        return auc, share * average_precision_score(missed, absent.data)

    cells = found.cells()
    chances = (cells["given"] - cells["doubt"]).abs(), (cells["row"], cells["tag"])
    rows = [
        ("Omikuji, five folds", *quality(sparse.vstack(folds, "csr"))),
        ("audit", *quality(sparse.csr_array(chances, given.shape))),
    ]
    print_table(["Scores", "False tags: AUC", "Missing tags: AP"], rows)
    times = {"audit": seconds, "review": seconds + choosing, "evaluate": evaluating}
    print(f"\nFit: {fit:.1f} s;", *(f"{name} {own / fit:.1f} fits;" for name, own in times.items()))


def changeover():
    def rows():
        for n_tags in 100, 200, MANY_TAGS, 800:
            train, test = split(commonest_tags(library(), n_tags))
            for solver in "approximate", "shortlist":
                model, seconds = timed(lambda: sieve(solver=solver).fit_dataset(train), 1)  # noqa: B023
                f1 = metrics.micro_f1(test.tags, model.predict_sparse(test.X))
                yield n_tags, solver, seconds, *precisions(test, model.top_scores(test.X, 5)), f1

    print_table(["Tags", "Solver", "Fit (s)", "P@1", "P@5", "Micro-F1"], rows())


def embeddings():
    train, test = split(library())
    X, new = tf_idf(train, test)
    svd = TruncatedSVD(384, n_iter=2, random_state=0).fit(X)
    kinds = {"TF-IDF": (X, new), "Its 384 components": (svd.transform(X), svd.transform(new))}

    def rows():
        for name, (X, new) in kinds.items():
            scores, seconds = timed(lambda: sieve().fit(X, train.tags).top_scores(new, 5))  # noqa: B023
            yield name, seconds, *precisions(test, scores)

    print_table(["Features", "Fit and top 5 (s)", "P@1", "P@5"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["RUST_LOG"] = "error"
    parts = {"tagger": tagger, "audit": audits, "changeover": changeover, "embeddings": embeddings}
    for name in sys.argv[1:] or parts:
        parts[name]()
