"""Reading and encoding tables of other formats and shapes, beside what a user would run.

Usage: python benchmarks/files_formats.py [FOLDER]. The files are kept in FOLDER if one is given.
"""

import logging
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from common import best_time, print_table
from sklearn.feature_extraction.text import TfidfVectorizer

from labelsieve import load_dataset
from labelsieve.features import FeatureEncoder
from labelsieve.io import write_table

RNG = np.random.default_rng(0)


def with_tags(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(tags=RNG.choice(["a|b", "b", "c|d|e", "a"], frame.height))


def numbers(n_rows: int, n_columns: int) -> pl.DataFrame:
    return with_tags(pl.from_numpy(RNG.normal(size=(n_rows, n_columns)).round(5)))


def texts(n_rows: int) -> pl.DataFrame:
    words = pl.Series(RNG.zipf(1.2, 12 * n_rows) % 50_000).cast(pl.String) + "w"
    return with_tags(words.reshape((n_rows, 12)).arr.join(" ").to_frame("text"))


def embeddings(n_rows: int) -> pl.DataFrame:
    values = pl.Series("embedding", RNG.normal(size=(n_rows, 384)).astype(np.float32))
    return with_tags(values.arr.to_list().to_frame())


# Each file's name, how to write it, and how pandas reads it.
FILES = {
    "100-rows.csv": (lambda to: numbers(100, 20).write_csv(to), pd.read_csv),
    "500x5000.csv": (lambda to: numbers(500, 5000).write_csv(to), pd.read_csv),
    "200000x20-decimal-commas.csv": (
        lambda to: numbers(200_000, 20).write_csv(to, separator=";", decimal_comma=True),
        partial(pd.read_csv, sep=";", decimal=","),
    ),
    "200000-texts.csv": (lambda to: texts(200_000).write_csv(to), pd.read_csv),
    "200000-texts.jsonl": (
        lambda to: texts(200_000).write_ndjson(to),
        partial(pd.read_json, lines=True),
    ),
    "5000-embeddings.jsonl": (
        lambda to: embeddings(5000).write_ndjson(to),
        partial(pd.read_json, lines=True),
    ),
    "50000-embeddings.parquet": (lambda to: embeddings(50_000).write_parquet(to), pd.read_parquet),
    "10000x20.xlsx": (lambda to: write_table(numbers(10_000, 20), to), pd.read_excel),
}


def timings(folder: Path) -> Iterator[tuple[Any, ...]]:
    for name, (write, read) in FILES.items():
        if not (folder / name).exists():
            write(folder / name)
        ours, theirs = (best_time(partial(own, folder / name), 2) for own in (load_dataset, read))
        yield name, ours, theirs, theirs / ours
    data = load_dataset(folder / "200000-texts.csv")
    ours = best_time(lambda: FeatureEncoder(data.layout).fit_transform(data.X), 2)
    peer = TfidfVectorizer(min_df=2, sublinear_tf=True)
    theirs = best_time(partial(peer.fit_transform, data.texts), 2)
    yield "TF-IDF of 200000 texts", ours, theirs, theirs / ours


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Job", "labelsieve, s", "pandas or scikit-learn, s", "Speed-up"]
        print_table(header, timings(Path([*sys.argv[1:], scratch][0])))
