"""A folder of Parquet files on one machine."""

import numpy as np
import polars as pl
import pytest

from labelsieve import load_dataset
from labelsieve.errors import InputError


def test_a_folder_is_its_files_in_counting_order(table, write_folder, tmp_path):
    folder = write_folder(*table.iter_slices(200))
    (folder / "_SUCCESS").touch()
    (folder / ".part-3.parquet").write_text("unfinished")
    table.write_parquet(tmp_path / "whole.parquet")
    found, expected = load_dataset(folder), load_dataset(tmp_path / "whole.parquet")
    for name in "X", "Y", "truth", "ids":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_subfolders_that_name_a_value_give_a_column(table, tmp_path):
    for name, rows in ("site=a%20b", table[:30]), ("site=c", table[30:60]):
        (tmp_path / name).mkdir()
        rows.write_parquet(tmp_path / name / "0.parquet")
    assert load_dataset(tmp_path).X["site"].to_list() == ["a b"] * 30 + ["c"] * 30


def test_bad_folders_are_refused_by_name(table, write_folder):
    damaged = write_folder(table)
    (damaged / "part-9.parquet").write_text("not Parquet at all")
    for folder, message in [
        (write_folder(), "no .parquet file"),
        (write_folder(table[:0]), "no rows"),
        (write_folder(table[:9], table[9:].drop("x3")), "only one has 'x3'"),
        (damaged, "part-9.parquet: it is damaged"),
        (write_folder(table[:9], table[9:].with_columns(id=pl.lit(""))), "part-9.parquet, row 1,"),
    ]:
        with pytest.raises(InputError, match=message):
            load_dataset(folder)


def test_no_output_may_replace_or_join_the_input(table, write_folder, cli):
    folder = write_folder(table[:50])
    for option, name in [("-o", "part-8.parquet"), ("-o", "new.parquet"), ("--cleaned", "copy")]:
        assert cli("audit", folder, option, folder / name).status == 2
    assert [file.name for file in folder.iterdir()] == ["part-8.parquet"]
    assert "rows" in cli("info", folder).out
