"""Time and peak memory of the `audit` command on synthetic short texts, and the time of folds.

python benchmarks/audit_scale.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import best_time, print_table, run_measured

from labelsieve.io import join_tags
from labelsieve.splits import make_folds

N_TAGS, N_WORDS, TEXT_LENGTH, WORDS_A_TAG = 100, 50_000, 12, 40


def write_texts(n_rows, path):
    """Texts with one or two true tags, which supply a third of the words, and two false ones."""
    rng = np.random.default_rng(0)
    true = rng.integers(N_TAGS, size=(n_rows, 2))
    true[::2, 1] = true[::2, 0]
    words = (N_WORDS ** rng.random((n_rows, TEXT_LENGTH))).astype(int)  # Zipf's law.
    topical = TEXT_LENGTH // 3
    own = rng.integers(WORDS_A_TAG, size=(n_rows, topical))
    words[:, :topical] = 500 + np.tile(true, topical // 2) * WORDS_A_TAG + own
    tags = np.zeros((n_rows, N_TAGS), dtype=bool)
    np.put_along_axis(tags, np.hstack([true, rng.integers(N_TAGS, size=(n_rows, 2))]), True, 1)
    text = pl.concat_str("w" + pl.all().cast(pl.String), separator=" ")
    names = join_tags(tags, [f"tag{tag}" for tag in range(N_TAGS)])
    pl.DataFrame(words).select(text=text).with_columns(names).write_csv(path)


def audit_line(n_rows):
    with tempfile.TemporaryDirectory() as folder:
        data, found = Path(folder, "texts.csv"), Path(folder, "audit.csv")
        write_texts(n_rows, data)
        command = [sys.executable, "-m", "labelsieve", "audit", data, "--text", "text", "-o", found]
        seconds, peak = run_measured(command)
    return [f"{n_rows:,}", seconds, peak / 1e9]


def fold_lines():
    Y = np.random.default_rng(0).random((100_000, N_TAGS)) < np.geomspace(0.3, 0.001, N_TAGS)
    groups = {"groups": np.arange(len(Y)) // 5}
    kinds = {
        "plain": {},
        "stratified": {"stratify": True},
        "stratified and grouped": {"stratify": True, **groups},
    }
    for kind, options in kinds.items():
        yield [kind, best_time(lambda options=options: make_folds(Y, 10, **options))]


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [100_000, 1_000_000]
    print_table(["Rows", "Seconds", "Peak GB"], map(audit_line, sizes))
    print_table(["Folds of 100,000 rows", "Seconds"], fold_lines())
