"""Sieve's time and memory beside PAMB, cleanlab and gradient boosting.

    python benchmarks/sieve_speed.py [paper] [texts] [switch] [threads] [million]

`texts` needs cleanlab. `million` boosts `--tags` of its 20 tags, and scales that time up.
"""

import argparse
import logging
import resource
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from common import best_time, data_folder, print_table
from everything_inputs import make_input
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from labelsieve import PAMB, Sieve, audit, load_dataset, metrics
from labelsieve.noise import add_false_tags, make_over_tagged
from labelsieve.reproduction import pamb_settings

TEST_ROWS = 20_000


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def paper() -> None:
    """A fit on all the rows, summed over each set's levels of noise."""
    times: dict[str, list[list[float]]] = {}
    for name, _, data in pamb_settings(data_folder()):
        fits = (partial(method(random_state=0).fit, data.X, data.Y) for method in (PAMB, Sieve))
        times.setdefault(name, []).append([best_time(fit, 2) for fit in fits])
    times["all"] = [pair for own in times.values() for pair in own]
    print_table(
        ["Set", "PAMB, s", "Sieve, s", "Ratio", "Worst setting"],
        (
            [
                name,
                *np.mean(own, axis=0),
                np.divide(*np.sum(own, axis=0)[::-1]),
                max(b / a for a, b in own),
            ]
            for name, own in times.items()
        ),
    )


def texts() -> None:
    """From goemotions-train's raw texts to a score for each tag, with 2% false rates planted."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    data = load_dataset(data_folder() / "goemotions-train.csv")
    Y = add_false_tags(data.Y, 0.02, 0)

    def cleanlab() -> np.ndarray:
        X = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(data.X["text"])
        model = OneVsRestClassifier(LogisticRegression())
        chances = cross_val_predict(model, X, Y, method="predict_proba", n_jobs=-1)
        return -get_label_quality_scores_per_class([np.flatnonzero(y).tolist() for y in Y], chances)

    def row(name: str, job: Callable[[], np.ndarray]) -> list[Any]:
        scores = job()
        return [name, best_time(job, 1), roc_auc_score(data.Y[Y > 0] == 0, scores[Y > 0])]

    jobs = {"cleanlab": cleanlab, "audit": lambda: audit(data.X, Y, random_state=0).p_wrong}
    print_table(["Tool", "Seconds", "AUC"], (row(*job) for job in jobs.items()))


def threads() -> None:
    """How many times faster a fit is on two threads than on one."""

    def gain(method: Any, kind: str, n_rows: int) -> float:
        X, Y, _ = make_input(kind, n_rows)
        fits = (partial(method(random_state=0, n_jobs=n).fit, X, Y) for n in (1, 2))
        return float(np.divide(*(best_time(fit, 3) for fit in fits)))

    inputs = ("dense", 5000), ("dense", 10_000), ("sparse", 10_000), ("dense", 50_000)
    rows = ([*own, gain(Sieve, *own), gain(PAMB, *own)] for own in inputs)
    print_table(["Features", "Rows", "Sieve", "PAMB"], rows)


def switch() -> None:
    """Ranking loss of the two solvers at the first size that "auto" approximates."""

    def row(name: str, data: Any, n_rows: int) -> list[Any]:
        order = np.random.default_rng(0).permutation(len(data))
        train, test = data.take(order[:n_rows]), data.take(order[n_rows:])
        models = (
            Sieve(solver=solver, random_state=0).fit(train.X, train.Y)
            for solver in ("exact", "auto")
        )
        return [
            name,
            n_rows,
            *(metrics.ranking_loss(test.truth, own.predict_proba(test.X)) for own in models),
        ]

    sets = {name: data for name, _, data in reversed(list(pamb_settings(data_folder())))}
    text = sets["bibtex"] = load_dataset(data_folder() / "bibtex.arff")
    text.truth, text.Y = text.Y, add_false_tags(text.Y, 0.02, 0)
    print_table(
        ["Set", "Rows", "Exact", "Auto"],
        (row(name, data, 1025) for name, data in sets.items() if len(data) > 1500),
    )


def million(n_tags: int) -> None:
    """The peak is the whole process's so far, with the data. Losses are over the boosted tags."""
    X, Y, truth = make_over_tagged(1_000_000 + TEST_ROWS, 100, 20, np.linspace(0.05, 0.4, 20), 0)
    tags, new = np.linspace(0, 19, n_tags).round().astype(int), X[-TEST_ROWS:]

    def sieve(n_rows: int) -> tuple[float, np.ndarray]:
        model, seconds = timed(partial(Sieve(random_state=0).fit, X[:n_rows], Y[:n_rows]))
        return seconds, model.predict_proba(new)[:, tags]

    def boosting(n_rows: int) -> tuple[float, np.ndarray]:
        booster = partial(HistGradientBoostingClassifier, random_state=0)
        models, seconds = timed(lambda: [booster().fit(X[:n_rows], y) for y in Y[:n_rows, tags].T])
        scores = np.column_stack([model.predict_proba(new)[:, 1] for model in models])
        return seconds * 20 / n_tags, scores

    def row(method: Callable[[int], tuple[float, np.ndarray]], n_rows: int) -> list[Any]:
        seconds, scores = method(n_rows)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        loss = metrics.ranking_loss(truth[-TEST_ROWS:, tags], scores)
        return [method.__name__, n_rows, seconds, peak, loss]

    sieve(2000)
    runs = (sieve, 100_000), (sieve, 1_000_000), (boosting, 1_000_000)
    print_table(
        ["Method", "Rows", "Seconds", "Peak, GB", "Ranking loss"], (row(*run) for run in runs)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--tags", type=int, default=20)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (paper, texts, switch, threads)}
    parts["million"] = partial(million, arguments.tags)
    logging.getLogger("labelsieve").setLevel(logging.ERROR)
    for name in arguments.parts or parts:
        parts[name]()
        print()
