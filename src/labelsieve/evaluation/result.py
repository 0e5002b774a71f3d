"""What an evaluation found."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from labelsieve.auditing import Estimate
from labelsieve.evaluation.measures import MEASURES
from labelsieve.reporting import printable

_ARROWS = {"higher": "higher is better", "lower": "lower is better", None: ""}


@dataclass(eq=False, repr=False)
class Evaluation:
    """Held-out results of one method.

    Attributes
    ----------
    method : str
    n_rows : int
        The rows that were scored.
    has_truth : bool
        Whether the figures are against true tags. If not, none of `folds` is an accuracy.
    folds : polars.DataFrame
        One line a fold: its figures, and `fit_seconds` and `predict_seconds`.
    estimates : dict of Estimate
        Figures against the truth with 95% intervals, if there are verdicts but no truth.
    n_verdicts : int
    unseen_tags : dict
        For each tag that held-out rows had and their training rows did not, the number of rows.
    """

    method: str
    n_rows: int
    has_truth: bool
    folds: pl.DataFrame
    estimates: dict[str, Estimate] = field(default_factory=dict)
    n_verdicts: int = 0
    unseen_tags: dict[str, int] = field(default_factory=dict)

    @property
    def mean(self) -> dict[str, float]:
        """Each figure's mean over the folds in which it is defined."""
        return {name: _number(values.mean()) for name, values in self._figures().items()}

    @property
    def std(self) -> dict[str, float]:
        """Each figure's sample standard deviation over folds; NaN for a single test set."""
        return {name: _number(values.std()) for name, values in self._figures().items()}

    def to_frame(self) -> pl.DataFrame:
        """One line a figure: `mean` and `std` over folds, or an estimate with `low` and `high`."""
        std = self.std
        lines: list[tuple[Any, ...]] = [(n, m, std[n], None, None) for n, m in self.mean.items()]
        lines += [(name, e.value, None, e.low, e.high) for name, e in self.estimates.items()]
        schema = {"metric": pl.String} | dict.fromkeys(("mean", "std", "low", "high"), pl.Float64)
        return pl.DataFrame(lines, schema, orient="row").fill_nan(None)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain values for JSON. An undefined figure is None."""
        folds = self.folds.fill_nan(None)
        figures = {
            name: {"mean": folds[name].mean(), "std": folds[name].std(), "folds": list(folds[name])}
            for name in self._figures()
        }
        return {
            "method": self.method,
            "n_rows": self.n_rows,
            "n_folds": len(folds),
            "has_truth": self.has_truth,
            "metrics": figures,
            "n_verdicts": self.n_verdicts,
            "estimates": {name: estimate._asdict() for name, estimate in self.estimates.items()},
            "unseen_tags": self.unseen_tags,
            "fit_seconds": list(folds["fit_seconds"]),
            "predict_seconds": list(folds["predict_seconds"]),
        }

    def __repr__(self) -> str:
        n_folds, std = len(self.folds), self.std
        split = f"{self.n_rows:,} " + (f"rows, {n_folds} folds" if n_folds > 1 else "test rows")
        basis = "against the true tags" if self.has_truth else "true tags unknown"
        lines = [f"{printable(self.method)}: {split}, {basis}", ""]
        lines += _aligned({name: _spread(mean, std[name]) for name, mean in self.mean.items()})
        if self.estimates:
            lines += ["", f"Estimated from {self.n_verdicts:,} verdicts, with 95% intervals:", ""]
            lines += _aligned(
                {
                    n: f"{e.value:.3f} ({e.low:.3f} to {e.high:.3f})"
                    for n, e in self.estimates.items()
                }
            )
        elif not self.has_truth:
            lines += [
                "",
                "None of these is an accuracy: a score against the given tags would reward copying",
                "their errors. If the given tags are right, say so with --clean. For estimates,",
                "check some rows with `review`, and cross-validate with --verified.",
            ]
        return "\n".join(lines)

    def _figures(self) -> dict[str, pl.Series]:
        return {n: self.folds[n].fill_nan(None) for n in self.folds.columns if n in MEASURES}


def _number(value: Any) -> float:
    return np.nan if value is None else float(value)


def _spread(mean: float, std: float) -> str:
    if math.isnan(mean):
        return "undefined"
    return f"{mean:.3f}" if math.isnan(std) else f"{mean:.3f} ± {std:.3f}"


def _aligned(figures: dict[str, str]) -> list[str]:
    left = max(len(MEASURES[name].title) for name in figures)
    right = max(map(len, figures.values()))
    return [
        f"{MEASURES[name].title:{left}}  {text:>{right}}  {_ARROWS[MEASURES[name].better]}".rstrip()
        for name, text in figures.items()
    ]
