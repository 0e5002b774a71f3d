"""What the benchmark scripts share. Run them on an otherwise idle machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any


def data_folder() -> Path:
    """The folder of public benchmark sets."""
    folder = os.environ.get("LABELSIEVE_DATA")
    if not folder:
        sys.exit("Set LABELSIEVE_DATA to a folder of the public benchmark sets.")
    return Path(folder)


def best_time(job: Callable[[], Any], repeats: int = 3) -> float:
    """The shortest wall-clock time of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def run_measured(command: Sequence[Any], **options: Any) -> tuple[float, int]:
    """Run a command in a new process; return its wall-clock seconds and peak memory in bytes."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
