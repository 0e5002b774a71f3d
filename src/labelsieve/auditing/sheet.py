"""The review sheet: one line for each tag to check, with room for a verdict."""

import time
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from labelsieve import io
from labelsieve.auditing.result import AuditResult
from labelsieve.data.tags import values_at
from labelsieve.errors import InputError
from labelsieve.io.names import match_columns
from labelsieve.runtime.atomic import check_output
from labelsieve.validation import Seed, check_number
from labelsieve.verdicts import describe_rows, row_keys
from labelsieve.verdicts.content import LONGEST_TEXT
from labelsieve.verdicts.lines import ADD, COLUMNS, KEEP

# Up to this many tags are all asked about: the likeliest five miss a third of real missing tags.
FEW_TAGS, N_SUGGESTED = 40, 5

_COLOURS = {"right": "#D5EBDD", "wrong": "#F9DAD0"}
_FORMATS = (".csv", ".tsv", ".xlsx")


def rows_to_review(result: AuditResult, n: int, random_state: Seed = 0) -> np.ndarray:
    """The rows on which verdicts disagree, and then the `n` most worth checking."""
    disputed = np.unique(result.data.evidence.disputed.nonzero()[0])
    picked = result.rows_to_check(n + len(disputed), random_state)
    return np.r_[disputed, picked[~np.isin(picked, disputed)][:n]]


def review_sheet(result: AuditResult, rows: np.ndarray, suggest: int | None = None) -> pl.DataFrame:
    """One line for each unchecked tag of `rows` and for tags that they lack, with an empty verdict.

    `suggest` is how many of a row's likeliest absent tags to ask about: by default all, or 5 if
    there are over 40 tags. The audit's chances are left out, so that they cannot sway the verdicts.
    """
    check_number("suggest", suggest, 0, whole=True, words=[None])
    rows = np.asarray(rows, int)
    data, names = result.data.take(rows), np.array(result.tag_names, dtype=object)
    cells = _asked(result, rows, suggest)
    places = cells["place"].to_numpy()

    def by_row(values: list) -> pl.Series:
        return pl.Series(values, dtype=pl.String).gather(places)

    texts, images = describe_rows(data), data.images
    given = np.split(names[data.tags.indices], data.tags.indptr[1:-1])
    sheet = cells.select(
        id=by_row(data.ids.tolist()),
        tag=pl.lit(pl.Series(result.tag_names)).gather("tag"),
        verdict=pl.lit(None, pl.String),
        question=pl.when("given").then(pl.lit(KEEP)).when(~pl.col("given")).then(pl.lit(ADD)),
        add=pl.lit(None, pl.String),
        **({"text": by_row([text[:LONGEST_TEXT] for text in texts])} if texts else {}),
        **({"image": by_row([path and str(path) for path in images])} if images else {}),
        all_tags=by_row([", ".join(own) for own in given]),
        row=pl.Series(rows[places] + 1),
        row_key=by_row(row_keys(data)),
        # The time makes this verdict outrank those that settled the same cell before.
        final=pl.when("disputed").then(pl.lit(str(int(time.time())))),
    )
    return sheet if cells["disputed"].any() else sheet.drop("final")


def _asked(result: AuditResult, rows: np.ndarray, suggest: int | None) -> pl.DataFrame:
    """The `place` in `rows` and the `tag` of each line, and whether it is `given` or `disputed`."""
    evidence, n_tags = result.data.evidence.take(rows), len(result.tag_names)
    suggest = (n_tags if n_tags <= FEW_TAGS else N_SUGGESTED) if suggest is None else suggest
    open_rows = np.flatnonzero(~evidence.checked_whole)
    if suggest >= n_tags:
        absent = np.repeat(open_rows, n_tags), np.tile(np.arange(n_tags), len(open_rows))
    else:
        likely = result.cells(rows[open_rows]).filter(~pl.col("given"), ~pl.col("checked"))
        likely = likely.filter(
            pl.col("doubt").rank("ordinal", descending=True).over("row") <= suggest
        )
        place_of = dict(zip(rows[open_rows].tolist(), open_rows, strict=True))
        absent = np.array([place_of[row] for row in likely["row"]], int), likely["tag"].to_numpy()
    unchecked = (evidence.given > (evidence.verdicts != 0)) + evidence.disputed
    places, tags = np.hstack([unchecked.nonzero(), absent])
    cells = pl.DataFrame({"place": places, "tag": tags}).with_columns(
        given=values_at(evidence.given, places, tags),
        disputed=values_at(evidence.disputed, places, tags),
    )
    is_asked = ~pl.col("given") | values_at(unchecked, places, tags)
    # A row with no tag to ask about still needs a line, for its `add` cell.
    cells = (
        cells.filter(is_asked)
        .unique()
        .join(pl.DataFrame({"place": open_rows}), "place", "full", coalesce=True)
    )
    return cells.sort("place", "given", "tag", descending=[False, True, False])


def protect_verdicts(path: Path) -> bool:
    """Refuse to write over a file that holds verdicts. Returns whether it is an empty sheet."""
    if not path.is_file() or path.suffix.lower() not in _FORMATS:
        return False
    try:
        table = io.read_text_table(path, expected=COLUMNS)
    except InputError:
        return False
    columns = match_columns(["verdict", "add"], table.columns)
    is_filled = any((table[own].str.strip_chars() != "").any() for own in columns.values())
    if "verdict" in columns and is_filled:
        raise InputError(
            f"{path} holds verdicts, which would be lost; write to another file, and pass "
            "this one as --verified"
        )
    return "verdict" in columns


def check_sheet_path(path: str | PathLike[str]) -> None:
    """Refuse to write a sheet over anything but another that no one has started on."""
    path = Path(path)
    check_output(path)
    if path.suffix.lower() not in _FORMATS and not path.is_char_device():
        raise InputError(f"cannot write {path}: a sheet's name ends in .csv, .xlsx or .html")
    if path.is_file() and path.stat().st_size and not protect_verdicts(path):
        raise InputError(f"{path} exists and is not a review sheet; write to another file")


def write_sheet(sheet: pl.DataFrame, path: str | PathLike[str] | None) -> None:
    """Write a `review_sheet` as CSV, to stdout if there is no path, or as a workbook."""
    if path is not None:
        check_sheet_path(path)
    style = io.SheetStyle(
        "Review", {"verdict": _COLOURS}, "row", ("tag", "verdict", "question", "add")
    )
    io.write_table(sheet, path, style)
