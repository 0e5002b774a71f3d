"""Demšar's diagram of average ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from labelsieve import stats
from labelsieve.errors import InputError, quoted
from labelsieve.plots.display import BLUE, GREY, INK, Display, checked_names, label, label_width
from labelsieve.validation import check_choice

TESTS = ("bonferroni-dunn", "nemenyi", "wilcoxon-holm")
_AXIS_INCHES = 3.2
_ROW_INCHES = 0.22
_BAR_ROWS = 0.45


@dataclass(eq=False, repr=False)
class CriticalDifferenceDisplay(Display):
    """Methods on an axis of average rank. A bar joins those that the test cannot tell apart.

    Parameters
    ----------
    ranks : array of shape (methods,)
    names : sequence of str
    groups : list of lists of int
        The methods that each bar joins.
    critical_difference : float, optional
        Drawn as a ruler above the axis.
    control : int, optional
        The method that the rest were tested against.
    """

    ranks: np.ndarray
    names: Sequence[str]
    groups: list[list[int]]
    critical_difference: float | None = None
    control: int | None = None

    @classmethod
    def from_table(
        cls,
        table: Any,
        names: Sequence[str] | None = None,
        *,
        higher_is_better: bool = False,
        test: str = "nemenyi",
        control: str | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Self:
        """Test a data sets × methods table, and draw the result.

        Parameters
        ----------
        names : sequence of str, optional
            The methods. A data frame's column names are the default.
        test : "nemenyi", "bonferroni-dunn" or "wilcoxon-holm"
            If Friedman's test finds no difference, one bar joins all methods.
        control : str, optional
            For Bonferroni-Dunn, the method to test the rest against. The first is the default.
        """
        return cls.tested(table, names, higher_is_better, test, control, alpha).plot(ax)

    @classmethod
    def tested(
        cls,
        table: Any,
        names: Sequence[str] | None,
        higher_is_better: bool,
        test: str,
        control: str | None,
        alpha: float,
    ) -> Self:
        """What `from_table` gives, not yet drawn."""
        check_choice("test", test, TESTS)
        overall = stats.friedman(table, higher_is_better)
        ranks = overall.average_ranks
        given = getattr(table, "columns", None) if names is None else names
        names = checked_names(given, len(ranks), "method")
        if control is not None and control not in names:
            raise InputError(f"the control {control!r} is not among {quoted(names)}")
        # A post-hoc test counts only once the overall one has rejected.
        rejected = overall.p_value < alpha
        if test == "wilcoxon-holm":
            differs = rejected & (stats.wilcoxon_holm(table) < alpha)
            return cls(ranks, names, stats.alike_groups(ranks, differs))
        gap = stats.critical_difference(len(ranks), overall.n_datasets, alpha, test=test)
        differs = rejected & (np.abs(ranks[:, None] - ranks) >= gap)
        if test == "nemenyi":
            return cls(ranks, names, stats.alike_groups(ranks, differs), gap)
        chosen = names.index(control) if control is not None else 0
        alike = np.flatnonzero(~differs[chosen]).tolist()
        return cls(ranks, names, [alike] if len(alike) > 1 else [], gap, chosen)

    def _size(self) -> tuple[float, float]:
        return _AXIS_INCHES + 2 * self._margin(), _ROW_INCHES * (self._depth() + 4.5)

    def _margin(self) -> float:
        return 0.65 + label_width(self.names)

    def _first_row(self) -> float:
        return 1.2 + _BAR_ROWS * len(self.groups)

    def _depth(self) -> float:
        return self._first_row() + (len(self.ranks) + 1) // 2

    def _draw(self, ax: Axes) -> None:
        k = len(self.ranks)
        inch = (k - 1) / _AXIS_INCHES
        ax.set_axis_off()
        ax.set_xlim(1 - self._margin() * inch, k + self._margin() * inch)
        ax.set_ylim(self._depth(), -2.9)
        ax.plot([1, k], [0, 0], color=INK, lw=1, solid_capstyle="projecting")
        ax.vlines(range(1, k + 1), -0.25, 0, color=INK, lw=1)
        for rank in range(1, k + 1, 1 + k // 16):
            ax.text(rank, -0.35, str(rank), ha="center", va="bottom", size=9)
        ax.text(1 - 0.15 * inch, -0.35, "best", ha="right", va="bottom", size=9, color=GREY)
        if self.critical_difference is not None:
            self._draw_ruler(ax, self.critical_difference)
        for row, group in enumerate(self.groups):
            span = [self.ranks[group].min() - 0.03 * inch, self.ranks[group].max() + 0.03 * inch]
            ax.plot(span, [0.6 + _BAR_ROWS * row] * 2, color=INK, lw=3.5, solid_capstyle="round")
        for place, method in enumerate(np.argsort(self.ranks, kind="stable")):
            on_left = place < (k + 1) // 2
            y = self._first_row() + (place if on_left else k - 1 - place)
            self._draw_method(ax, method, 1 - 0.1 * inch if on_left else k + 0.1 * inch, y)

    def _draw_ruler(self, ax: Axes, gap: float) -> None:
        k = len(self.ranks)
        text = f"CD = {gap:.2f}" + (", more than the whole axis" if gap > k - 1 else "")
        ax.plot([1, min(1 + gap, k)], [-1.6] * 2, color=GREY, lw=1, marker="|", markersize=6)
        ax.text(1, -1.85, text, va="bottom", size=9, color=GREY)

    def _draw_method(self, ax: Axes, method: int, edge: float, y: float) -> None:
        rank, is_control = self.ranks[method], method == self.control
        line = BLUE if is_control else GREY
        ax.plot([rank, rank, edge], [0, y, y], color=line, lw=1.4 if is_control else 0.9, zorder=1)
        ax.plot(rank, 0, "o", color=BLUE if is_control else INK, markersize=4)
        side, align = (-1, "right") if edge < 1 else (1, "left")
        beside: dict[str, Any] = {"textcoords": "offset points", "ha": align, "va": "center"}
        ax.annotate(f"{rank:.2f}", (edge, y), (3 * side, 0), size=8, color=GREY, **beside)
        stress: dict[str, Any] = {"color": BLUE, "weight": "bold"} if is_control else {}
        ax.annotate(label(self.names[method]), (edge, y), (29 * side, 0), **beside, **stress)
