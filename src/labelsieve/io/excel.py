"""Workbooks, through calamine."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from labelsieve.errors import InputError, quoted
from labelsieve.io.header import HEAD_ROWS, Header, column_names, find_header
from labelsieve.io.names import match_columns
from labelsieve.io.numbers import decimal_mark
from labelsieve.io.options import Options
from labelsieve.io.streams import first_line
from labelsieve.io.table import Table, cell_text, column_of
from labelsieve.memory import require_memory

# Bytes of memory for each byte of a sheet's XML, once its cells are Python objects.
_BYTES_PER_XML_BYTE = 4


def read_excel(path: Path, options: Options) -> Iterator[Table]:
    """Yield the sheet that holds the table."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(
                part.file_size for part in archive.infolist() if "media/" not in part.filename
            )
        require_memory(_BYTES_PER_XML_BYTE * size, "the unpacked workbook", "save it as CSV")
    try:
        with path.open("rb") as file:
            name, sheet, header = _choose_sheet(CalamineWorkbook.from_filelike(file), options)
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"it is damaged, locked or not a workbook ({first_line(error)})"
        ) from error
    # Cells that are merged down a column hold their value for each of their rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in cells[top + 1 : bottom + 1] if top > header.index else []:
            row[left : left + 1] = cells[top][left : left + 1]
    columns = column_names(header, f"row {header.index + 1}", options)
    body = cells[header.index + 1 :]
    frame = pl.DataFrame(
        column_of(column, [None if row[at] == "" else row[at] for row in body])
        for at, column in enumerate(columns)
    )
    typed = (cell for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    rows = np.arange(len(body)) + header.index + 2
    yield Table(frame, rows, "row", decimal_mark(islice(typed, 2000)), sheet=name)


def _choose_sheet(book: CalamineWorkbook, options: Options) -> tuple[str, Any, Header]:
    """The sheet that was asked for, or the visible one with most of the expected columns."""
    sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    names = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        names = list(match_columns([options.sheet], [about.name for about in sheets]).values())
        if not names:
            raise InputError(f"it has no sheet {options.sheet!r}; found {quoted(book.sheet_names)}")
    found = []
    for name in names:
        sheet = book.get_sheet_by_name(name)
        head = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
        header = find_header([[cell_text(cell) or "" for cell in row] for row in head], options)
        if header is not None:
            found.append((name, sheet, header))
    if not found:
        raise InputError("the workbook is empty")
    best = max(found, key=lambda trial: (trial[2].hits, trial[1].width > 1 and trial[1].height > 1))
    if others := [name for name, *_ in found if name != best[0]]:
        options.note(f"reading the sheet {best[0]!r}, not {quoted(others)}; --sheet picks another")
    return best
