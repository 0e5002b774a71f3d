"""Add verdicts, in any form that users have them, to rows wherever they are kept."""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from labelsieve.data import Dataset, Evidence, Partitions, Reports, Verdict
from labelsieve.data.dataset import row_numbers
from labelsieve.data.tags import rows_of, values_at
from labelsieve.errors import InputError
from labelsieve.io.names import match_columns
from labelsieve.reporting import note, warn
from labelsieve.validation import in_order_of, in_tag_order, index_of, is_frame
from labelsieve.verdicts.lines import COLUMNS, read_table
from labelsieve.verdicts.meaning import said_in
from labelsieve.verdicts.standing import (
    SAID,
    WHOLE,
    agreement,
    as_reports,
    disputes,
    named_cells,
    standing,
)

# Rules between tags may keep a cleaned copy from following a few verdicts.
_VERDICTS_TO_TELL, _MOST_DIFFERING = 60, 0.01


def read_verdicts(path: Any, data: Dataset, positions: np.ndarray | None = None) -> np.ndarray:
    """Read filled-in review sheets as the `verified` matrix of `data`.

    The matrix does not say which tags a row had when it was checked. For data that was cleaned
    since, pass the files themselves as `verified`.

    Parameters
    ----------
    path : path or frame, or a list of them
        A table with the columns `id`, `tag` and `verdict`. Lines may be blank, missing, repeated
        or in any order.
    data : Dataset
    positions : array of int, optional
        If `data` holds only some of the rows, their positions among all.

    Returns
    -------
    float32 array of shape (rows, tags)
        1 for true, 0 for false and NaN for unchecked.
    """
    parts = Partitions.of(data.with_edits())
    said = read_said(parts, path if isinstance(path, list | tuple) else [path], positions)
    evidence = Evidence.of(parts.take().tags)
    return evidence.with_checks(as_reports(said, len(data.tag_names))).verified()


def with_verdicts(parts: Partitions[Dataset], verified: Any) -> Partitions[Dataset]:
    """`verified` is None, a matrix as `audit` takes it, or verdict files or frames."""
    if verified is None:
        return parts
    sources = verified if isinstance(verified, list | tuple) else [verified]
    tag_names = parts.first(attrgetter("tag_names"))
    if all(_is_table(source, tag_names) for source in sources):
        return with_said(parts, read_said(parts, sources))
    if len(parts.spans) > 1:
        raise InputError("on a cluster, verified is a verdict file or a frame of verdicts")
    return _unless_leaked(parts.map(partial(_with_matrix, verified)))


def with_said(parts: Partitions[Dataset], said: pl.DataFrame) -> Partitions[Dataset]:
    """The rows with the checks that `read_said` found."""
    checks = as_reports(said, parts.first(lambda data: len(data.tag_names)))
    return _unless_leaked(parts.map(partial(_with_checks, checks), parts.spans))


def _unless_leaked(parts: Partitions[Dataset]) -> Partitions[Dataset]:
    """Beside votes, a column that was cleaned by these verdicts would seem a flawless source."""
    sources, columns = parts.first(attrgetter("sources", "layout.tags"))
    if len(own := [name for name in sources if name in columns]) == 1 < len(sources):
        n_verdicts, n_differing = parts.total(partial(_against_verdicts, sources.index(own[0])))
        if n_verdicts >= _VERDICTS_TO_TELL and n_differing <= _MOST_DIFFERING * n_verdicts:
            raise InputError(
                f"the column {own[0]!r} matches the verdicts, as a cleaned copy's does, so "
                f"they cannot show how good it is beside the votes; give --ignore {own[0]!r}, "
                "or move it into the votes if it is a source of its own"
            )
    return parts


def _against_verdicts(source: int, data: Dataset) -> tuple[int, int]:
    """The number of verdicts, and of those from which a source differs."""
    votes, verdicts = data.evidence.votes, data.evidence.verdicts
    said = votes.by_row(
        len(data), (votes.says.data > 0) & (votes.by[rows_of(votes.says)] == source)
    )
    is_said = values_at(said, rows_of(verdicts), verdicts.indices)
    return verdicts.nnz, int(np.sum(is_said != (verdicts.data > 0)))


def read_said(
    parts: Partitions[Dataset], sources: Any, positions: np.ndarray | None = None
) -> pl.DataFrame:
    """All that some files or frames say, with notes on what was read and on any disagreement."""
    found = [pl.DataFrame(schema=SAID)]
    for source in sources:
        name = "the verdicts" if is_frame(source) else str(source)
        found.append(read_one(parts, read_table(source), name, positions))
        if found[-1].is_empty():
            warn(f"{name} holds no verdicts yet")
    said = pl.concat(found)
    describe(parts, said)
    return said


def read_one(
    parts: Partitions[Dataset], table: pl.DataFrame, name: str, positions: np.ndarray | None = None
) -> pl.DataFrame:
    """`said_in`, with the table's name in front of any error."""
    try:
        return said_in(table, parts, name, positions)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def describe(parts: Partitions[Dataset], said: pl.DataFrame) -> None:
    """Say what was read, and what is left to settle."""
    if said.is_empty():
        return
    cells = standing(said).unique(["row", "tag"])
    verdicts = cells.filter(pl.col("tag") != WHOLE)["verdict"]
    n_wrong, n_missing = ((verdicts == own).sum() for own in (Verdict.WRONG, Verdict.MISSING))
    note(
        f"Read {(verdicts.abs() == Verdict.RIGHT).sum():,} verdicts ({n_wrong:,} wrong) on "
        f"{cells['row'].n_unique():,} rows. Missing tags: {n_missing:,}; rows searched for missing "
        f"tags: {len(cells) - len(verdicts):,}"
    )
    if sentence := agreement(said):
        note(sentence)
    if len(open_cells := disputes(said).sort("row", "tag")):
        rows, places = np.unique(open_cells["row"], return_inverse=True)
        ids = parts.map(attrgetter("ids")).take(rows)[places].tolist()
        tags = pl.Series(parts.first(attrgetter("tag_names"))).gather(open_cells["tag"])
        note(
            "Where verdicts disagree, the tag counts as unchecked until `review` settles it: "
            + named_cells(pl.DataFrame({"id": ids, "tag": tags}))
        )


def _is_table(source: Any, tag_names: list[str]) -> bool:
    """A frame is a matrix, unless it names its rows or holds a column of verdicts."""
    if not is_frame(source):
        return isinstance(source, str | PathLike)
    own = [str(name) for name in source.columns if name not in tag_names]
    return "id" in own or bool(match_columns(COLUMNS[2:], own))


def _with_matrix(verified: Any, data: Dataset) -> Dataset:
    own = index_of(verified)
    if own is not None and not np.array_equal(own, np.arange(len(data))):
        # Some rows' numbers might count from 0 or from 1.
        is_clear = own.dtype.kind != "i" or not np.array_equal(data.ids, row_numbers(len(data)))
        verified = verified.set_axis(own.astype(str))
        ids = type(verified.index)(data.ids)
        verified = in_order_of(ids, verified, "verified", np.nan if is_clear else None)
    verified = in_tag_order(verified, data.tag_names)
    matrix = verified.to_numpy() if is_frame(verified) else verified
    return replace(data, evidence=data.evidence.with_verified(matrix))


def _with_checks(checks: Reports, data: Dataset, span: range) -> Dataset:
    own = checks.take(np.arange(span.start, span.stop))
    return replace(data, evidence=data.evidence.with_checks(own))
