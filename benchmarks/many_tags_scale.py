"""`train` and `audit` on synthetic texts with 50,000 tags, as the rows grow tenfold."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import print_table, run_measured

N_TAGS, N_WORDS, WORDS_A_TAG = 50_000, 200_000, 30


def zipf(rng, n, size, offset):
    """Ranks below `n`, with chances that go with 1 / (rank + offset)."""
    return (offset * ((n + offset) / offset) ** rng.random(size) - offset).astype(np.int32)


def write_texts(path, n_rows):
    """Three tags a row. Eight words of each are its own, and sixteen are anyone's."""
    rng = np.random.default_rng(0)
    topics = zipf(rng, N_WORDS, (N_TAGS, WORDS_A_TAG), 500)
    tags = zipf(rng, N_TAGS, (n_rows, 3), 300)
    own = topics[tags.repeat(8, axis=1), zipf(rng, WORDS_A_TAG, (n_rows, 24), 3)]
    words = np.hstack([own, zipf(rng, N_WORDS, (n_rows, 16), 3)])
    tags = np.where(rng.random(tags.shape) < 0.1, zipf(rng, N_TAGS, tags.shape, 300), tags)

    def joined(numbers, prefix, separator):
        columns = pl.DataFrame(numbers).cast(pl.String).select((prefix + pl.all()).name.keep())
        return columns.select(pl.concat_str(pl.all(), separator=separator)).to_series()

    pl.DataFrame({"text": joined(words, "w", " "), "tags": joined(tags, "t", "|")}).write_csv(path)


def rows(folder):
    for n_rows in [int(own) for own in sys.argv[1:]] or (100_000, 1_000_000):
        write_texts(path := folder / f"{n_rows}.csv", n_rows)
        for command, out in ("train", "model"), ("audit", "suspects.parquet"):
            line = [sys.executable, "-m", "labelsieve", command, path, "-o", folder / out]
            seconds, peak = run_measured(line, stdout=subprocess.DEVNULL)
            yield command, f"{n_rows:,}", seconds, peak / 1e9, (folder / out).stat().st_size / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Command", "Rows", "Seconds", "Peak (GB)", "Output (MB)"], rows(Path(folder)))
