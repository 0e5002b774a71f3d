import os
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from labelsieve.cli import main


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("LABELSIEVE_DATA")
    if not folder:
        pytest.skip("set LABELSIEVE_DATA to a folder of the public benchmark sets")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, caplog):
    """Run a command in this process. `err` holds notes, warnings and errors."""

    def run(*arguments):
        capfd.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return Outcome(ended.value.code, out, "".join(f"{m}\n" for m in caplog.messages) + err)

    return run


@pytest.fixture(scope="session")
def topics():
    """Make short texts, in which the words `t3w0` to `t3w9` speak for the tag `t3`."""

    def make(n_rows=900, n_tags=6, false=0.0, missed=0.0, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.random((n_rows, n_tags)) < 0.5 / n_tags
        truth[np.arange(n_rows), rng.integers(n_tags, size=n_rows)] = True
        texts = [
            " ".join(
                [
                    f"t{tag}w{word}"
                    for tag in np.flatnonzero(row)
                    for word in rng.integers(10, size=2)
                ]
                + [f"t{tag}w{rng.integers(10)}" for tag in rng.integers(n_tags, size=2)]
                + [f"any{word}" for word in rng.integers(500, size=6)]
            )
            for row in truth
        ]
        names, ids = [f"t{tag}" for tag in range(n_tags)], [f"r{row}" for row in range(n_rows)]

        def tagged(false, missed):
            return rng.random(truth.shape) < np.where(truth, 1 - np.array(missed), false)

        def cells(tags):
            return ["|".join(names[tag] for tag in np.flatnonzero(row)) for row in tags]

        def checked(rows):
            verified = np.full(truth.shape, np.nan)
            verified[rows] = truth[rows]
            return verified

        def votes(sources):
            lines = (
                pl.DataFrame({"id": ids, "source": name, "tags": cells(tags)})
                for name, tags in sources.items()
            )
            return pl.concat(lines)

        Y = tagged(false, missed)
        table = pl.DataFrame({"id": ids, "text": texts, "tags": cells(Y)})
        made = {"tagged": tagged, "cells": cells, "checked": checked, "votes": votes}
        return SimpleNamespace(
            table=table, X=table[["text"]], Y=Y, truth=truth, names=names, **made
        )

    return make
