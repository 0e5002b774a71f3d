"""Which tags a cleaned copy has: those with the best expected F1, and no change on a guess."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit

from labelsieve.auditing.judged import BLOCK_ROWS, Judged
from labelsieve.data import Dataset, Partitions, Tags
from labelsieve.data.rules import Rules
from labelsieve.data.tags import canonical, stored
from labelsieve.errors import quoted
from labelsieve.sieve.noise.checks import ENOUGH

_STEPS = 1000
# A cell must clear the threshold by this many log-odds, over the root of the number of verdicts.
_CAUTION = 1.5
# To go, a tag must fall short by this many more, over its number of rows.
_RARE_CAUTION = 6.0


@dataclass
class Cleaning:
    """`cuts` is 2 × tags: the chance above which an absent tag is added, and a given one is kept.

    `voted_cuts` are those for any cell on which several sources voted.
    """

    cuts: np.ndarray
    voted_cuts: np.ndarray

    @classmethod
    def at(cls, threshold: float, n_tags: int) -> "Cleaning":
        """Drop the given tags whose chance of being wrong is above `threshold`, and add none."""
        cuts = np.array([np.inf, np.nextafter(1 - threshold, -1)])
        return cls(cuts[:, None].repeat(n_tags, axis=1), cuts)

    @classmethod
    def best(
        cls, judged: Partitions[Judged], n_fair: np.ndarray, n_given: np.ndarray
    ) -> "Cleaning":
        """`n_fair` is the rows searched for missing tags, and the verdicts on given ones."""
        is_stated = n_fair >= ENOUGH
        threshold = best_threshold(judged, is_stated)
        margins = np.where(is_stated, _CAUTION / np.sqrt(np.maximum(n_fair, 1)), np.inf) * [1, -1]
        margins = margins[:, None] - np.outer([0, _RARE_CAUTION], 1 / np.maximum(n_given, 1))
        cuts = np.where(is_stated[:, None], expit(logit(threshold) + margins), margins)
        return cls(cuts, np.full(2, threshold))

    def __call__(self, add: bool, rules: Rules | None, judged: Judged) -> Tags:
        """The tags of the copy. A verdict decides its own cell, unless that breaks a rule."""
        cells = judged.cells()
        side = cells.given.astype(int)
        cuts = np.where(cells.voted, self.voted_cuts[side], self.cuts[side, cells.tags])
        kept = np.where(cells.checked, cells.chance > 0, cells.chance > cuts) & (cells.given | add)
        if rules is None:
            return judged.matrix(kept)
        tags = stored(rules.obeyed(judged.matrix(kept, cells.chance)))
        tags = tags > (judged.evidence.verdicts < 0) if add else tags.multiply(judged.matrix(kept))
        return rules.without_orphans(canonical(tags))


def broken_rules(rules: Rules | None, data: Dataset, span: range) -> pl.DataFrame:
    """One line for each parent that a given tag lacks, and for each forbidden pair."""
    names, nothing = pl.Series(data.tag_names, dtype=pl.String), [(np.empty(0, int),) * 3] * 2
    found = zip(("implies", "excludes"), rules.broken(data.tags) if rules else nothing, strict=True)
    tables = [
        pl.DataFrame(
            {
                "id": pl.Series(data.ids[rows].tolist(), dtype=pl.String),
                "tag": names.gather(tags),
                "rule": pl.Series([rule] * len(rows), dtype=pl.String),
                "other": names.gather(others),
                "row": rows + span.start + 1,
            }
        )
        for rule, (rows, tags, others) in found
    ]
    return pl.concat(tables).sort("row", maintain_order=True)


def best_threshold(judged: Partitions[Judged], is_stated: np.ndarray) -> float:
    """The cut with the best expected F1, which is half of that F1. Guesses are taken as given."""
    counts, true = judged.total_blocks(partial(_histogram, is_stated), BLOCK_ROWS)[:, ::-1].cumsum(
        axis=1
    )
    return float(np.clip((true / np.maximum(counts + true[-1], 1e-9)).max(), 1e-3, 0.5))


def _histogram(is_stated: np.ndarray, judged: Judged) -> np.ndarray:
    cells = judged.cells()
    is_known = cells.checked | cells.voted | is_stated[cells.given.astype(int)]
    chances = np.where(is_known, cells.chance, cells.given)
    steps = np.minimum(chances * _STEPS, _STEPS - 1).astype(int)
    return np.array([np.bincount(steps, own, _STEPS) for own in (None, chances)])


@dataclass
class Changes:
    """What a cleaning does to the data."""

    n_given: int
    n_removed: int
    n_added: int
    n_empty_before: int
    n_empty: int
    vanished: list[str]

    @classmethod
    def of(cls, given: Partitions[Tags], kept: Partitions[Tags], names: list[str]) -> "Changes":
        """From the tags before and after."""
        *counts, before, after = given.total(_changes, kept)
        return cls(*counts, [names[tag] for tag in np.flatnonzero((before > 0) & (after == 0))])  # type: ignore[call-arg]

    def __str__(self) -> str:
        gone = (
            f"These tags vanish: {quoted(self.vanished)}." if self.vanished else "No tag vanishes."
        )
        return (
            f"{self.n_removed:,} of the {self.n_given:,} tags go, and {self.n_added:,} are added. "
            f"{self.n_empty:,} rows are left without tags ({self.n_empty_before:,} before). {gone}"
        )


def _changes(given: Tags, kept: Tags) -> tuple:
    both = given.multiply(kept).nnz
    empty = (int(np.count_nonzero(np.diff(own.indptr) == 0)) for own in (given, kept))
    return given.nnz, given.nnz - both, kept.nnz - both, *empty, given.sum(axis=0), kept.sum(axis=0)
