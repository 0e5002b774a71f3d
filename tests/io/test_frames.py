"""`load_dataset` on frames, and Parquet as other programs write it."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from labelsieve import load_dataset
from labelsieve.errors import InputError
from labelsieve.io import write_cleaned, write_table

N = 30
COLUMNS = {
    "text": [f"it was a long day {row}" for row in range(N)],
    "price": [f"${row * 1.5}" for row in range(N)],
    "size": [row % 7 for row in range(N)],
    "user_id": [row % 4 for row in range(N)],
    "tags": ["cat|dog", "cat", None] * 10,
    "truth": ["cat", "cat", "dog"] * 10,
}
FEATURES = {"text": {"dtype": "string"}, "labels": {"feature": {"names": ["dog", "cat", "eel"]}}}
CLASSES = pl.DataFrame({"text": ["it purrs", "it barks"], "labels": [[1, 2], [0]]})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_frame_is_read_as_its_file_is(load, make):
    file, frame = load(pl.DataFrame(COLUMNS).write_csv()), load_dataset(make(COLUMNS))
    assert frame.X.equals(file.X)
    assert (frame.layout.features, frame.tag_names) == (file.layout.features, file.tag_names)
    assert (frame.Y.tolist(), frame.truth.tolist()) == (file.Y.tolist(), file.truth.tolist())


@pytest.mark.parametrize(
    ("change", "first"),
    [
        (lambda frame: frame, ["0", "1"]),
        (lambda frame: frame.iloc[::-1], ["29", "28"]),
        (lambda frame: frame.set_axis([f"r{row}" for row in range(N)]), ["r0", "r1"]),
        (lambda frame: frame.assign(id=range(50, 80)).iloc[3:], ["53", "54"]),
        (lambda frame: frame.assign(post_id=range(50, 80)), ["50", "51"]),
        (lambda frame: frame.assign(sku=range(50, 80)).set_index("sku"), ["50", "51"]),
        (lambda frame: frame.set_axis([0] * N), ["1", "2"]),
    ],
)
def test_the_index_gives_the_ids(change, first):
    assert load_dataset(change(pd.DataFrame(COLUMNS))).ids[:2].tolist() == first


def test_a_long_frame_is_grouped_by_its_index(named):
    lines = {"task": list("aab"), "worker": list("pqp"), "x": [1.5, 1.5, 2], "tags": list("uvu")}
    data = load_dataset(pd.DataFrame(lines).set_index(["task", "worker"]))
    assert (list(data.ids), data.sources, named(data)) == (
        ["a", "b"],
        ["p", "q"],
        [["u", "v"], ["u"]],
    )


@pytest.mark.parametrize(
    "cells",
    [
        [np.array(["cat", "dog"]), np.array([], dtype=object)],
        [{"cat", "dog"}, np.nan],
        [[{"name": "cat"}, {"name": "dog"}], None],
        [{"cat": np.float32(1), "dog": 0.75}, {}],
    ],
)
def test_python_objects_in_cells(named, cells):
    assert named(load_dataset(pd.DataFrame({"x": [1.5, 2], "tags": cells}))) == [["cat", "dog"], []]


def test_what_is_no_table():
    for source in (np.eye(2), None, pl.DataFrame({"x": [], "tags": []})):
        with pytest.raises(InputError, match=r"must be a path|no rows"):
            load_dataset(source)


def test_a_hugging_face_data_set(named):
    datasets = pytest.importorskip("datasets")
    labels = datasets.Sequence(datasets.ClassLabel(names=["dog", "cat", "eel"]))
    data = datasets.Dataset.from_dict(CLASSES.to_dict(as_series=False)).cast_column(
        "labels", labels
    )
    assert named(load_dataset(data.select([1, 0]))) == [["dog"], ["cat", "eel"]]
    with pytest.raises(InputError, match="splits 'train'"):
        load_dataset(datasets.DatasetDict(train=data))


def test_class_names_in_parquet_are_read_and_written_back(named, tmp_path):
    about = {"huggingface": json.dumps({"info": {"features": FEATURES}})}
    CLASSES.write_parquet(tmp_path / "a.parquet", metadata=about)
    data = load_dataset(tmp_path / "a.parquet")
    assert named(data) == [["cat", "eel"], ["dog"]]
    write_cleaned(data, [[1, 0, 0], [0, 1, 1]], tmp_path / "b.parquet")
    assert pl.read_parquet(tmp_path / "b.parquet")["labels"].to_list() == [[1], [0, 2]]


@pytest.mark.parametrize(
    "cells",
    [
        [b"cat|dog", b"cat"],
        [[b"cat", b"dog"], [b"cat"]],
        [[{"name": "cat"}, {"name": "dog"}], [{"name": "cat"}]],
    ],
)
def test_bytes_and_structs_in_parquet(named, tmp_path, cells):
    pl.DataFrame({"x": [1.5, 2], "tags": cells}).write_parquet(tmp_path / "a.parquet")
    data = load_dataset(tmp_path / "a.parquet")
    assert named(data) == [["cat", "dog"], ["cat"]]
    write_cleaned(data, data.tags[::-1], tmp_path / "b.parquet")
    assert pl.read_parquet(tmp_path / "b.parquet")["tags"].to_list() == cells[::-1]


def test_sparks_vectors():
    vectors = [
        {"type": 0, "size": 3, "indices": [2], "values": [0.5]},
        {"type": 0, "size": 3, "indices": [], "values": []},
        {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]},
    ]
    data = load_dataset(pl.DataFrame({"features": vectors, "tags": list("aba")}))
    assert data.X.tolist() == [[0, 0, 0.5], [0, 0, 0], [1, 2, 3]]


def test_linked_folders_are_read_once(tmp_path):
    for folder in ("data/y=1", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        CLASSES.write_parquet(tmp_path / folder / "0.parquet")
    (tmp_path / "data/y=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "data")
    assert load_dataset(tmp_path / "data").X["y"].to_list() == [1, 1, 2, 2]


def test_a_delta_table_with_removed_files_is_refused(tmp_path):
    CLASSES.write_parquet(tmp_path / "0.parquet")
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log/0.json").write_text('{"add":{"path":"0.parquet"}}')
    assert len(load_dataset(tmp_path)) == 2
    (tmp_path / "_delta_log/1.json").write_text('{"remove":{"path":"0.parquet"}}')
    with pytest.raises(InputError, match="export it to Parquet first"):
        load_dataset(tmp_path)


def test_long_ids_in_a_sheet_keep_their_digits(tmp_path):
    ids = [1.400012345678e16, 7.0]
    write_table(pl.DataFrame({"id": ids, "x": [1.5, 2], "tags": ["a", "b"]}), tmp_path / "a.xlsx")
    assert load_dataset(tmp_path / "a.xlsx").ids.tolist() == ["14000123456780000", "7"]


def test_a_column_named_like_a_pattern_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("^note$,tags\nit purrs,cat\nit barks,dog\n")
    with pytest.raises(InputError, match=r"rename '\^note\$'"):
        load_dataset(tmp_path / "a.csv")
