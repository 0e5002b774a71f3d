"""PAMB on up to a million rows, and its approximate solver beside the exact one at the switch."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from common import data_folder, print_table

from labelsieve import PAMB, load_dataset, metrics
from labelsieve.noise import add_false_tags, make_over_tagged
from labelsieve.solvers.svms import MOST_EXACT_ROWS

N_TEST = 5000


def measure(source, n_rows, solver):
    if source == "goemotions":
        data = load_dataset(data_folder() / "goemotions-train.csv", text="text")
        X, Y, truth = data.X, add_false_tags(data.Y, 0.1, 0), data.Y
    else:
        X, Y, truth = make_over_tagged(n_rows + N_TEST, 100, 20)
    model = PAMB(solver=solver, random_state=0)
    model.fit(X[:1000], Y[:1000])  # Compiles.
    start = time.perf_counter()
    model.fit(X[:n_rows], Y[:n_rows])
    seconds = time.perf_counter() - start
    loss = metrics.ranking_loss(truth[-N_TEST:], model.decision_function(X[-N_TEST:]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [source, f"{n_rows:,}", model.solver_, seconds, f"{peak:.1f}", f"{loss:.4f}"]


def main():
    runs = {
        "switch": [
            (source, MOST_EXACT_ROWS, solver)
            for source in ("synthetic", "goemotions")
            for solver in ("exact", "approximate")
        ],
        "million": [("synthetic", n_rows, "auto") for n_rows in (100_000, 1_000_000)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=runs, action="append")
    chosen = [run for part in parser.parse_args().part or runs for run in runs[part]]
    header = ["Data", "Rows", "Solver", "Fit (s)", "Peak (GB)", "Ranking loss"]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        print_table(header, (fresh.submit(measure, *run).result() for run in chosen))


if __name__ == "__main__":
    main()
