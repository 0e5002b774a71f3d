"""Time on one machine and on a cluster of two workers on it, and how far their results differ."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import print_table
from distributed import Client

from labelsieve import PAMB, Sieve, audit, distributed, io
from labelsieve.noise import make_over_tagged

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def write_folder(folder, n_rows):
    X, Y, _ = make_over_tagged(n_rows, 100, 20)
    table = pl.from_numpy(X.astype(np.float32)).with_columns(
        io.join_tags(Y, [f"tag{number}" for number in range(20)])
    )
    for number, part in enumerate(table.iter_slices(50_000)):
        part.write_parquet(folder / f"part-{number}.parquet")


def measure(client, name, local, spread, values):
    """Returns a line of the table, and the cluster's result."""
    start = time.perf_counter()
    expected = local()
    middle, before = time.perf_counter(), sum(client.run(time.process_time).values())
    found = spread()
    end, after = time.perf_counter(), sum(client.run(time.process_time).values())
    gap = np.abs(values(found) - values(expected)).max()
    return [name, middle - start, end - middle, after - before, f"{gap:.0e}"], found


def lines(client, folder):
    some = io.load_dataset(folder / "part-0.parquet").X[:5000]
    for method in PAMB, Sieve:
        line, model = measure(
            client,
            f"train {method.__name__}",
            lambda method=method: method(random_state=0).fit_dataset(io.load_dataset(folder)),
            lambda method=method: distributed.train(method(random_state=0), folder, client),
            lambda model: model.confidence(some),
        )
        yield line
    yield measure(
        client,
        "predict, Sieve",
        lambda: pl.concat(io.predict_file(model, folder, scores=True)),
        lambda: pl.concat(distributed.predict(model, folder, client, scores=True)),
        lambda table: table.drop("id", "tags").to_numpy(),
    )[0]
    yield measure(
        client,
        "audit",
        lambda: audit(io.load_dataset(folder)).suspects(),
        lambda: pl.concat(distributed.audit(folder, client).suspects()),
        lambda table: table.sort("row", "tag")["p_wrong"].to_numpy(),
    )[0]


def load_code():
    """Import and load compiled code, which is no part of the time a row."""
    X, Y, _ = make_over_tagged(300, 100, 5)
    PAMB(solver="approximate", code_length=4).fit(X.astype(np.float32), Y)
    audit(X.astype(np.float32), Y, solver="approximate").suspects(5)
    return distributed.__name__


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Client(n_workers=2, threads_per_worker=1, **LOOPBACK) as client,
    ):
        write_folder(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 160_000)
        load_code()
        client.run(load_code)
        titles = ["Job", "Local (s)", "Cluster (s)", "Workers' CPU (s)", "Largest difference"]
        print_table(titles, lines(client, Path(scratch)))
