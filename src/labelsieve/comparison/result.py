"""What `compare` returns."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from labelsieve import __version__, stats
from labelsieve.comparison.cells import TIMES, Outcome
from labelsieve.errors import InputError, quoted
from labelsieve.evaluation import MEASURES

if TYPE_CHECKING:
    from labelsieve.comparison.runner import Cell
    from labelsieve.comparison.table import Table
    from labelsieve.plots import CriticalDifferenceDisplay


class CellName(NamedTuple):
    """Where a cell lies in a comparison."""

    dataset: str
    noise: str
    method: str
    fold: int


class RankedTable(NamedTuple):
    """The part of a table of means that has no gaps, as tests need it."""

    means: np.ndarray
    problems: list[tuple[str, str]]
    methods: list[str]
    higher_is_better: bool


@dataclass(repr=False)
class Comparison:
    """The results of methods on problems, a problem being a data set at a noise level.

    Attributes
    ----------
    problems : list of (data set, noise level)
    methods : list of str
    n_folds : int
    cells : dict
        The outcome for each (data set, noise level, method, fold) that has been run.
    control : str
        The method that Bonferroni-Dunn's test compares with the rest.
    alpha : float
        The family-wise level of all tests.
    version : str
        The release of labelsieve that ran it.
    """

    problems: list[tuple[str, str]]
    methods: list[str]
    n_folds: int
    cells: dict[CellName, Outcome]
    control: str
    alpha: float = 0.05
    version: str = __version__

    @classmethod
    def of_cells(
        cls,
        cells: Sequence["Cell"],
        outcomes: Mapping["Cell", Outcome],
        control: str | None = None,
        alpha: float = 0.05,
    ) -> "Comparison":
        """Lay out `cells` in their order, with the outcomes that exist."""
        names = {
            c: CellName(c.problem.dataset, c.problem.noise, c.method.name, c.fold) for c in cells
        }
        problems = list(dict.fromkeys(name[:2] for name in names.values()))
        methods = list(dict.fromkeys(name.method for name in names.values()))
        known = {name: outcomes[cell] for cell, name in names.items() if cell in outcomes}
        n_folds = 1 + max(cell.fold for cell in cells)
        return cls(problems, methods, n_folds, known, control or methods[0], alpha)

    @cached_property
    def measures(self) -> list[str]:
        """The names of what was measured, times apart."""
        seen = {name for outcome in self.cells.values() for name in outcome.values}
        return [name for name in MEASURES if name in seen]

    @property
    def failures(self) -> dict[CellName, str]:
        """Why each failed cell failed."""
        return {name: cell.error for name, cell in self.cells.items() if cell.error is not None}

    def values(self, measure: str) -> np.ndarray:
        """An array of problems × methods × folds, with NaN for what was not measured.

        A method that failed on a fold has NaN on all, as the folds that it survived would flatter.
        """
        if measure not in (known := [*self.measures, *TIMES]):
            raise InputError(f"{measure!r} was not measured; choose from {quoted(known, 20)}")
        values = np.full((len(self.problems), len(self.methods), self.n_folds), np.nan)
        for place, outcome in self._placed():
            values[place] = outcome.values.get(measure, np.nan)
        values[self.failed] = np.nan
        return values

    @cached_property
    def failed(self) -> np.ndarray:
        """Problems × methods: whether any fold failed."""
        failed = np.zeros((len(self.problems), len(self.methods)), dtype=bool)
        for place, outcome in self._placed():
            failed[place[:2]] |= outcome.error is not None
        return failed

    def means(self, measure: str) -> np.ndarray:
        """Problems × methods: the mean over folds."""
        return over_folds(np.nanmean, self.values(measure))

    def stds(self, measure: str) -> np.ndarray:
        """Problems × methods: the sample standard deviation over folds."""
        return over_folds(np.nanstd, self.values(measure), ddof=1)

    def to_frame(self) -> pl.DataFrame:
        """Every figure of every fold, one a row: dataset, noise, method, fold, measure, value."""
        rows = [(*name, *item) for name, cell in self.cells.items() for item in cell.values.items()]
        schema = {"dataset": str, "noise": str, "method": str, "fold": int}
        frame = pl.DataFrame(rows, schema | {"measure": str, "value": float}, orient="row")
        return frame.fill_nan(None)

    def summary(self) -> pl.DataFrame:
        """Over folds: dataset, noise, method, measure, mean, std, folds."""
        rows = []
        for measure in [*self.measures, *TIMES]:
            means, stds = self.means(measure), self.stds(measure)
            counts = np.isfinite(self.values(measure)).sum(axis=2)
            for i, j in np.argwhere(counts):
                figures = means[i, j], stds[i, j], counts[i, j]
                rows.append((*self.problems[i], self.methods[j], measure, *figures))
        names = dict.fromkeys(("dataset", "noise", "method", "measure"), str)
        schema = names | {"mean": float, "std": float, "folds": int}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def table(self, measure: str = "ranking_loss") -> "Table":
        """Mean ± std with the best in bold; see its `show`, `to_markdown` and `to_latex`."""
        from labelsieve.comparison import tables

        return tables.means_table(self, [measure])

    def ranked(self, measure: str) -> RankedTable | None:
        """The problems on which every method has a mean, or None if that is too little to test.

        A method with no mean on any problem is left out. The means are over the folds that all
        the others have, so that no method is ranked on easier rows.
        """
        values = self.values(measure)
        methods = np.flatnonzero(np.isfinite(values).any(axis=(0, 2)))
        values = values[:, methods]
        shared = np.isfinite(values).all(axis=1, keepdims=True)
        rows = np.flatnonzero(shared.any(axis=(1, 2)))
        if min(len(rows), len(methods)) < 2 or direction(measure) == 0:
            return None
        names = [self.problems[i] for i in rows], [self.methods[j] for j in methods]
        means = np.where(shared, values, 0)[rows].sum(axis=2) / shared[rows].sum(axis=2)
        return RankedTable(means, *names, direction(measure) < 0)

    def friedman(self, measure: str = "ranking_loss") -> stats.FriedmanResult:
        """Friedman's test on `ranked(measure)`, whose `methods` name the average ranks."""
        table = self._testable(measure)
        return stats.friedman(table.means, table.higher_is_better)

    def diagram(
        self, measure: str = "ranking_loss", test: str = "nemenyi"
    ) -> "CriticalDifferenceDisplay":
        """The critical-difference diagram, to `plot` or `save`."""
        from labelsieve.plots import CriticalDifferenceDisplay

        means, _, methods, higher = self._testable(measure)
        control = self.control if test == "bonferroni-dunn" else None
        return CriticalDifferenceDisplay.tested(means, methods, higher, test, control, self.alpha)

    def show(self) -> None:
        """Print the main tables."""
        from labelsieve.comparison import tables

        for table in tables.main_tables(self):
            table.show()

    def save(self, folder: str | PathLike[str]) -> None:
        """Write all tables, tests and figures, in a folder that `load_comparison` opens."""
        from labelsieve.comparison.folder import ResultFolder

        ResultFolder(folder).write(self)

    def __repr__(self) -> str:
        size = f"{len(self.methods)} methods, {len(self.problems)} problems, {self.n_folds} folds"
        return f"<Comparison: {size}, {len(self.failures)} failed cells>"

    def _repr_markdown_(self) -> str:
        from labelsieve.comparison import tables

        return "\n".join(table.to_markdown() for table in tables.main_tables(self))

    def _testable(self, measure: str) -> RankedTable:
        if (table := self.ranked(measure)) is None:
            raise InputError(
                f"ranking by {measure} needs a better direction, and at least two methods "
                "with results on the same two data sets or noise levels"
            )
        return table

    def _placed(self) -> Iterator[tuple[tuple[int, int, int], Outcome]]:
        row_of = {problem: row for row, problem in enumerate(self.problems)}
        column_of = {method: column for column, method in enumerate(self.methods)}
        for name, outcome in self.cells.items():
            yield (row_of[name[:2]], column_of[name.method], name.fold), outcome


def title(measure: str) -> str:
    """A measure's or a time's name in words."""
    return TIMES[measure] if measure in TIMES else MEASURES[measure].title


def direction(measure: str) -> int:
    """The factor that makes a measure a loss, or 0 for one that describes and cannot rank."""
    return 1 if measure in TIMES else {"lower": 1, "higher": -1, None: 0}[MEASURES[measure].better]


def over_folds(reduce: Any, values: np.ndarray, **options: Any) -> np.ndarray:
    """Reduce the last axis; an entry with too few folds becomes NaN without a warning."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return reduce(values, axis=-1, **options)
