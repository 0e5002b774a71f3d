"""Find the id or tag that a cell meant, after a person and a spreadsheet have been at it."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl

from labelsieve.io.names import fold, tidy

_SPREADSHEET_DIGITS = 15
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.' ])\d{3}(\1\d{3})*")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,3})?")
# A spreadsheet that had read the column as numbers would have dropped these zeros.
_PADDED = re.compile(r"0\d+|\d+\.\d*[1-9]0+")


class NameFinder:
    """Looks up the cells `typed` among `names`."""

    def __init__(self, names: Sequence[str] | np.ndarray, typed: Iterable[str]) -> None:
        self.names = list(names)
        self.place_of = {name: place for place, name in enumerate(self.names)}
        self.kept_as_text = any(_PADDED.fullmatch(cell) and cell in self.place_of for cell in typed)

    def places(self, cell: str) -> list[int]:
        """Every name that `cell` may stand for."""
        same = self._spelled_alike(cell)
        if same and (self.kept_as_text or len(cell) > _SPREADSHEET_DIGITS):
            return same
        return sorted({*same, *self._valued_alike(tidy(cell))})

    def _spelled_alike(self, cell: str) -> list[int]:
        for spelling in (cell, tidy(cell)):
            if spelling in self.place_of:
                return [self.place_of[spelling]]
        return self._places_by_spelling.get(fold(cell), [])

    def _valued_alike(self, cell: str) -> list[int]:
        places = []
        for low, high in _possible_values(cell):
            values, order = self._sorted_values
            places += order[values.searchsorted(low) : values.searchsorted(high, "right")].tolist()
        return places

    @cached_property
    def _places_by_spelling(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(fold(name), []).append(place)
        return places

    @cached_property
    def _sorted_values(self) -> tuple[np.ndarray, np.ndarray]:
        values = pl.Series(self.names, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        order = np.argsort(values)
        return values[order], order


def _is_rounded(digits: str) -> bool:
    """Whether a spreadsheet, or a program that held it as a float, could have written this."""
    if not digits[_SPREADSHEET_DIGITS:].strip("0"):
        return True
    return Decimal(digits) in (Decimal(float(digits)), Decimal(repr(float(digits))))


def _possible_values(cell: str) -> list[tuple[float, float]]:
    """The ranges of numbers that a spreadsheet would show as `cell`."""
    ranges = []
    if grouped := _GROUPED.fullmatch(cell):
        ranges.append((float(cell.replace(grouped[1], "")),) * 2)
    if _NUMBER.fullmatch(cell):
        number = Decimal(cell.replace(",", "."))
        lost = 0.0
        if number.adjusted() >= _SPREADSHEET_DIGITS:
            if cell.isdigit() and not _is_rounded(cell):
                return []
            lost = abs(float(number)) * 10.0 ** (1 - _SPREADSHEET_DIGITS)
        if "e" in cell.lower():  # Shown to six digits or fewer, with trailing zeros dropped.
            last_digit = min(int(number.as_tuple().exponent), number.adjusted() - 2)
            lost = max(lost, float(Decimal(10) ** last_digit) / 2)
        ranges.append((float(number) - lost, float(number) + lost))
    return [(low, high) for low, high in ranges if np.isfinite(high - low)]
