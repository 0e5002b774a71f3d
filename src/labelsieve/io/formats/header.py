"""Finding a table among the titles, notes and totals that people put around it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from labelsieve.errors import InputError
from labelsieve.io import names
from labelsieve.io.formats.streams import mark_last
from labelsieve.io.limits import MAX_COLUMNS, check_limit
from labelsieve.io.options import ROLES, Options
from labelsieve.io.schema.numbers import MISSING, SHEET_ERRORS
from labelsieve.io.table import Table, cell_text

HEAD_ROWS = 100

_HEAD_COLUMNS = 8
_USUAL_NAMES = {"id", "tags", "labels", "text", "truth"}
_NUMERIC = re.compile(r"[-+(]?[$€£]?[\d.,' \xa0]*\d[\d.,]*(e[-+]?\d+)?[%)]?", re.I)
_UNIT = re.compile(r"\D{1,12}[23]?[)\]]?")
_NOT_UNITS = {*MISSING, *SHEET_ERRORS, "inf", "-inf", "infinity", "true", "false", "yes", "no"}
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|totale|average|mean|合计|合計|итого):?"
)


@dataclass
class Header:
    """The row of column names, and how many of the names that were looked for it has.

    If it `is_missing`, that row is the first of the data.
    """

    index: int
    cells: Sequence[str]
    hits: int
    is_missing: bool = False


def find_header(rows: Sequence[Sequence[str]], options: Options) -> Header | None:
    """The first full row, unless a row of expected names stands below it as under a title."""
    stripped = [list(map(str.strip, row)) for row in rows]
    filled = [len(row) - row.count("") for row in stripped]
    if not any(filled):
        return None
    expected = _expected_names(options)
    hits = [len(expected.intersection(map(str.casefold, row))) for row in stripped]
    typical = np.median([count for count in filled if count])
    first = next(at for at, count in enumerate(filled) if count > typical / 2)
    best = max(range(len(rows)), key=lambda at: (hits[at], -at))
    # A cell far down in the data may read "text" or "tags" by chance.
    set_apart = best <= first + 1 or not filled[best - 1] or filled[best] > max(filled[:best])
    index = best if hits[best] > hits[first] and (hits[best] > 1 or set_apart) else first
    if not options.has_header:
        index = max(range(len(rows)), key=lambda at: (filled[at] > 0, len(rows[at]) > 1, -at))
        return Header(index, rows[index], 0, is_missing=True)
    start = next((at for at, count in enumerate(filled) if count > 1), index)
    if not hits[index] and _is_data(rows[start], rows[start + 1 :]):
        # The rows above may be titles, or else texts without tags.
        text = int(np.argmax(list(map(len, rows[start]))))
        while start and len(rows[start - 1]) > max(text, 1) and rows[start - 1][text]:
            start -= 1
        widths = (row for row in rows[start:] if len(row) > 1)
        return Header(start, min(widths, key=len, default=rows[start]), 0, is_missing=True)
    return Header(index, rows[index], hits[index])


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the words of a cell come again further down its column, as no column's name does."""
    start = [cell.strip(" \ufeff").casefold() for cell in row[:_HEAD_COLUMNS]]
    below = [
        own
        for own in below
        if [c.strip(" \ufeff").casefold() for c in own[:_HEAD_COLUMNS]] != start
    ]
    for at, cell in enumerate(row[:_HEAD_COLUMNS]):
        words = set(_pieces(cell))
        if words & _NOT_UNITS or any(len(word) < 2 or _NUMERIC.fullmatch(word) for word in words):
            continue
        lower = [word for own in below if len(own) > at for word in _pieces(own[at])]
        if sum(word in words for word in lower) > len(words):
            return True
    return False


def _pieces(cell: str) -> list[str]:
    if _NUMERIC.fullmatch(cell):
        return []
    return [piece for own in re.split(r"[|;,]", cell) if (piece := own.strip(" []'\"").casefold())]


def column_names(
    header: Header, below: Sequence[Sequence[object]], place: str, options: Options
) -> list[str]:
    """A name for each column. `place` says where the header is."""
    check_limit(len(header.cells), MAX_COLUMNS, "columns")
    if header.is_missing:
        if options.has_header:
            options.note("it has no header, so its columns are named column_1, column_2, ...")
        return [f"column_{at + 1}" for at in range(len(header.cells))]
    cells = [names.tidy(cell) for cell in header.cells]
    numbers = [cell for cell in cells if _NUMERIC.fullmatch(cell)]
    if not header.hits and len(numbers) > len(cells) / 2 and not all(map(str.isdigit, numbers)):
        raise InputError(f"{place} holds numbers; the table needs a first row of column names")
    if header.index:
        options.note(f"the column names are on {place}; what is above them is skipped")
    columns, uses = [], Counter[str]()
    for at, cell in enumerate(cells):
        # A list may be spread over several columns of one name, the later ones often empty.
        is_filled = (len(row) > at and row[at] not in ("", None) for row in below if any(row))
        if cell and uses[cell] and not _is_tags(cell, options) and all(is_filled):
            raise InputError(f"{place} has two columns named {cell!r}; rename one")
        columns.append(
            f"Unnamed: {at}" if not cell else f"{cell}.{uses[cell]}" if uses[cell] else cell
        )
        uses[cell] += 1
    if len(set(columns)) < len(columns):
        raise InputError(f"{place} has two columns named {Counter(columns).most_common(1)[0][0]!r}")
    return columns


def _is_tags(name: str, options: Options) -> bool:
    return names.is_named(name, *names.TAG_NAMES) or name in names.listed(options.tags)


def keeps_text(columns: Sequence[str], options: Options) -> set[str]:
    """The columns whose digits are names, so that 007 must not become 7."""
    if options.all_text:
        return set(columns)
    named = options.named_columns(columns)
    kept = {*named["id"], *named["group"], *named["text"], *named["category"], *named["source"]}
    kept.update(named[role][0] for role in ("tags", "truth") if len(named[role]) == 1)
    if options.layout is not None and options.layout.features:
        numbers = names.match_columns(options.layout.columns_of("number"), columns)
        return kept | set(columns) - set(numbers.values())
    keys = names.ID_NAME, names.KEY_NAME, names.COUNTER_NAME, names.ITEM_NAME, names.SOURCE_NAME
    return kept | set(names.named(columns, *keys, *names.TAG_NAMES[:-1], *names.TRUTH_NAMES))


def cells_needed(columns: list[str], rows: list[list[str]]) -> int:
    """Lines may stop before columns that none of them fills, and within a numbered list."""
    n_needed, (usual, count) = len(columns), [*Counter(map(len, rows)).most_common(1), (0, 0)][0]
    if (
        count > max(2, 0.9 * len(rows))
        and usual > n_needed / 2
        and not any(any(own[usual:]) for own in rows)
    ):
        n_needed = min(n_needed, usual)
    stems = [re.sub(r"[\W_]*\d+$", "", name) for name in columns]
    is_tags = names.is_named(stems[n_needed - 1], *names.TAG_NAMES)
    while is_tags and n_needed > 1 and stems[n_needed - 1] == stems[n_needed - 2]:
        n_needed -= 1
    return n_needed


def lines_run_on(rows: list[list[str]], width: int) -> bool:
    """Whether the cells past the header's end are more tags, and not the rest of a broken text."""
    long = [cells for cells in rows if any(cells[width:])]
    counts = Counter(cell for cells in rows for cell in cells[width - 1 :] if cell)
    ends = [cell for cells in long for cell in cells[width - 1 :] if cell]
    lasts = {cells[width - 1] for cells in rows if len(cells) == width} | {
        [*filter(None, cells)][-1] for cells in long
    }
    is_worded = not all(re.fullmatch(r"[-+\d.]*", cells[width - 1]) for cells in long)
    starts_as_tag = sum(cells[width - 1] in lasts for cells in long) > len(long) / 3
    return (
        len(long) > 2
        and is_worded
        and starts_as_tag
        and sum(counts[c] > 1 for c in ends) > len(ends) / 2
    )


def data_rows(parts: Iterable[Table], options: Options) -> Iterator[Table]:
    """The pieces of a typed table without empty rows, repeated headers, units and totals."""
    tidied = (_without_headers(_without_empty_rows(part), options) for part in parts)
    for number, (part, is_last) in enumerate(mark_last(part for part in tidied if len(part.rows))):
        if number == 0 and len(part.rows) > 2 and _is_units(*part.frame.head(2).rows()):
            options.note(f"{part.row_word} {part.rows[0]} holds units, and is skipped")
            part = part.filter(part.rows != part.rows[0])
        if is_last and _is_total(part.frame.row(-1)):
            options.note(f"{part.row_word} {part.rows[-1]} holds totals, and is skipped")
            part = part.filter(part.rows != part.rows[-1])
        yield part


def _expected_names(options: Options) -> set[str]:
    expected = {*_USUAL_NAMES, *options.expected}
    for choice in (getattr(options, role) for role in ROLES):
        expected.update(part for name in names.listed(choice) for part in name.split(","))
    if options.layout is not None:
        expected.update(options.layout.features, options.layout.tags)
    return {name.strip().casefold() for name in expected}


def _without_empty_rows(table: Table) -> Table:
    filled = np.zeros(len(table.rows), dtype=bool)
    for column in table.frame:
        cells = column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
        filled |= cells.is_not_null().to_numpy()
        if filled.all():
            break
    return table.filter(filled)


def _without_headers(table: Table, options: Options) -> Table:
    """Files that were joined end to end repeat their header."""
    named = [name for name in table.frame.columns if not name.startswith("Unnamed: ")]
    repeats = np.full(len(table.rows), len(named) > 1)
    for name in named:
        if table.frame[name].dtype != pl.String or not repeats.any():
            return table
        if not table.frame[name].str.contains(name, literal=True).any():
            return table
        repeats &= (
            (table.frame[name].str.strip_chars(" \ufeff") == name).fill_null(False).to_numpy()
        )
    if repeats.any():
        options.note("rows that repeat the column names are skipped")
    return table.filter(~repeats)


def _is_units(row: Sequence[object], below: Sequence[object]) -> bool:
    """Whether a row has nothing but dashes, and short words such as "kg" above numbers."""
    if any(isinstance(cell, float) for cell in row):
        return False
    pairs = [(own, under) for own, under in zip(_texts(row), _texts(below), strict=True) if own]
    return any(_NUMERIC.fullmatch(under) for _, under in pairs) and all(
        own == "-"
        or (_NUMERIC.fullmatch(under) and _UNIT.fullmatch(own) and own.lower() not in _NOT_UNITS)
        for own, under in pairs
    )


def _is_total(row: Sequence[object]) -> bool:
    """Whether a row is the word "Total" and then numbers."""
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip().casefold()) for cell in row):
        return False
    first, *rest = [cell for cell in _texts(row) if cell]
    are_sums = all(_NUMERIC.fullmatch(cell) or cell.lower() in SHEET_ERRORS for cell in rest)
    return bool(rest and are_sums and _TOTAL.fullmatch(first.casefold()))


def _texts(row: Sequence[object]) -> list[str]:
    return [(cell_text(cell) or "").strip() for cell in row]
