"""Ten folds of PAMB on all the paper's settings, against LIBSVM on one fold of two of them.

LIBSVM, one machine a column on one thread, is timed on a sample of the columns and scaled up.
"""

import argparse
import time

from common import data_folder, print_table
from pamb_speed import libsvm_per_column
from threadpoolctl import threadpool_limits

from labelsieve import PAMB, compare
from labelsieve.reproduction import pamb_settings
from labelsieve.splits import make_folds


def libsvm_seconds(data, n_sampled):
    held = make_folds(data.Y) == 0
    split = data.X[~held], data.Y[~held], data.X[held]
    model = PAMB(random_state=0).fit(*split[:2])
    with threadpool_limits(1):
        return libsvm_per_column(model, *split, n_sampled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=6, help="columns that LIBSVM is timed on")
    n_sampled = parser.parse_args().columns
    settings = {f"{name} {k}": data for name, k, data in pamb_settings(data_folder())}
    peers = {
        name: libsvm_seconds(settings[name], n_sampled) for name in ("arts 7", "recreation 11")
    }
    start = time.perf_counter()
    result = compare(settings, "pamb")
    elapsed = time.perf_counter() - start
    assert not result.failures
    serial = float((result.values("fit_seconds") + result.values("predict_seconds")).sum())
    rows = [[f"LIBSVM, one fold of {name}", seconds, ""] for name, seconds in peers.items()]
    job, peer = f"PAMB, ten folds of {len(settings)} settings", sum(peers.values())
    rows += [[f"{job}, cells summed", serial, peer / serial]]
    rows += [[f"{job}, all cores", elapsed, peer / elapsed]]
    print_table(["Job", "Seconds", "Times faster than LIBSVM's two folds"], rows)


if __name__ == "__main__":
    main()
