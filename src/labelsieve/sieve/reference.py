"""How well the training tags fitted their held-out forecasts, for later batches to be held to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve.data import Evidence, Reports
from labelsieve.data.tags import rows_of, values_at

# Chances below this are all alike, so that no single tag decides a batch.
_LEAST = 0.01


@dataclass
class Fits:
    """Weighted values, each of one report and tag. They span 1, and rise as tags fit better."""

    reports: np.ndarray
    tags: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, votes: Reports, chances: Any) -> tuple["Fits", "Fits"]:
        """How likely the given tags are, and how often the likely tags are given."""
        said, expected = votes.says > 0, chances[votes.rows].multiply(votes.whole[:, None]).tocsr()
        reports = rows_of(said)
        likely = np.log(values_at(chances, votes.rows[reports], said.indices).clip(_LEAST))
        given = values_at(said, rows_of(expected), expected.indices)
        return (
            cls(reports, said.indices, likely / -np.log(_LEAST), np.ones(said.nnz)),
            cls(
                rows_of(expected),
                expected.indices,
                given * 1.0,
                expected.data * (expected.data > _LEAST),
            ),
        )


@dataclass
class Usual:
    """The means of one kind of `Fits`, for each tag, and each source's departure from them.

    `by_tag` and `by_source` have a line each for the mean and its variance; `overall` is the
    variance of the mean over all tags, and `spread` that of one value.
    """

    by_tag: np.ndarray
    by_source: np.ndarray
    overall: float
    spread: float

    @classmethod
    def fit(cls, fits: Fits, votes: Reports, weights: np.ndarray) -> "Usual":
        """From the sample's reports, and its rows' weights."""
        own = fits.weights * weights[votes.rows[fits.reports]]
        by_tag = means(fits.tags, fits.values, own, votes.says.shape[1])
        offsets = fits.values - by_tag[0, fits.tags]
        by_source = means(
            votes.by[fits.reports], offsets, own, max(1, len(votes.names)), fits.reports
        )
        overall = means(0 * fits.tags, offsets, own, 1, votes.rows[fits.reports])[1, 0]
        return cls(by_tag, by_source, float(overall), float(own @ offsets**2 / (own.sum() + 1e-9)))


def means(
    groups: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    n_groups: int,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """Each group's mean and its variance. A cluster lies in one group, and errs as one."""
    totals = np.bincount(groups, weights, n_groups) + 1e-9
    centres = np.bincount(groups, weights * values, n_groups) / totals
    errors = weights * (values - centres[groups])
    shared = errors if clusters is None else np.bincount(clusters, errors)[clusters]
    # One more value, of unit spread, keeps a mean of a few from seeming sure.
    return np.array([centres, (np.bincount(groups, errors * shared, n_groups) + 1) / totals**2])


def readings(evidence: Evidence) -> tuple[Reports, Reports]:
    """The tags as each source gave them, and all of a row's together."""
    votes = evidence.votes
    is_whole = np.bincount(votes.rows, votes.whole, evidence.n_rows) > 0
    return votes, Reports.of(evidence.given, np.arange(evidence.n_rows), 0, is_whole)


@dataclass
class Reference:
    """`usual` has an entry for each of `readings` and each kind of `Fits`, over the learned tags.

    `predictor` made the forecasts, if the model's own did not.
    """

    usual: list[list[Usual]]
    sources: list[str]
    predictor: Any

    @classmethod
    def fit(
        cls, evidence: Evidence, forecasts: Any, weights: np.ndarray, predictor: Any
    ) -> "Reference":
        """From the sample."""

        def usual(votes: Reports) -> list[Usual]:
            return [Usual.fit(own, votes, weights) for own in Fits.of(votes, forecasts)]

        votes, together = readings(evidence)
        apart = usual(votes)
        return cls([apart, usual(together) if votes.names else apart], votes.names, predictor)
