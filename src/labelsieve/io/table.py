"""Rows of a table as they were read, with enough of their origin to point at any cell."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
import polars as pl
from scipy.sparse import issparse

from labelsieve.errors import InputError
from labelsieve.runtime.memory import require_memory

# A true 1.234 that joins typed text is written 1.2340, so that it cannot be read as 1234.
_LIKE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


# The new value of a cell: its row's position in the table, its column, and the value.
Edit: TypeAlias = tuple[int, str, Any]


class NoRowsError(InputError):
    """A table has at most a header."""


class NoCopyError(InputError):
    """New tags cannot be written into the layout that the file has."""


@dataclass
class Table:
    """`rows` holds the number by which a person finds each row in the file.

    `decimal` is the decimal mark that the file shows, and `separator` is that of a CSV file.
    `columns` names all of the file's columns. Those that `in_matrix` gives a place are plain
    numbers, and lie in `matrix`, dense or sparse, instead of in `frame`.
    `declared` holds the columns to which the file itself gives a role.
    If it `runs_on`, the last column joins all the cells that are left on a line.
    `index` is that of a pandas frame, and has a name unless it merely counts the rows.
    In a folder, `origin` turns a row's number into its file and its row there.
    """

    frame: pl.DataFrame
    rows: np.ndarray
    row_word: str = "row"
    decimal: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    columns: list[str] = field(default_factory=list)
    origin: Callable[[int], str] | None = None
    matrix: Any = None
    in_matrix: dict[str, int] = field(default_factory=dict)
    declared: dict[str, list[str]] = field(default_factory=dict)
    has_header: bool = True
    runs_on: bool = False
    index: pl.Series | None = None

    def __post_init__(self) -> None:
        self.columns = self.columns or self.frame.columns
        for name, dtype in self.frame.schema.items():
            # polars takes such a name for a pattern, even in the methods of the column itself.
            if name[:1] == "^" and name[-1] == "$" and not dtype.is_numeric():
                raise InputError(f"a column's name may not run from ^ to $: rename {name!r}")

    def place(self, row: int, column: str) -> str:
        """Where a cell is."""
        number = self.rows[row]
        where = self.origin(number) if self.origin else f"{self.row_word} {number}"
        return f"{where}, column {column!r}"

    def refuse(self, column: str, bad: Any, why: str) -> NoReturn:
        """Stop at the first cell for which `bad` is true, and show it."""
        row = int(np.asarray(bad).argmax())
        value = self.frame[column][row : row + 1].to_list()[0]
        shown = "an empty cell" if value is None else repr(shorten(str(value)))
        raise InputError(f"{self.place(row, column)}: {shown} {why}")

    def take(self, rows: Any) -> "Table":
        """The rows picked by a slice or by positions."""
        matrix = None if self.matrix is None else self.matrix[rows]
        return replace(self, frame=self.frame[rows], rows=self.rows[rows], matrix=matrix)

    def filter(self, keep: np.ndarray) -> "Table":
        """The rows for which `keep` is true."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def only(self, names: Iterable[str]) -> pl.DataFrame:
        """Some columns of `frame`, perhaps none, with no name taken for a pattern."""
        return pl.DataFrame([self.frame.get_column(name) for name in names])

    def numbers(self, names: Sequence[str]) -> Any:
        """Some columns of `matrix`."""
        places = [self.in_matrix[name] for name in names]
        if places == list(range(self.matrix.shape[1])):
            return self.matrix
        return self.matrix[:, places] if issparse(self.matrix) else self.matrix.take(places, axis=1)

    def framed(self, names: Iterable[str]) -> "Table":
        """The same table, with all of these columns in `frame`."""
        if not (moved := [name for name in dict.fromkeys(names) if name in self.in_matrix]):
            return self
        values = zip(moved, np.array(as_dense(self.numbers(moved)).T, order="C"), strict=True)
        numbers, gone = [pl.Series(*own, nan_to_null=True) for own in values], set(moved)
        rest = {name: at for name, at in self.in_matrix.items() if name not in gone}
        return replace(self, frame=pl.DataFrame([*self.frame, *numbers]), in_matrix=rest)


def join_tables(parts: Sequence[Table]) -> Table:
    """Stack the pieces of one file. A column that is text in any piece becomes text."""
    frames = [part.frame for part in parts]
    types: dict[str, set[Any]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            types.setdefault(name, set()).update({dtype} - {pl.Null})
    mixed = [n for n, own in types.items() if len(own) > 1 and not all(t.is_numeric() for t in own)]
    frames = [
        frame.with_columns(_among_text(frame[name]) for name in mixed if name in frame)
        for frame in frames
    ]
    return replace(
        parts[-1],
        frame=pl.concat(frames, how="diagonal_relaxed", rechunk=False),
        rows=np.concatenate([part.rows for part in parts]),
    )


def _among_text(column: pl.Series) -> pl.Series:
    text = as_text(column)
    return text.str.replace(_LIKE_THOUSANDS, "${0}0") if column.dtype.is_float() else text


def as_dense(X: Any) -> np.ndarray:
    """The matrix as an array, unless that will not fit."""
    if not issparse(X):
        return X
    require_memory(16 * X.shape[0] * X.shape[1], f"a table of {X.shape[0]:,} × {X.shape[1]:,}")
    return X.toarray()


def shorten(text: str) -> str:
    """A cell's text, cut to fit in a message."""
    return text if len(text) <= 60 else text[:57] + "..."


def is_list(column: pl.Series) -> bool:
    """Whether each cell holds a list."""
    return isinstance(column.dtype, pl.List | pl.Array)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as the text that a person would type: 3.0 is "3", and NaN is nothing."""
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if len(huge := column.filter(column.abs().is_between(1e15, 1e21)).unique()):
            return text.replace(huge.cast(pl.String), [cell_text(number) for number in huge])
        return text
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        return pl.Series(column.name, [cell_text(cell) for cell in column.to_list()], pl.String)
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)


def cell_text(value: Any) -> str | None:
    """`as_text` for one Python value."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        if 1e15 <= abs(value) <= 1e21:  # A long id, which a spreadsheet has rounded.
            return str(int(Decimal(repr(float(value)))))
        return None if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, list | tuple | set | frozenset | dict | np.ndarray):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        plain = plain if isinstance(plain, dict) else list(plain)
        return json.dumps(plain, ensure_ascii=False, default=_plain)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else cell_text(value)


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values as numbers, booleans or lists of numbers if they all are, and else as text."""
    types = set(map(type, values)) - {type(None)}
    try:
        if not types:
            return pl.Series(name, values, pl.Null)
        if types == {str}:
            return pl.Series(name, values, pl.String)
        if types == {bool}:
            return pl.Series(name, values, pl.Boolean)
        if bool not in types and all(issubclass(kind, Real) for kind in types):
            whole = all(issubclass(kind, Integral) for kind in types)
            return pl.Series(name, values, pl.Int64 if whole else pl.Float64)
        if types <= {list, tuple, np.ndarray} and _hold_fractions(values):
            return pl.Series(name, np.array(values, dtype=float))
    except (TypeError, ValueError, OverflowError):
        pass  # Huge integers, and lists that are ragged or missing, lose nothing as text.
    texts = [_beyond_doubt(value) if type(value) is float else cell_text(value) for value in values]
    return pl.Series(name, texts, pl.String)


def _beyond_doubt(value: float) -> str | None:
    text = cell_text(value)
    return text and re.sub(_LIKE_THOUSANDS, r"\g<0>0", text)


def _hold_fractions(lists: Sequence[Any]) -> bool:
    return lists[0] is not None and any(isinstance(x, float | np.floating) for x in lists[0])


def factorized(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each cell's place among the column's different texts, which come in order of first use."""
    texts = as_text(column).fill_null("")
    start = texts.head(1000)
    if (start.slice(1) == start.head(-1)).sum() > 300:  # Runs are far quicker to find than copies.
        runs = texts.rle_id().to_numpy()
        heads = texts.gather(np.flatnonzero(np.r_[True, runs[1:] != runs[:-1]]))
        codes, different = factorized(heads)
        return (runs.astype(np.int64) if len(different) == len(heads) else codes[runs]), different
    codes = texts.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy()
    firsts = first_places(codes, int(codes.max(initial=0)) + 1)
    order = np.argsort(firsts, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[codes], texts.gather(firsts[order][firsts[order] < len(codes)])


def first_places(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Where each code first occurs, or `len(codes)` if it does not."""
    firsts = np.full(n_codes, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts
