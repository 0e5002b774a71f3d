"""Peak memory and time of `labelsieve predict` as the file grows.

Usage: python benchmarks/files_predict.py [FOLDER]. The files are kept in FOLDER if one is given.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import print_table, run_measured
from files_load import table_path

COMMAND = [sys.executable, "-c", "from labelsieve.cli import main; main()"]


def runs(folder: Path) -> Iterator[tuple[Any, ...]]:
    model = folder / "model.lsv"
    train = ["train", table_path(folder, 500), "-o", model, "--method", "pamb"]
    run_measured([*COMMAND, *train, "--set", "kernel=linear"], stderr=subprocess.DEVNULL)
    for n_rows in (250_000, 1_000_000):
        path = table_path(folder, n_rows)
        predict = ["predict", model, path, "-o", folder / "tags.csv"]
        seconds, peak = run_measured([*COMMAND, *predict], stderr=subprocess.DEVNULL)
        yield f"{n_rows:,}", path.stat().st_size // 10**6, seconds, peak // 10**6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Rows", "File, MB", "Seconds", "Peak, MB"]
        print_table(header, runs(Path([*sys.argv[1:], scratch][0])))
