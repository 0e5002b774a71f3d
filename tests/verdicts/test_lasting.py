"""A verdict reaches the row that it was given on, or none, whatever happens to the data."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from labelsieve import audit, load_dataset
from labelsieve.auditing import read_verdicts
from labelsieve.data import Partitions
from labelsieve.data.partitions import ThisProcess
from labelsieve.errors import DataWarning, InputError
from labelsieve.io import join_tags
from labelsieve.verdicts import with_verdicts

STORED = Path(__file__).parent.parent / "stored"
ORDERS = {
    "one deleted": np.delete(np.arange(200), 4),
    "shuffled": np.random.default_rng(0).permutation(200),
    "a third left": np.arange(200)[-70:],
}
pytestmark = pytest.mark.filterwarnings("ignore:.*set aside")


@pytest.fixture(scope="module", params=["ids", "no ids", "counter", "numbers"])
def case(request, pets):
    """A function from rows to their table, the sheet of all the rows, and its verdicts."""
    table = pets.table if request.param == "ids" else pets.table.drop("id")
    if request.param == "numbers":
        numbers = np.random.default_rng(0).normal(size=(200, 15)).round(3)
        table = pl.DataFrame(numbers).with_columns(table["tags"])

    def table_of(rows):
        return table[rows].with_row_index("id") if request.param == "counter" else table[rows]

    sheet = pets.filled(table_of(np.arange(200)))
    expected = np.full(pets.truth.shape, np.nan)
    expected[0:180:3] = pets.truth[0:180:3]
    return table_of, sheet, expected


@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_rows_may_go_and_move(case, rows):
    table_of, sheet, expected = case
    data = load_dataset(table_of(rows))
    np.testing.assert_array_equal(read_verdicts(sheet, data), expected[rows])
    spans = [range(50), range(50, len(rows))]
    parts = Partitions(ThisProcess(), spans, [data.take(list(span)) for span in spans])
    spread = with_verdicts(parts, sheet).take()
    np.testing.assert_array_equal(spread.evidence.verified(), expected[rows])


def test_a_changed_row_is_set_aside_and_reported(case):
    table_of, sheet, expected = case
    table, expected = table_of(np.arange(200)), expected.copy()
    column = table[:, -2]
    table = table.with_columns(column.clone().scatter(6, "other" if column.name == "text" else 9))
    expected[6] = np.nan
    with pytest.warns(DataWarning, match="set aside.* 1 row.*changed"):
        np.testing.assert_array_equal(read_verdicts(sheet, load_dataset(table)), expected)


def test_a_file_for_other_data_is_refused(case):
    table_of, sheet, _ = case
    table = table_of(np.arange(200))
    column = table[:, -2]
    with pytest.raises(InputError, match="other data"):
        read_verdicts(sheet, load_dataset(table.with_columns(column + column)))


def test_cleaning_changes_nothing_that_the_verdicts_say(case, pets, checks):
    table_of, sheet, _ = case
    table = table_of(np.arange(200))
    before = checks(table, sheet)
    after = checks(table.with_columns(join_tags(before.evidence.corrected(), pets.tags)), sheet)
    assert (after.cells, after.whole) == (before.cells, before.whole)
    np.testing.assert_array_equal(after.evidence.as_checked().toarray(), pets.given)


def test_old_verdicts_on_since_deleted_tags_still_count(pets):
    rows, tags = np.nonzero(pets.given[:100])
    lines = {"id": [f"p{row}" for row in rows], "tag": np.array(pets.tags)[tags]}
    old = pl.DataFrame(lines | {"verdict": pets.truth[rows, tags]})
    first = audit(pets.table, verified=old)
    half_clean = join_tags(first.data.evidence.corrected(), pets.tags)
    value, low, high = audit(pets.table.with_columns(half_clean), verified=old).n_wrong
    assert 0 < low <= (pets.given & ~pets.truth)[100:].sum() <= high
    assert value == pytest.approx(first.n_wrong.value - (~old["verdict"]).sum(), abs=1)


def test_a_tag_may_vanish(pets, checks):
    sheet = pets.filled(pets.table)
    sheet = sheet.with_columns(
        verdict=pl.when(tag="fish").then(pl.lit("wrong")).otherwise("verdict")
    )
    kept = pets.given * (np.array(pets.tags) != "fish")
    found = checks(pets.table.with_columns(join_tags(kept, pets.tags)), sheet)
    before = checks(pets.table, sheet).cells
    assert found.cells == {cell: word for cell, word in before.items() if cell[1] != "fish"}


def test_a_column_may_be_added_and_text_be_saved_again(pets, checks):
    sheet = pets.filled(pets.table)
    table = pets.table.with_columns(
        title=pl.col("text").str.reverse(), text=pl.col("text").str.replace(" ", "\r\n") + " "
    )
    assert checks(table, sheet).cells == checks(pets.table, sheet).cells


@pytest.mark.parametrize("seed", range(8))
def test_copies_never_take_each_others_verdicts(pets, seed):
    rng = np.random.default_rng(seed)
    table = pets.table.drop("id").with_columns(pets.table["text"][rng.integers(150, size=200)])
    sheet = pets.filled(table)
    expected = read_verdicts(sheet, load_dataset(table))
    assert (~np.isnan(expected)).any(axis=1).sum() == 60
    rows = rng.permutation(200) if seed % 2 else np.delete(np.arange(200), 1 + 3 * seed)
    found = read_verdicts(sheet, load_dataset(table[rows]))
    reached = ~np.isnan(found).all(axis=1)
    np.testing.assert_array_equal(found[reached], expected[rows][reached])
    is_checked, is_single = ~np.isnan(expected[rows, 0]), table["text"].is_unique().to_numpy()[rows]
    assert reached[is_checked & is_single].all()
    assert reached[~is_single].any()


def test_the_audits_own_table_with_a_verdict_column(case, pets):
    table_of, _, _ = case
    result, rows = audit(table_of(np.arange(200))), ORDERS["shuffled"]
    expected = np.full(pets.truth.shape, np.nan)
    tables = [result.suspects(40, evidence=5), result.missing(20, evidence=5)]
    for table, word in zip(tables, ("wrong", "right"), strict=True):
        places = [list(result.ids).index(id) for id in table["id"]]
        expected[places, [pets.tags.index(tag) for tag in table["tag"]]] = word == "right"
        table.insert_column(2, pl.Series("verdict", [word] * len(table)))
    np.testing.assert_array_equal(
        read_verdicts(tables, load_dataset(table_of(rows))), expected[rows]
    )


@pytest.mark.parametrize("gone", [0, 9, 20, 33])
@pytest.mark.parametrize(
    "name",
    ["unnamed.csv.sheet.csv", "unnamed.csv.sheet.xlsx", "unnamed.csv.audit.csv",
     "unnamed.csv.download.csv", "counts.svm.sheet.csv"],
)  # fmt: skip
def test_the_first_releases_files_after_a_row_is_deleted(name, gone, tmp_path):
    source, path = STORED / ".".join(name.split(".")[:2]), STORED / "verdicts-1" / name
    expected = np.delete(read_verdicts(path, load_dataset(source)), gone, axis=0)
    lines = source.read_bytes().splitlines(keepends=True)
    del lines[gone + (source.suffix == ".csv")]
    (tmp_path / source.name).write_bytes(b"".join(lines))
    holds_text = name.startswith("unnamed.csv.sheet")
    try:
        found = read_verdicts(path, load_dataset(tmp_path / source.name))
    except InputError as error:
        assert not holds_text and "moved" in str(error)  # noqa: PT017, PT018
        return
    reached = ~np.isnan(found) | holds_text
    np.testing.assert_array_equal(found[reached], expected[reached])


def test_a_few_tags_typed_in_by_row_number_are_added_as_before(pets, checks):
    rows = np.flatnonzero(~pets.given[:, 1] & pets.given.any(axis=1))[:4]
    lines = pl.DataFrame({"id": rows + 1, "tag": "cat", "verdict": "right"})
    found = checks(pets.table.drop("id"), lines)
    assert found.cells == {(str(row + 1), "cat"): "MISSING" for row in rows}


@pytest.mark.parametrize("deleted", [None, 0, 50])
def test_bare_verdicts_on_every_tag_stop_where_the_rows_moved(pets, deleted):
    words = np.where(pets.truth[:120], "right", "wrong").ravel()
    lines = pl.DataFrame(
        {"id": np.arange(1, 121).repeat(4), "tag": pets.tags * 120, "verdict": words}
    )
    gone = [] if deleted is None else [deleted, deleted + 1]
    data = load_dataset(pets.table.drop("id")[np.delete(np.arange(200), gone)])
    if deleted == 0:
        with pytest.raises(InputError, match="other data"):
            read_verdicts(lines, data)
        return
    rows = np.flatnonzero(~np.isnan(read_verdicts(lines, data)).all(axis=1))
    assert len(rows) == 120 if deleted is None else 20 <= rows.max() < deleted


def test_a_long_id_that_is_gone_is_not_taken_for_its_neighbour(pets, checks):
    ids = [str(1346000002690000124 + 10**6 * row) for row in range(200)]
    lines = {"id": ["1346000002690000123", ids[1]], "tag": "cat", "verdict": "right"}
    found = checks(pets.table.with_columns(id=pl.Series(ids)), pl.DataFrame(lines))
    assert set(found.cells) == {(ids[1], "cat")}
