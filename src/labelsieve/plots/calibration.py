"""Whether probabilities mean what they say."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from labelsieve.errors import InputError
from labelsieve.plots.display import BLUE, GREY, Display, tidy
from labelsieve.plots.truth import beside_truth
from labelsieve.validation import check_number


@dataclass(eq=False, repr=False)
class CalibrationDisplay(Display):
    """A reliability diagram over all (row, tag) pairs, with 95% intervals.

    Parameters
    ----------
    predicted, observed, counts : arrays of shape (bins,)
        Each bin's mean probability, its share of true pairs, and its number of pairs.
    """

    predicted: np.ndarray
    observed: np.ndarray
    counts: np.ndarray

    @property
    def error(self) -> float:
        """The expected calibration error: the bins' mean gap, weighted by their size."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.counts))

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, truth: Any, *, n_bins: int = 10, ax: Axes | None = None
    ) -> Self:
        """Judge a fitted tagger's `predict_proba` on held-out rows whose true tags are known."""
        if not hasattr(estimator, "predict_proba"):
            raise InputError(f"{type(estimator).__name__} gives no probabilities; Sieve does")
        names = getattr(estimator, "tag_names_", None)
        truth, chances, _ = beside_truth(truth, np.asarray(estimator.predict_proba(X)), names)
        return cls.from_predictions(truth, chances, n_bins=n_bins, ax=ax)

    @classmethod
    def from_predictions(
        cls, truth: Any, probabilities: Any, *, n_bins: int = 10, ax: Axes | None = None
    ) -> Self:
        """Compare two rows × tags matrices. Pairs whose probability is NaN are left out."""
        check_number("n_bins", n_bins, 1, 1000, whole=True)
        truth, chances, _ = beside_truth(truth, np.asarray(probabilities, dtype=float), None)
        known = ~np.isnan(chances)
        truth, chances = truth[known], chances[known]
        if not chances.size or chances.min() < 0 or chances.max() > 1:
            raise InputError("probabilities must lie from 0 to 1, and not all be NaN")
        bins = np.minimum(chances * n_bins, n_bins - 1).astype(int)
        counts = np.bincount(bins)
        used = counts > 0
        means = [np.bincount(bins, values)[used] / counts[used] for values in (chances, truth)]
        return cls(means[0], means[1], counts[used]).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 4.4, 4.2

    def _draw(self, ax: Axes) -> None:
        hits = self.observed * self.counts
        # Jeffreys' interval, which stays sensible in nearly empty bins.
        low, high = stats.beta.interval(0.95, hits + 0.5, self.counts - hits + 0.5)
        ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
        ax.vlines(self.predicted, low, high, color=BLUE, lw=1, alpha=0.6)
        ax.plot(self.predicted, self.observed, color=BLUE, marker="o", ms=5, clip_on=False)
        ax.text(0.04, 0.96, f"Calibration error {self.error:.3f}", va="top")
        ax.text(0.96, 0.04, "Below the diagonal:\ntoo high", ha="right", size=9, color=GREY)
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        ax.set(xlabel="Predicted probability", ylabel="Observed share")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:.0%}")
        tidy(ax)
