"""From the rows of a table to a `Dataset`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from labelsieve.errors import InputError, quoted
from labelsieve.io import roles
from labelsieve.io.columns import number_matrix, numeric_names, read_features
from labelsieve.io.dataset import KINDS, Dataset, Layout, Source
from labelsieve.io.header import check_cell_lengths, data_rows
from labelsieve.io.limits import rows_per_batch
from labelsieve.io.matrices import align_tags
from labelsieve.io.names import fold
from labelsieve.io.options import Options
from labelsieve.io.streams import format_of
from labelsieve.io.table import Table, as_text, join_tables
from labelsieve.io.tags import Tags, holds_flags, read_flags, read_names
from labelsieve.memory import require_memory
from labelsieve.threads import blocks


def read_tabular(path: Path, options: Options, whole: bool) -> Iterator[Dataset]:
    """Yield the file as one data set, or as one for each block that is read."""
    # Without a model's column names, the features can only be chosen from all of the rows.
    whole = whole or not (options.layout and options.layout.features)
    tables = iter([read_table(path, options)]) if whole else _batches(path, options)
    layout, n_rows, seen = None, 0, _SeenIds()
    for table in tables:
        named = options.named_columns(table.frame.columns)
        first = layout or roles.find_tag_columns(table, named, options)
        if layout is None:
            first.id = roles.find_id(table, named, first, options)
            first.group = next(iter(named["group"]), None)
        tags = _read_tags(table, first, options)
        if layout is None:
            layout = _complete_layout(table, named, first, tags, options)
        ids = _read_ids(table, layout.id, n_rows)
        if layout.id is not None:
            seen.add(ids, table, layout.id, whole)
        positions = [table.frame.get_column_index(name) for name in layout.tags]
        source = Source(path, table.rows, positions, table.encoding, table.separator, table.sheet)
        source.tag_cells = table.frame[layout.tags] if layout.tags else None
        X, groups = _read_features(table, layout, options), _read_groups(table, layout.group)
        yield Dataset(X, tags.given, tags.truth, tags.names, ids.to_numpy(), layout, groups, source)
        n_rows += len(ids)
    seen.check()


def read_table(path: Path, options: Options) -> Table:
    """All the rows of a table."""
    parts, size = [], 0
    for part in read_tables(path, options):
        parts.append(part)
        size += part.frame.estimated_size()
        require_memory(size, f"converting the first {part.rows[-1]:,} rows")
    return join_tables(parts)


def read_tables(path: Path, options: Options) -> Iterator[Table]:
    """The rows of a table, a block at a time."""
    match format_of(path):
        case "csv":
            from labelsieve.io.delimited import read_delimited

            parts = data_rows(read_delimited(path, options), options)
        case "excel":
            from labelsieve.io.excel import read_excel

            parts = data_rows(read_excel(path, options), options)
        case "json":
            from labelsieve.io.records import read_json

            parts = read_json(path, options)
        case "parquet":
            from labelsieve.io.records import read_parquet

            parts = read_parquet(path, options)
        case _:
            raise InputError("it is not a table; use CSV, Excel, Parquet or JSON Lines")
    is_empty = True
    for part in parts:
        if part.frame.height:
            check_cell_lengths(part)
            if not (part.encoding or "utf").lower().startswith("utf") and not options.encoding:
                options.note(f"the text is read as {part.encoding}; --encoding picks another")
            is_empty = False
            yield part
    if is_empty:
        raise InputError("it has no rows")


def _batches(path: Path, options: Options) -> Iterator[Table]:
    for table in read_tables(path, options):
        for rows in blocks(len(table.rows), rows_per_batch(len(options.tag_names or []))):
            yield replace(table, frame=table.frame[rows], rows=table.rows[rows])


def _read_tags(table: Table, layout: Layout, options: Options) -> Tags:
    if not layout.tags:
        return Tags(np.zeros((len(table.rows), 0), dtype=np.int32), None, [], None)
    given = table.frame[layout.tags]
    if options.tag_names is not None:
        are_flags = fold(layout.tags[0]) in map(fold, options.tag_names)
        are_flags = are_flags or (given.width > 1 and holds_flags(given))
    else:
        are_flags = not options.tag_separator and holds_flags(given, 0.5 if given.width > 1 else 1)
    if not are_flags:
        return read_names(table, layout.tags, layout.truth, options)
    tags = Tags(read_flags(table, layout.tags, options), None, layout.tags, None)
    if len(layout.truth) == 1 < len(layout.tags):
        named = read_names(table, layout.truth, [], options)
        exact = set(map(fold, named.names)) & set(map(fold, layout.tags))
        wanted = layout.tags if exact else roles.stems(layout.tags)
        tags.truth, unknown = align_tags(named.given, named.names, wanted)
        if unknown:
            raise InputError(f"{layout.truth[0]!r} holds tags with no column: {quoted(unknown)}")
    elif layout.truth:
        tags.truth = read_flags(table, roles.pair_columns(layout.tags, layout.truth), options)
    return tags


def _complete_layout(
    table: Table, named: dict[str, list[str]], layout: Layout, tags: Tags, options: Options
) -> Layout:
    layout.tag_separator, layout.decimal = tags.separator, options.decimal or table.decimal
    if not tags.given.any() and not options.predicting:
        raise InputError(f"no row has a tag in {quoted(layout.tags)}")
    found = [
        f"{role}: {quoted(columns, 4)}"
        for role, columns in (("id", [layout.id]), ("tags", layout.tags), ("truth", layout.truth))
        if any(columns) and not named[role]
    ]
    if tags.separator not in (None, "|") and not options.tag_separator:
        found.append(f"tags are split at {tags.separator!r}")
    trained = options.layout
    if trained is not None and trained.features:
        shape = {name: getattr(trained, name) for name in ("features", "units", "widths")}
        layout = replace(layout, decimal=layout.decimal or trained.decimal, **shape)
    else:
        roles.choose_features(table, named, layout, tags, options)
        for kind in KINDS:
            if inferred := [c for c in layout.columns_of(kind) if c not in named.get(kind, [])]:
                found.append(f"{kind} features: {quoted(inferred, 4)}")
        if options.tag_names is not None:
            found.append("training had no column names, so the features are taken in this order")
    if found:
        options.note("; ".join(found))
    return layout


def _read_features(table: Table, layout: Layout, options: Options) -> np.ndarray | pl.DataFrame:
    learn = not (options.layout and options.layout.features)
    frame = read_features(table, layout, options.decimal, learn)
    if layout.units:
        options.note(f"numbers are read without their units in {quoted(layout.units)}")
    numeric = numeric_names(layout.features)
    if not numeric:
        return frame
    X, has_gaps = number_matrix(frame[numeric], table.place)
    if has_gaps:
        options.note("some numbers are missing; each is given its column's mean in training")
        return frame.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
    return X if len(numeric) == frame.width else frame


def _read_ids(table: Table, name: str | None, n_before: int) -> pl.Series:
    if name is None:
        return as_text(pl.int_range(n_before + 1, n_before + len(table.rows) + 1, eager=True))
    ids = as_text(table.frame[name]).str.strip_chars().fill_null("")
    if (ids == "").any():
        table.refuse(name, ids == "", f"is no id; fill it, or {_without_ids(name)}")
    return ids


def _without_ids(column: str) -> str:
    return f"give --ignore {column!r} to number the rows"


def _read_groups(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    groups = as_text(table.frame[name]).str.strip_chars().fill_null("")
    if (groups == "").any():
        table.refuse(name, groups == "", "is no group; give each row one")
    return groups.to_numpy()


class _SeenIds:
    """Finds an id that is used twice. Across blocks it keeps only a hash and a row number of each."""

    def __init__(self) -> None:
        self.hashes: list[np.ndarray] = []
        self.rows: list[np.ndarray] = []
        self.row_word = self.column = ""

    def add(self, ids: pl.Series, table: Table, column: str, is_all: bool) -> None:
        self.row_word, self.column = table.row_word, column
        if ids.n_unique() < len(ids):
            repeated = ids[int((~ids.is_first_distinct()).arg_max() or 0)]
            self._refuse(f"the id {repeated!r}", table.rows[(ids == repeated).to_numpy()])
        if not is_all:
            self.hashes.append(ids.hash().to_numpy())
            self.rows.append(table.rows)

    def check(self) -> None:
        if len(self.hashes) > 1:
            hashes = np.concatenate(self.hashes)
            ordered = np.sort(hashes)
            if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
                self._refuse("one id", np.concatenate(self.rows)[hashes == repeated[0]])

    def _refuse(self, what: str, rows: np.ndarray) -> None:
        raise InputError(
            f"column {self.column!r} has {what} on both {self.row_word} {rows[0]} and "
            f"{self.row_word} {rows[1]}; change one, or {_without_ids(self.column)}"
        )
