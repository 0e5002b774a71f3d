"""A tagger as it is shipped: a precision target, one text at a time, and the gate for batches.

    python benchmarks/shipping.py [precision] [one-text] [gate] [--seeds 3]

GoEmotions' false tags are planted, at 2% of the absent ones.
"""

import argparse
import logging
import warnings

import numpy as np
from common import best_time, data_folder, print_table
from real_sets import SETS, checked, real_set
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from labelsieve import Sieve, check, load_dataset
from labelsieve.noise import add_false_tags

BATCH_ROWS = 1000


def planted_emotions(seed):
    """12,000 rows to train on, and the rest."""
    data, rng = load_dataset(data_folder() / "goemotions-train.csv"), np.random.default_rng(seed)
    data = data.with_tags(add_false_tags(data.Y, 0.02, rng), data.Y)
    order = rng.permutation(len(data))
    return data.take(order[:12_000]), data.take(order[12_000:])


def precision(seeds):
    lines = []
    for seed in seeds:
        train, test = planted_emotions(seed)
        model = Sieve(precision=0.8, random_state=seed)
        tags = model.fit_dataset(train, checked(train, np.arange(400))).predict(test.X)
        hits, fired = (tags * test.truth).sum(axis=0), tags.sum(axis=0)
        worst = (hits / fired.clip(1))[fired >= 50].min()
        lines.append(
            [
                seed,
                hits.sum() / fired.sum(),
                worst,
                hits.sum() / test.truth.sum(),
                (model.thresholds_ == 1).sum(),
            ]
        )
    print_table(
        ["Seed", "Precision", "Worst tag that fires 50 times", "Recall", "Silent tags"], lines
    )


def one_text(_):
    train, test = planted_emotions(0)
    model, texts = Sieve(random_state=0).fit_dataset(train), test.texts[:300]
    peer = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression()))
    peer.fit(train.texts, train.Y)
    jobs = (
        (lambda: [model.tag(text) for text in texts]),
        (lambda: [peer.predict_proba([text]) for text in texts]),
    )
    ours, theirs = (1000 * best_time(job, 5) / len(texts) for job in jobs)
    print_table(
        ["`model.tag`, ms", "scikit-learn pipeline, ms", "Ratio"], [[ours, theirs, theirs / ours]]
    )


def gate_failures(model, rest, rng, n_batches):
    """The shares of good batches that fail, and of those with a fifth of the rows shuffled."""
    failed = []
    for start in range(0, n_batches * BATCH_ROWS, BATCH_ROWS):
        batch = rest.take(slice(start, start + BATCH_ROWS))
        order = np.arange(len(batch))
        rng.shuffle(order[: len(batch) // 5])
        failed.append(
            [not check(model, own).passed for own in (batch, batch.with_tags(batch.tags[order]))]
        )
    return failed


def gate(seeds):
    failed = {}
    for seed in seeds:
        rng, (train, rest) = np.random.default_rng(seed), planted_emotions(seed)
        runs = gate_failures(Sieve(random_state=seed).fit_dataset(train), rest, rng, 30)
        failed.setdefault("goemotions, planted", []).extend(runs)
        for name in [*SETS] * 3:
            data = real_set(name).take(rng.permutation(len(real_set(name))))
            model = Sieve(random_state=seed).fit_dataset(data.take(slice(BATCH_ROWS, None)))
            failed.setdefault(name, []).extend(gate_failures(model, data, rng, 1))
    lines = ([name, len(own), *np.mean(own, axis=0)] for name, own in failed.items())
    print_table(["Set", "Batches", "False alarms", "Caught"], lines)


if __name__ == "__main__":
    parts = {"precision": precision, "one-text": one_text, "gate": gate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("labelsieve").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](range(arguments.seeds))
