"""PAMB's peak memory, and the start-up and first-run costs of the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import data_folder, print_table, run_measured

SYNTHETIC = """
from labelsieve import PAMB
from labelsieve.noise import make_over_tagged
X, Y, _ = make_over_tagged({rows}, {features}, {tags})
PAMB(random_state=0, solver="exact").fit(X[:{fitted}], Y[:{fitted}])
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LABELSIEVE = Path(sys.executable).with_name("labelsieve")


def peak_bytes(rows, features, tags, fitted):
    script = SYNTHETIC.format(rows=rows, features=features, tags=tags, fitted=fitted)
    return run_measured([sys.executable, "-c", script], **QUIET)[1]


def memory_rows():
    """A fit's share is what it adds to a process that has the data and has fitted 200 rows."""
    peak_bytes(500, 5, 20, 500)  # Compiles.
    for rows, features, tags in [(500, 100, 6), (5000, 500, 20), (15_000, 100, 8)]:
        idle, peak = (peak_bytes(rows, features, tags, fitted) for fitted in (200, rows))
        sizes = 4 * rows**2, peak - idle, peak, 1.5 * 4 * rows**2 + 300e6
        yield [f"{rows:,} × {features}, {tags} tags", *(round(size / 1e6) for size in sizes)]


def start_up_rows():
    yield ["--help", "", min(run_measured([LABELSIEVE, "--help"], **QUIET)[0] for _ in range(5))]
    for method in "pamb", "sieve", "ml2c":
        with tempfile.TemporaryDirectory() as scratch:
            data = data_folder() / "emotions.mat"
            command = [LABELSIEVE, "train", data, "--method", method, "-o", f"{scratch}/model.lsv"]
            empty_cache = os.environ | {"NUMBA_CACHE_DIR": scratch}
            runs = [run_measured(command, env=empty_cache, **QUIET)[0] for _ in range(2)]
            yield [f"train emotions.mat --method {method}", *runs]


if __name__ == "__main__":
    print_table(["Data", "Kernel (MB)", "Fit (MB)", "Process (MB)", "Allowed (MB)"], memory_rows())
    print_table(["Command", "First run (s)", "Later runs (s)"], start_up_rows())
