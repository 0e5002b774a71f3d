"""Several series against one changing quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from labelsieve.plots.display import GREY, Display, legend_above, series_style, tidy


@dataclass(eq=False, repr=False)
class CurvesDisplay(Display):
    """Lines with markers. `marked` puts a dashed rule at one x, such as a default setting."""

    x: Sequence[float]
    series: Mapping[str, Sequence[float]]
    x_label: str
    y_label: str = ""
    marked: float | None = None
    log_y: bool = False
    size: tuple[float, float] = (3.1, 2.8)

    def _size(self) -> tuple[float, float]:
        return self.size

    def _draw(self, ax: Axes) -> None:
        handles = []
        for number, values in enumerate(self.series.values()):
            handles += ax.plot(self.x, values, lw=1.3, markersize=4, **series_style(number))
        if self.marked is not None:
            ax.axvline(self.marked, color=GREY, lw=1, ls="--", zorder=1)
        ax.set(xlabel=self.x_label, ylabel=self.y_label)
        if self.log_y:
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()
        else:
            ax.set_ylim(bottom=0)
        if len(self.x) <= 10 and len(set(np.diff(self.x))) <= 1:
            ax.set_xticks(self.x)
        else:
            ax.xaxis.set_major_locator(
                MaxNLocator(round(1.8 * self.size[0]), integer=True, steps=[1, 2, 5, 10])
            )
        tidy(ax, "y")
        legend_above(ax, handles, list(self.series))
