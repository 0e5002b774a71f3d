"""Can an audit do harm? Default cleaning, lopsided verdicts, and small changes to the data.

    python benchmarks/audit_safety.py [cleaning] [verdicts] [steadiness]

"Planted" is 3,000 GoEmotions texts with 2% false tags added.
"""

import sys
import warnings
from functools import cache

import numpy as np
import polars as pl
from common import data_folder, print_table
from real_sets import SETS, WITH_VOTES, checked, real_set
from sklearn.metrics import roc_auc_score

from labelsieve import Dataset, audit, load_dataset, metrics
from labelsieve.noise import add_false_tags

CLEAN = ("emotions.arff", "yeast.arff", "medical.arff", "cal500.arff", "goemotions-dev.csv")


def with_tags(data, Y, truth):
    return Dataset.of(data.X, Y, truth, data.tag_names, data.ids, data.layout)


@cache
def clean_set(name):
    data = load_dataset(data_folder() / name).take(slice(3000))
    return with_tags(data, data.Y, data.Y)


def planted(name="goemotions-dev.csv", rate=0.02):
    data = clean_set(name)
    return with_tags(data, add_false_tags(data.Y, rate, 0), data.Y)


def cleaning():
    sets = {name: real_set(name) for name in SETS}
    sets |= {f"{name}, votes": real_set(name, votes=True) for name in WITH_VOTES}
    sets["mirflickr"] = load_dataset(data_folder() / "mirflickr.mat").take(slice(0, None, 3))
    sets |= {f"{name}, planted": planted(name) for name in CLEAN}
    sets |= {f"{name}, clean": clean_set(name) for name in CLEAN}

    def gains(data):
        unaided, before = audit(data), metrics.micro_f1(data.truth, data.Y)
        anyhow = np.random.default_rng(0).permutation(len(data))
        choices = [
            pick(n) for pick in (lambda n: anyhow[:n], unaided.rows_to_check) for n in (100, 400)
        ]
        found = [unaided, *(audit(data, verified=checked(data, rows)) for rows in choices)]
        return [f"{metrics.micro_f1(data.truth, own.cleaned()) - before:+.3f}" for own in found]

    header = ["F1 gained by cleaning", "No verdicts", "100 random", "400", "100 from review", "400"]
    print_table(header, ([name, *gains(data)] for name, data in sets.items()))


def verdicts():
    data = planted()
    given, truth = data.Y == 1, data.truth == 1
    doubts, rng = np.nan_to_num(audit(data).p_wrong, nan=-1), np.random.default_rng(1)

    def some(cells, n):
        return cells & (rng.random(cells.shape) < n / cells.sum())

    marked = {
        "70 wrong, 1 right": some(given & ~truth, 70) | some(truth, 1.5),
        "Only right ones": some(truth, 100),
        "The worst 120 suspects": doubts >= np.sort(doubts, axis=None)[-120],
        "100 whole rows": np.broadcast_to(np.arange(len(data))[:, None] < 100, given.shape),
    }

    def rows():
        for name, cells in marked.items():
            found = audit(data, verified=np.where(cells, truth, np.nan))
            lost = (truth & (found.cleaned() == 0)).sum()
            auc = roc_auc_score(~truth[given], found.p_wrong[given])
            yield name, (given & ~truth).sum(), *np.round(found.n_wrong).tolist(), lost, auc

    print_table(["Verdicts", "Wrong", "Estimate", "Low", "High", "Right tags lost", "AUC"], rows())


def steadiness():
    data = planted()
    (n_rows, n_tags), given = data.Y.shape, data.Y == 1

    def with_more(tags):
        names = [*data.tag_names, *(f"typo {own}" for own in range(tags.shape[1]))]
        return Dataset.of(data.X, np.c_[data.Y, tags], None, names, data.ids, data.layout)

    def twice(prefix, extra):
        X = pl.concat([data.X, data.X.select((prefix + pl.all()).name.keep())])
        Y = np.r_[data.Y, data.Y | extra]
        return Dataset.of(X, Y, None, data.tag_names, np.arange(len(Y)).astype(str), data.layout)

    one_more = np.eye(n_tags, dtype=int)[np.random.default_rng(0).integers(n_tags, size=n_rows)]
    changed = {"None": data}
    changed |= {f"{n} rows gain a one-off tag": with_more(np.eye(n_rows, n)) for n in (15, 20, 40)}
    changed["One row gains 100 such tags"] = with_more(np.eye(n_rows, 1).repeat(100, axis=1))
    changed['Each text again, after "RT "'] = twice("RT ", 0)
    changed["Each row again, with one more tag"] = twice("", one_more)

    def rows():
        for name, own in changed.items():
            doubts = audit(own).p_wrong[:n_rows, :n_tags][given]
            yield name, roc_auc_score(data.truth[given] == 0, doubts), round(doubts.sum())

    print_table(["Change to the planted set", "AUC", "Sum of p_wrong"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"cleaning": cleaning, "verdicts": verdicts, "steadiness": steadiness}
    for name in sys.argv[1:] or parts:
        parts[name]()
