"""The review sheet: one line for each tag to check, with room for a verdict."""

from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from labelsieve import io
from labelsieve.atomic import atomic_path, check_output
from labelsieve.auditing.result import AuditResult
from labelsieve.errors import InputError
from labelsieve.io import Dataset
from labelsieve.io.names import match_columns
from labelsieve.validation import is_frame

# More columns than this are a measurement, which no one can judge a tag by.
_MOST_FEATURES_SHOWN = 12
_LONGEST_TEXT = 2000
_WIDTHS = {"id": 14, "tag": 22, "verdict": 11, "text": 80, "all_tags": 40, "row": 9}


def review_sheet(result: AuditResult, rows: np.ndarray) -> pl.DataFrame:
    """One line for each unchecked tag of `rows`, with an empty verdict.

    The audit's own opinion is left out, so that it cannot sway the verdicts.
    """
    data, names = result.data.take(rows), np.array(result.tag_names, dtype=object)
    line_rows, tags = np.nonzero(result.given[rows] & ~result.checked[rows])
    texts = describe_rows(data)
    all_tags = np.array([", ".join(names[given]) for given in result.given[rows]], dtype=object)
    columns = {
        "id": data.ids[line_rows].tolist(),
        "tag": names[tags].tolist(),
        "verdict": [None] * len(tags),
        **({} if texts is None else {"text": [texts[row][:_LONGEST_TEXT] for row in line_rows]}),
        "all_tags": all_tags[line_rows].tolist(),
    }
    table = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return table.with_columns(row=np.asarray(rows)[line_rows] + 1)


def describe_rows(data: Dataset) -> list[str] | None:
    """What to show a person of each row: its text, or else its few named features."""
    if (texts := data.texts) is not None:
        return texts
    names = list(data.layout.features)
    if not 0 < len(names) <= _MOST_FEATURES_SHOWN or data.layout.columns_of("vector"):
        return None
    rows = data.X.select(names).rows() if is_frame(data.X) else data.X
    return [
        "; ".join(
            f"{name}: {value:.7g}" if isinstance(value, float | np.floating) else f"{name}: {value}"
            for name, value in zip(names, row, strict=True)
            if value is not None
        )
        for row in (rows.toarray() if hasattr(rows, "toarray") else rows)
    ]


def check_sheet_path(path: str | PathLike[str]) -> None:
    """Refuse to write over anything but a sheet that no one has started on."""
    path = Path(path)
    check_output(path)
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx") and not path.is_char_device():
        raise InputError(f"cannot write {path}: a sheet's name ends in .csv, .xlsx or .html")
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        table = io.read_text_table(path)
    except InputError:
        table = pl.DataFrame()
    known = match_columns(_WIDTHS, table.columns)
    if "verdict" not in known:
        raise InputError(f"{path} exists and is not a review sheet; write to another file")
    typed_in = table.drop(column for name, column in known.items() if name != "verdict")
    if any((column.str.strip_chars() != "").any() for column in typed_in):
        raise InputError(
            f"{path} holds verdicts, which would be lost; write to another file, and pass "
            "this one as --verified"
        )


def write_sheet(sheet: pl.DataFrame, path: str | PathLike[str] | None) -> None:
    """Write a `review_sheet` as CSV, to stdout if there is no path, or as a workbook."""
    if path is None:
        io.write_table(sheet, None)
        return
    check_sheet_path(path)
    with atomic_path(path) as scratch:
        io.write_table(sheet, scratch)
        if scratch.suffix.lower() == ".xlsx":
            _make_fillable(scratch, sheet)


def _make_fillable(path: Path, sheet: pl.DataFrame) -> None:
    """Add the drop-down and its colours, and set each row's lines apart from the next row's."""
    import openpyxl
    from openpyxl.formatting.rule import CellIsRule
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.load_workbook(path)
    page = book.worksheets[0]
    for cell in page[1]:
        cell.font = Font(bold=True)
        page.column_dimensions[cell.column_letter].width = _WIDTHS.get(cell.value, 20)
    rule, faint = Border(top=Side("thin")), Font(color="767676")
    starts = sheet["row"].is_first_distinct()
    for line, starts_row in zip(page.iter_rows(min_row=2), starts, strict=False):
        for name, cell in zip(sheet.columns, line, strict=True):
            cell.alignment = Alignment(vertical="top", wrap_text=starts_row)
            if starts_row:
                cell.border = rule
            elif name not in ("tag", "verdict"):
                cell.font = faint
    verdicts = f"C2:C{len(sheet) + 2}"
    choices = DataValidation(type="list", formula1='"right,wrong"', allow_blank=True)
    choices.add(verdicts)
    page.add_data_validation(choices)
    for word, colour in (("right", "D5EBDD"), ("wrong", "F9DAD0")):
        fill = PatternFill(bgColor=colour, fill_type="solid")
        page.conditional_formatting.add(verdicts, CellIsRule("equal", [f'"{word}"'], fill=fill))
    page.freeze_panes = "D2"
    book.save(path)
