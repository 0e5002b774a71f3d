"""Tags in a table: cells of names such as `cat|dog`, or one column of 0 and 1 for each tag."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from labelsieve.errors import InputError, quoted
from labelsieve.io.columns import sample_of
from labelsieve.io.limits import MAX_TAGS, check_limit, empty_tag_matrix
from labelsieve.io.matrices import checked_tags
from labelsieve.io.names import fold, tidy
from labelsieve.io.numbers import FALSE_WORDS, SHEET_ERRORS, TRUE_WORDS
from labelsieve.io.options import Options
from labelsieve.io.table import Table, as_text, is_list
from labelsieve.io.tag_cells import SEPARATORS, is_literal, split_cell, split_known

FLAGS = {
    **dict.fromkeys([*TRUE_WORDS, "1", "+1", "1.0", "1,0", "y", "t", "x", "✓", "✔"], 1),
    **dict.fromkeys([*FALSE_WORDS, "0", "0.0", "0,0", "n", "f"], 0),
    **dict.fromkeys(["-1", "-1.0", "−1"], -1),
}


@dataclass
class Tags:
    """Tag matrices that share their columns. `separator` is None for columns of 0 and 1."""

    given: np.ndarray
    truth: np.ndarray | None
    names: list[str]
    separator: str | None


def holds_flags(frame: pl.DataFrame, share: float = 0.5) -> bool:
    """Whether more than `share` of the filled cells are 0, 1, yes, no and the like."""
    if any(is_list(column) for column in frame):
        return False
    cells = pl.concat([as_text(sample_of(column)) for column in frame]).drop_nulls()
    counts = cells.rename("cell").value_counts().rows()
    n_filled = sum(count for cell, count in counts if cell.strip())
    return sum(count for cell, count in counts if fold(cell) in FLAGS) >= share * n_filled > 0


def read_flags(table: Table, columns: Sequence[str], options: Options) -> np.ndarray:
    """One tag for each column. Empty cells mean 0 only where no cell says 0."""
    values = np.empty((len(table.rows), len(columns)), dtype=np.float32, order="F")
    for at, name in enumerate(columns):
        column = table.frame[name]
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            column = as_text(column)
            cells = [cell for cell in column.drop_nulls().unique() if cell.strip()]
            meanings = {cell: FLAGS.get(fold(cell)) for cell in cells}
            odd = [cell for cell in cells if meanings[cell] is None]
            if odd and not options.predicting:
                table.refuse(name, column.is_in(odd).fill_null(False), "is not 0, 1, true or false")
            column = column.replace_strict(meanings, default=None, return_dtype=pl.Float32)
        values[:, at] = column.cast(pl.Float32).to_numpy()
    only_marks = not (values <= 0).any()
    return checked_tags(
        values, lambda row, at: table.place(row, columns[at]), only_marks or options.predicting
    )


def read_names(table: Table, given: Sequence[str], truth: Sequence[str], options: Options) -> Tags:
    """Read columns whose cells name tags. Each different cell is split only once."""
    columns = {name: _distinct_cells(table.frame[name]) for name in [*given, *truth]}
    cells = [cell for distinct, _ in columns.values() for cell in distinct]
    separator = options.tag_separator or _infer_separator(cells, options)
    pieces = {name: _split_column(table, name, *columns[name], separator) for name in columns}
    if not options.tag_separator:
        _split_further(pieces.values(), options)
    spellings: Counter[str] = Counter()
    for name, (distinct, codes) in columns.items():
        for tags, count in zip(
            pieces[name], np.bincount(codes, minlength=len(distinct)).tolist(), strict=True
        ):
            for tag in tags:
                spellings[tag] += count
    name_of = _merge_spellings(spellings, options)
    names = sorted(set(name_of.values()), key=_natural_order)
    position = {name: at for at, name in enumerate(names)}
    position = {spelling: position[name] for spelling, name in name_of.items()}

    def matrix(own: Sequence[str]) -> np.ndarray:
        tags = empty_tag_matrix(len(table.rows), len(names))
        for name in own:
            lengths = np.array([len(cell) for cell in pieces[name]])
            flat = np.array([position[tag] for cell in pieces[name] for tag in cell], dtype=int)
            starts, codes = np.cumsum(lengths) - lengths, columns[name][1]
            rows = np.arange(len(codes))
            for nth in range(lengths.max()):
                rows = rows[lengths[codes[rows]] > nth]
                tags[rows, flat[starts[codes[rows]] + nth]] = 1
        return tags

    return Tags(matrix(given), matrix(truth) if truth else None, names, separator)


def _distinct_cells(column: pl.Series) -> tuple[list[Any], np.ndarray]:
    """The different cells of a column, and each row's position among them."""
    cells = column.to_list() if is_list(column) else as_text(column).to_list()
    cells = [cell and tuple(map(_hashable, cell)) for cell in cells] if is_list(column) else cells
    position: dict[Any, int] = {}
    codes = np.array(
        [position.setdefault(cell or None, len(position)) for cell in cells], dtype=int
    )
    return list(position), codes


def _hashable(value: Any) -> Any:
    return None if isinstance(value, list | dict) else value


def _split_column(
    table: Table, name: str, cells: list[Any], codes: np.ndarray, separator: str
) -> list[list[str]]:
    pieces = []
    for code, cell in enumerate(cells):
        if isinstance(cell, str) and cell.strip().lower() in SHEET_ERRORS:
            table.refuse(name, codes == code, "is a spreadsheet's error, not a tag; correct it")
        try:
            pieces.append(split_cell(cell, separator))
        except ValueError as error:
            table.refuse(name, codes == code, str(error))
    flags = [[tag.strip() for tag in tags] for tags in pieces if tags]
    if len(flags) > 1 and len(flags[0]) > 2 and all({"0", "1"}.issuperset(own) for own in flags):
        why = "is a list of 0 and 1; write the tags' names, or give each tag a column"
        table.refuse(name, codes == next(at for at, tags in enumerate(pieces) if tags), why)
    return pieces


def _infer_separator(cells: Iterable[Any], options: Options) -> str:
    """The separator that most different cells use. A comma beside a `|` is part of a name."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    texts = [text for text in texts if not is_literal(text)]
    known = set(map(fold, options.tag_names or []))
    texts = [text for text in texts if fold(text) not in known] if known else texts
    used = Counter(next((mark for mark in SEPARATORS if mark in text), "") for text in texts)
    trained = options.layout.tag_separator if options.layout else None
    if trained and any(trained in text for text in texts):
        return trained
    if any(used[mark] for mark in SEPARATORS):
        return max(SEPARATORS, key=used.__getitem__)
    for mark in " /+" if options.tag_names is None else "":
        joined = {fold(text) for text in texts if mark in text}
        words = {word for text in texts for word in fold(text).split(mark)}
        alone = set(map(fold, texts))
        if len(words) < len(alone) or any(alone.issuperset(text.split(mark)) for text in joined):
            raise InputError(
                f"{quoted(sorted(joined), 1)} may be one tag each or several; give "
                f"--tag-separator {mark!r} to split them, or --tag-separator '|' to keep them whole"
            )
    return "|"


def _split_further(columns: Collection[list[list[str]]], options: Options) -> None:
    spellings = {tag for pieces in columns for tags in pieces for tag in tags}
    check_limit(len(spellings) // 4, MAX_TAGS, "different tags or more")
    known = set(map(fold, [*spellings, *(options.tag_names or [])]))
    parts = {tag: own for tag in spellings if (own := split_known(tag, known)) != [tag]}
    if parts:
        options.note(
            f"tags with another separator between them are split too: {quoted(sorted(parts), 3)}"
        )
        for pieces in columns:
            pieces[:] = [
                [part for tag in tags for part in parts.get(tag, [tag])] for tags in pieces
            ]


def _merge_spellings(spellings: Counter[str], options: Options) -> dict[str, str]:
    """Give each spelling its tag's commonest one."""
    tidied: Counter[str] = Counter()
    for spelling, count in spellings.items():
        tidied[tidy(spelling)] += count
    commonest: dict[str, str] = {}
    for spelling in sorted(tidied, key=lambda spelling: (tidied[spelling], spelling), reverse=True):
        commonest.setdefault(fold(spelling), spelling)
    if merged := [
        f"{own!r} as {commonest[fold(own)]!r}"
        for own in sorted(tidied)
        if own != commonest[fold(own)]
    ]:
        more = f" and {len(merged) - 5} more" if len(merged) > 5 else ""
        options.note(f"spellings of one tag are merged: {', '.join(merged[:5])}{more}")
    return {spelling: commonest[fold(spelling)] for spelling in spellings}


def _natural_order(name: str) -> tuple[int, str]:
    return (len(name) if name.isascii() and name.isdigit() else 10**9), name
