"""Times every method and command at three sizes, dense and sparse, beside peers where they exist.

A cell is seconds of wall-clock time, with the peer's in brackets. Each cell of the methods' and the
commands' tables runs in its own process, and is stopped at the time limit.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import best_time, print_table
from everything_inputs import make_input, write_csv
from sklearn import metrics as reference
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from labelsieve import audit, evaluate, load_dataset, load_model, metrics, save_model
from labelsieve.errors import InputError
from labelsieve.registry import METHODS, make_method
from labelsieve.reporting import logger
from labelsieve.splits import make_folds

INPUTS = [(kind, n_rows) for kind in ("dense", "sparse") for n_rows in (100, 5000, 50_000)]
HEADER = [f"{kind} {n_rows:,}" for kind, n_rows in INPUTS]
LABELSIEVE = Path(sys.executable).with_name("labelsieve")

inputs = cache(make_input)


def peer_of(method, kind):
    """The scikit-learn model that a user would otherwise run for the same job."""
    svm = LinearSVC(loss="hinge")
    if method == "sieve":
        learner = HistGradientBoostingClassifier() if kind == "dense" else LogisticRegression()
        return OneVsRestClassifier(learner)
    return {
        "ml2c": OneVsRestClassifier(svm),
        "br": OneVsRestClassifier(svm),
        "cc": ClassifierChain(svm),
        "ml-knn": KNeighborsClassifier(10, n_jobs=-1),
    }.get(method)


def shown(seconds):
    return seconds if isinstance(seconds, str) else f"{float(f'{seconds:.2g}'):g}"


def beside(ours, theirs=None):
    return shown(ours) + ("" if theirs is None else f" ({shown(theirs)})")


def limited(job, limit):
    """Seconds that a job takes in a forked process, which has everything imported and compiled."""

    def run():
        try:
            first = best_time(job, 1)
            answer.send(min(first, best_time(job, 2)) if first < 0.3 else first)
        except InputError:
            answer.send("refused")

    question, answer = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    seconds = question.recv() if question.poll(limit) else f">{limit}"
    process.kill()
    return seconds


def fit_and_predict(model, X, Y):
    model.fit(X, Y).predict(X[: X.shape[0] // 10])


def method_rows(methods, limit):
    """Fit, and then predict a tenth as many rows."""
    for method in methods:
        model, cells = make_method(method, random_state=0), []
        for kind, n_rows in INPUTS:
            X, Y, _ = inputs(kind, n_rows)
            with suppress(InputError):
                fit_and_predict(model, X[:150], Y[:150])
            models = model, peer_of(method, kind)
            jobs = [partial(fit_and_predict, m, X, Y) for m in models if m is not None]
            cells.append(beside(*(limited(job, limit) for job in jobs)))
        yield [method, *cells]


def shell(limit, *arguments):
    start = time.perf_counter()
    try:
        ended = subprocess.run([LABELSIEVE, *arguments], capture_output=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return f">{limit}"
    return {0: time.perf_counter() - start, 2: "refused"}[ended.returncode]


def command_rows(folder, limit):
    commands = {
        "info": "info {}.csv",
        "train": "train {}.csv -o {}.lsv",
        "predict": "predict {}.lsv {}.csv",
        "audit": "audit {}.csv --report {}.html",
        "review": "review {}.csv -o {}.xlsx",
        "evaluate, 3 folds": "evaluate {}.csv --folds 3",
        "compare, 2 methods × 3 folds": "compare {}.csv --method sieve --method br --folds 3 -o {}",
    }
    for name, command in commands.items():
        stems = [str(folder / f"{kind}-{n_rows}") for kind, n_rows in INPUTS]
        lines = ([word.replace("{}", stem) for word in command.split()] for stem in stems)
        yield [name, *(shown(shell(limit, *line)) for line in lines)]


def shell_method_rows(folder, methods, limit):
    for method in methods:
        train = "train", "--method", method, "-o", folder / "model.lsv"
        files = (folder / f"{kind}-5000.csv" for kind in ("dense", "sparse"))
        yield [method, *(shown(shell(limit, *train, file)) for file in files)]


def small_jobs(folder, kind, n_rows):
    """For each job, our way and the peer's."""
    X, Y, truth = inputs(kind, n_rows)
    table, saved, pickled = (folder / f"{kind}-{n_rows}.{end}" for end in ("csv", "lsv", "pickle"))
    model = make_method("sieve", random_state=0).fit(X, Y)
    linear = OneVsRestClassifier(LogisticRegression()).fit(X, Y)
    scores = model.decision_function(X[: n_rows // 10 + 1])[np.arange(n_rows) // 10]

    def scikit_learns_metrics():
        reference.label_ranking_loss(truth, scores)
        reference.coverage_error(truth, scores)
        reference.label_ranking_average_precision_score(truth, scores)
        reference.hamming_loss(truth, scores > 0)
        for average in "micro", "macro":
            reference.f1_score(truth, scores > 0, average=average)

    return {
        "Read the CSV (pandas, cells only)": [
            partial(load_dataset, table),
            partial(pd.read_csv, table),
        ],
        "All metrics (scikit-learn)": [
            partial(metrics.all_metrics, truth, scores, scores > 0),
            scikit_learns_metrics,
        ],
        "Ten stratified folds (unstratified KFold)": [
            partial(make_folds, Y, stratify=True),
            lambda: list(KFold(10, shuffle=True).split(Y)),
        ],
        "Predict one row (logistic regression)": [
            partial(m.predict, X[:1]) for m in (model, linear)
        ],
        "Save (joblib)": [partial(save_model, model, saved), partial(joblib.dump, model, pickled)],
        "Load (joblib)": [partial(load_model, saved), partial(joblib.load, pickled)],
        "audit": [partial(audit, X, Y)],
        "evaluate, 3 folds": [partial(evaluate, model, X, Y, truth=truth, folds=3)],
    }


def small_job_rows(folder):
    rows = {}
    for kind, n_rows in INPUTS:
        for name, jobs in small_jobs(folder, kind, n_rows).items():
            firsts = [best_time(job, 1) for job in jobs]
            times = [t if t > 0.5 else best_time(job) for t, job in zip(firsts, jobs, strict=True)]
            rows.setdefault(name, [name]).append(beside(*times))
    return rows.values()


def main():
    parts = "methods", "commands", "shell-methods", "small-jobs"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("--method", choices=METHODS, action="append")
    parser.add_argument("--limit", type=int, default=30, help="seconds for one cell")
    chosen = parser.parse_args()
    methods, limit = chosen.method or METHODS, chosen.limit
    warnings.simplefilter("ignore")
    logger.disabled = True
    # First, because forking is unsafe once polars or OpenMP has started its threads.
    if "methods" in (chosen.part or parts):
        print_table(["Method", *HEADER], method_rows(methods, limit))
    if chosen.part == ["methods"]:
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, n_rows in INPUTS:
            write_csv(folder / f"{kind}-{n_rows}.csv", *inputs(kind, n_rows))
        if "commands" in (chosen.part or parts):
            print_table(["Command", *HEADER], command_rows(folder, limit))
        if "shell-methods" in (chosen.part or parts):
            header = ["train --method", "dense 5,000", "sparse 5,000"]
            print_table(header, shell_method_rows(folder, methods, limit))
        if "small-jobs" in (chosen.part or parts):
            print_table(["In Python", *HEADER], small_job_rows(folder))


if __name__ == "__main__":
    main()
