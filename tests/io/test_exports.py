"""Each layout gives the items that were written, and a cleaned copy gives its new tags."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from labelsieve import load_dataset
from labelsieve.io import write_cleaned

exports = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("exports.py")))


@pytest.mark.parametrize("seed", range(int(os.environ.get("LABELSIEVE_SEEDS", "1"))))
@pytest.mark.parametrize("name", exports.EXPORTS)
def test_a_layout_is_read_and_cleaned(load, named, tmp_path, caplog, name, seed):
    export = exports.EXPORTS[name]
    items = exports.make_items([seed, *name.encode()])
    data = load(export.write(items), f"a.{export.suffix}", **export.options)
    as_read = dict(zip(exports.TAGS, export.names, strict=True))
    assert named(data) == [sorted(as_read[tag] for tag in item.tags) for item in items]
    assert list(data.layout.features.values()) == ["text"]
    assert (data.texts, len(data.sources)) == ([item.text for item in items], export.n_sources)
    assert load_dataset(data.path, like=data, **export.options).Y.tolist() == data.Y.tolist()

    Y = data.Y ^ (np.random.default_rng(seed).random(data.Y.shape) < 0.15)
    Y[0], copy = 0, tmp_path / f"b.{export.suffix.replace('xml', 'csv')}"
    caplog.clear()
    write_cleaned(data, Y, copy)
    assert ("plain table" not in caplog.text) == export.is_kept
    again = load_dataset(copy, **export.options if export.is_kept else {})
    assert (named(again), again.texts) == (named(data, Y), data.texts)
    assert again.ids.tolist() == data.ids.tolist()
