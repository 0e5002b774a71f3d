"""Add a small model file for each case that has none in this format, with what it predicts.

Existing files are never rewritten: they stand for what users have on disk. The inputs beside this
file are synthetic, and never change either.
"""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

from labelsieve import load_dataset, load_model, save_model
from labelsieve.auditing import read_verdicts
from labelsieve.model_file import FORMAT_VERSION
from labelsieve.registry import METHODS, make_method

HERE = Path(__file__).parent
FOLDER = HERE / f"format-{FORMAT_VERSION}"
VERDICTS = {"numbers.csv": "verdicts.csv", "posts.csv": "posts-verdicts.csv"}
# The first 55 posts hold every script.
ROWS_SCORED = {"posts.csv": 55}


class Case(NamedTuple):
    source: str
    method: str
    variant: str
    settings: dict | None = None
    reading: dict | None = None

    def __str__(self):
        return ".".join(self[:3])


def cases():
    """A file's name is `input.method.variant.lsv`."""
    approximate = {"solver": "approximate"}
    for method in METHODS:
        yield Case("numbers.csv", method, "default")
    yield Case("numbers.csv", "sieve", "verified")
    yield Case("mixed.csv", "sieve", "default")
    yield Case("mixed.csv", "pamb", "linear", {"kernel": "linear"})
    yield Case("counts.svm", "pamb", "default")
    yield Case("counts.svm", "br", "default")
    for method in "sieve", "pamb":
        for source in "numbers.csv", "counts.svm":
            yield Case(source, method, "approximate", approximate)
    for training in "published", "per_label":
        yield Case("numbers.csv", "ml2c", training, {"training": training})

    # The names are the solvers that format 1's files have. Its text had words only.
    both, titles = {"text": ["title", "body"]}, {"text": ["title"], "ignore": ["body"]}
    forms = {"exact": ({}, both), "linear": (approximate, both), "low-rank": (approximate, titles)}
    for form, (settings, reading) in forms.items():
        yield Case("posts.csv", "sieve", form, settings, reading)
        yield Case("posts.csv", "sieve", f"{form}-verified", settings, titles)
    yield Case("posts.csv", "sieve", "expected", {"expected_tags": 1.2}, titles)
    yield Case("posts.csv", "br", "default", {}, titles)
    yield Case("many.csv", "sieve", "default")
    yield Case("many.csv", "sieve", "shortlist", {"solver": "shortlist"})
    yield Case("posts.csv", "sieve", "shortlist-verified", {"solver": "shortlist"}, titles)
    yield Case("numbers.csv", "sieve", "precision", {"precision": 0.7, "clean": True})
    yield Case("posts.csv", "sieve", "rules", {}, titles)
    yield Case("posts.csv", "sieve", "votes", {}, titles | {"votes": HERE / "posts-votes.csv"})
    yield Case("shop.csv", "sieve", "constant", {}, {"tags": "tag_*"})
    yield Case("shop.csv", "br", "constant", {}, {"tags": "tag_*"})
    yield Case("vectors.jsonl", "sieve", "default")
    yield Case("mixed.csv", "sieve", "pandas")
    yield Case("numbers.csv", "sieve", "arrays")
    yield Case("numbers.csv", "pamb", "learner", {"estimator": GaussianNB(), "code_length": 6})


def fitted(case):
    """The model of a case, fitted by the code as it stands."""
    model = make_method(case.method, case.settings, random_state=0)
    data = load_dataset(HERE / case.source, **case.reading or {})
    with warnings.catch_warnings(action="ignore"):
        if case.variant == "pandas":
            frame = pd.read_csv(HERE / case.source, dtype={"place": "category"})
            return model.fit(frame[["text", "place", "size"]], frame["tags"].str.split("|"))
        if case.variant == "arrays":
            return model.fit(np.array(data.X), np.array(data.Y))
        if case.variant.endswith("verified"):
            verified = read_verdicts(HERE / VERDICTS[case.source], data)
            return model.fit_dataset(data, verified=verified)
        if case.variant == "rules":
            rules = [("sport", "implies", "travel"), ("food", "excludes", "travel")]
            return model.fit_dataset(data).obey(rules)
        return model.fit_dataset(data)


def scored_rows(model, name):
    """The features on which the outputs of the model with this file name are stored."""
    stem, suffix, _, variant = name.split(".")[:4]
    source = HERE / f"{stem}.{suffix}"
    if variant == "pandas":
        return pd.read_csv(source)[:8]
    data = load_dataset(source) if variant == "arrays" else load_dataset(source, like=model)
    return data.X[: ROWS_SCORED.get(source.name, 8)]


def outputs(model, X):
    """What is stored beside a model, by suffix."""
    found = {".txt": model.decision_function(X)}
    if hasattr(model, "candidate_proba"):
        found[".chances"] = np.hstack([model.predict_proba(X), model.candidate_proba(X)])[:8]
    return found


def main():
    FOLDER.mkdir(exist_ok=True)
    for case in cases():
        path = FOLDER / f"{case}.lsv"
        if not path.exists():
            save_model(fitted(case), path)
        model = load_model(path)
        for suffix, values in outputs(model, scored_rows(model, path.name)).items():
            if not path.with_suffix(suffix).exists():
                np.savetxt(path.with_suffix(suffix), values, "%.5f")


if __name__ == "__main__":
    main()
