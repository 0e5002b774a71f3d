"""`check`: do a new batch's tags fit a model as well as its training tags did?"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from labelsieve.data import Dataset, Reports
from labelsieve.errors import InputError, quoted
from labelsieve.intake import take_in
from labelsieve.io.schema.matrices import places_in
from labelsieve.reporting import printable
from labelsieve.sieve.reference import Fits, Usual, means, readings
from labelsieve.sieve.scorers.shortlist import LENGTH

# The chance of a false alarm for the batch, and again for its tags and for its sources.
ALARM = 0.025
# A fall of less than this share of one value's spread is not "clearly worse", in any batch.
TOLERANCE = 0.02

_KINDS = ("given where it is unlikely", "absent where it is likely")
_MOST_SCORED = 256
_SCHEMA = {"name": pl.String, "how": pl.String, "fall": pl.Float64, "z": pl.Float64}


@dataclass
class Check:
    """Whether a batch passed, and what moved.

    Attributes
    ----------
    passed : bool
    z : float
        By how many standard errors the batch fits worse. Past about 2.3, it fails.
    tags, sources : polars.DataFrame
        Those that fit clearly worse, worst first: `name`, `how`, the `fall` in standard deviations,
        and `z`. Tags that the model has never seen are `new`.
    """

    passed: bool
    z: float
    n_rows: int
    tags: pl.DataFrame
    sources: pl.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        tables = {"tags": self.tags.to_dicts(), "sources": self.sources.to_dicts()}
        return {"passed": self.passed, "z": self.z, "n_rows": self.n_rows, **tables}

    def __str__(self) -> str:
        how = "no clearly worse" if self.passed else "clearly worse"
        lines = [
            f"{'Passed' if self.passed else 'Failed'}: the tags of these {self.n_rows:,} rows fit "
            f"the model {how} than its training tags did (z = {self.z:.1f})."
        ]
        for title, table in ("Tags", self.tags), ("Sources", self.sources):
            for (how,), own in table.group_by("how", maintain_order=True):
                lines.append(f"{title}, {how}: {quoted(own['name'])}")
        return "\n".join(map(printable, lines))


def check(model: Any, X: Any, Y: Any = None) -> Check:
    """Ask whether a batch's tags fit a Sieve model clearly worse than its training tags did.

    Parameters
    ----------
    model : fitted Sieve
    X, Y
        A `Dataset`, or features and tags as `fit` takes them.
    """
    check_is_fitted(model)
    if getattr(model, "reference_", None) is None:
        raise InputError(
            "only a Sieve model from labelsieve 0.2 or later can check a batch; train one"
        )
    data, new = _in_tags_of(model, take_in(X, Y))
    reference, witness = model.reference_, copy(model)
    witness.predictor_ = reference.predictor or model.predictor_
    chances = witness.top_scores(data.X, LENGTH if model.solver_ == "shortlist" else _MOST_SCORED)
    chances.data = model.confidence_at(chances.data, chances.indices)
    chances = chances[:, np.flatnonzero(model.learned_tags_)]
    apart, together = (
        list(_compared(votes, chances, usuals, reference.sources, data.tag_names))
        for votes, usuals in zip(readings(data.evidence), reference.usual, strict=True)
    )
    # One source gives fewer tags than several together, so either reading may clear the batch.
    found = [min(pair, key=attrgetter("z")) for pair in zip(apart, together, strict=True)]
    unknown = pl.DataFrame([(name, "new", None, None) for name in new], _SCHEMA, orient="row")
    tags = [*(own.tags for own in found), unknown]
    sources = [own.sources for own in (apart if reference.sources else found)]
    tables = (pl.concat(own).sort("z", descending=True, nulls_last=True) for own in (tags, sources))
    z = max(own.z for own in found)
    return Check(z < _limit(1), z, len(data), *tables)


class _Fall(NamedTuple):
    z: float
    tags: pl.DataFrame
    sources: pl.DataFrame


def _compared(
    votes: Reports, chances: Any, usuals: list[Usual], sources: list[str], tag_names: list[str]
) -> Iterator[_Fall]:
    """For each kind of fit, how far the reports fall short of the usual."""
    known = places_in(sources, votes.names)
    for kind, fits, usual in zip(_KINDS, Fits.of(votes, chances), usuals, strict=True):
        offsets = replace(fits, values=fits.values - usual.by_tag[0, fits.tags])
        everything = 0 * fits.tags, votes.rows[fits.reports], np.array([[0], [usual.overall]])
        by_tag = _falls(offsets, fits.tags, None, usual.by_tag * [[0], [1]], usual)
        before = np.tile([[0], [usual.overall]], max(1, len(votes.names)))
        for source, place in enumerate(known):
            before[:, source] = usual.by_source[:, place] if place >= 0 else before[:, source]
        by_source = _falls(offsets, votes.by[fits.reports], fits.reports, before, usual)
        yield _Fall(
            float(_falls(offsets, *everything, usual)[1][0]),
            _moved(tag_names, kind, *by_tag),
            _moved(votes.names, kind, *by_source[:, : len(votes.names)]),
        )


def _in_tags_of(model: Any, data: Dataset) -> tuple[Dataset, list[str]]:
    """The batch with just the model's learned tags, and the names of those that are new to it."""
    if not data.tags.nnz and not data.unseen_tags:
        raise InputError("the batch has no tags to check")
    is_unnamed = data.tag_names == [str(tag) for tag in model.classes_]
    names = model.tag_names_ if is_unnamed and "0" not in model.tag_names_ else data.tag_names
    learned = [model.tag_names_[tag] for tag in np.flatnonzero(model.learned_tags_)]
    is_new = (places_in(model.tag_names_, names) < 0) & (data.tags.sum(axis=0) > 0)
    new = [*data.unseen_tags, *(names[tag] for tag in np.flatnonzero(is_new))]
    return data.with_columns(places_in(learned, names), learned), list(dict.fromkeys(new))


def _falls(
    fits: Fits, groups: np.ndarray, clusters: np.ndarray | None, before: np.ndarray, usual: Usual
) -> np.ndarray:
    """How far each group's mean fell from `before`: in standard deviations, and in errors."""
    now, spread = (
        means(groups, fits.values, fits.weights, before.shape[1], clusters),
        usual.spread**0.5,
    )
    falls = before[0] - now[0]
    return np.array(
        [falls / (spread + 1e-9), (falls - TOLERANCE * spread) / np.sqrt(now[1] + before[1])]
    )


def _limit(n_tests: int) -> float:
    return float(-ndtri(ALARM / (len(_KINDS) * max(1, n_tests))))


def _moved(names: list[str], how: str, falls: np.ndarray, zs: np.ndarray) -> pl.DataFrame:
    table = pl.DataFrame(
        {"name": names, "how": [how] * len(names), "fall": falls, "z": zs}, _SCHEMA
    )
    return table.filter(pl.col("z") > _limit(len(names)))
