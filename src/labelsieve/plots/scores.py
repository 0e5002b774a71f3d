"""Several methods' scores on several data sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from labelsieve.plots.display import (
    Display,
    label,
    legend_above,
    name_rows,
    rows_size,
    series_style,
)


@dataclass(eq=False, repr=False)
class ScoresDisplay(Display):
    """A band for each data set, holding each method's mean and standard deviation.

    Parameters
    ----------
    means, stds : arrays of shape (data sets, methods)
        NaN is left blank.
    datasets, methods : sequences of str
    metric : str
        The axis label.
    """

    means: np.ndarray
    stds: np.ndarray
    datasets: Sequence[str]
    methods: Sequence[str]
    metric: str = ""

    def _size(self) -> tuple[float, float]:
        width, height = rows_size(self.datasets, max(0.3, 0.1 + 0.075 * len(self.methods)))
        return width - 1, max(height, 2.4)

    def _draw(self, ax: Axes) -> None:
        rows = np.arange(len(self.datasets))
        offsets = np.linspace(-0.45, 0.45, len(self.methods) + 2)[1:-1]
        handles = []
        for method, offset in enumerate(offsets):
            mean, std, style = self.means[:, method], self.stds[:, method], series_style(method)
            ax.hlines(rows + offset, mean - std, mean + std, color=style["color"], lw=1)
            handles += ax.plot(mean, rows + offset, ls="", markersize=4.5, **style)
        for row in rows[::2]:
            ax.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", lw=0, zorder=0)
        name_rows(ax, self.datasets)
        ax.set_xlabel(label(self.metric, 60))
        legend_above(ax, handles, self.methods)
