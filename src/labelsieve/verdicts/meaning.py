"""What a table's lines say of the rows and tags as they are now.

The result has a line for each thing said: `row` and `tag` as positions, with the tag `WHOLE` for
"no other tag is missing"; `verdict`, a `Verdict`; `reviewer`; `final`; and the table's `line`.
"""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np
import polars as pl

from labelsieve import io
from labelsieve.data import Dataset, Partitions, Verdict
from labelsieve.data.tags import values_at
from labelsieve.errors import InputError, quoted
from labelsieve.io.names import fold
from labelsieve.reporting import note, warn
from labelsieve.verdicts.lines import each, lines_of
from labelsieve.verdicts.matching import NameFinder
from labelsieve.verdicts.placing import CHANGED, GONE, UNCLEAR, Claim, Placing, claims_of
from labelsieve.verdicts.standing import SAID, WHOLE, named_cells

_UNKNOWN, _DROPPED = -2, -3
_WHY = {
    GONE: "not in the data",
    CHANGED: "changed since",
    UNCLEAR: "moved, or among copies, with nothing to find them by",
}
# A file is for other data if less than this share of its rows is found, of at least so many.
_LEAST_FOUND, _FEW_ROWS = 0.05, 5
_NEARLY_ALL = 0.9
_REPORT = ("row", "reviewer")


def said_in(
    table: pl.DataFrame, parts: Partitions[Dataset], name: str, positions: np.ndarray | None
) -> pl.DataFrame:
    """What a table from `read_table` says. What cannot be placed is set aside, with a warning."""
    tag_names, tag_map = parts.first(attrgetter("tag_names", "layout.tag_map"))
    lines = lines_of(table, [*tag_names, *tag_map])
    if lines.is_empty():
        return pl.DataFrame(schema=SAID)
    lines = lines.with_columns(column=_columns(lines, tag_names, tag_map))
    if positions is not None:
        among = {row + 1: at for at, row in enumerate(positions.tolist(), 1)}
        lines = lines.with_columns(pl.col("number").replace_strict(among, default=None))
    claims, places = claims_of(lines)
    placing = Placing(claims, parts, tag_names)
    _report_lost_rows(claims, name)
    at = np.array([claim.at for claim in claims])[places.to_numpy()]
    lines, at = lines.filter(at >= 0), at[at >= 0]
    columns, tags = lines["column"].to_numpy(), placing.offer.tags
    lines = lines.with_columns(
        row=placing.offer.rows[at],
        has=values_at(tags, at, columns.clip(0)) & (columns >= 0),
        n_given=np.diff(tags.indptr)[at],
    )
    _report_lost_tags(lines, name)
    uses = parts.total(lambda data: data.tags.sum(axis=0))
    lines = _with_wholes(lines, uses).filter(pl.col("word") != "", pl.col("column") >= WHOLE)
    added = lines.filter(pl.col("word") == "right", pl.col("had").is_null(), ~pl.col("has"))
    if len(added):
        note(f"Marked right but not on the row, so taken as missing tags: {named_cells(added)}")
    is_true = pl.col("word") != "wrong"
    was_given = (
        pl.when(is_true)
        .then(pl.col("has") & pl.col("had").fill_null(True))
        .otherwise(pl.col("has") | pl.col("had").fill_null(True))
    )
    lines = _merged(lines.with_columns(true=is_true, was_given=was_given), tag_names, tag_map)
    size = pl.when("was_given").then(int(Verdict.RIGHT)).otherwise(int(Verdict.MISSING))
    verdict = pl.when("true").then(size).otherwise(-size)
    return lines.with_columns(tag="column", verdict=verdict).select(*SAID).cast(SAID)


def _columns(lines: pl.DataFrame, names: list[str], tag_map: Mapping[str, str]) -> pl.Expr:
    finder = NameFinder(names, lines["tag"].unique())

    def column(cell: str) -> int:
        if not (new := io.renamed(cell, tag_map)):
            return _DROPPED
        if len(places := finder.places(new)) > 1 and new not in finder.place_of:
            rivals = quoted((names[place] for place in places), 3)
            raise InputError(f"{cell!r} could be any of the tags {rivals}")
        return finder.place_of.get(new, places[0] if places else _UNKNOWN)

    is_whole = pl.col("word") == "complete"
    return pl.when(is_whole).then(WHOLE).otherwise(each(lines["tag"], column, pl.Int32))


def _with_wholes(lines: pl.DataFrame, uses: np.ndarray) -> pl.DataFrame:
    """A row is whole if someone says so, or answers for each tag that it lacks. Silence is neither.

    A few new tags, with few `uses`, do not count against a file that asked about all the others.
    """
    word, column, had = pl.col("word"), pl.col("column"), pl.col("had")
    says_absent = ((word == "wrong") & ~had).any()
    asked, n_tags = lines.filter(column >= 0)["column"].unique().to_numpy(), len(uses)
    n_answered = column.filter((word != "") & (column >= 0)).n_unique().over(_REPORT)
    is_grid = (n_answered == len(asked)).mean() > 0.5
    is_grid &= bool(uses[asked].sum() >= _NEARLY_ALL * uses.sum())
    lines = lines.with_columns(
        is_full=n_answered >= pl.when(is_grid).then(len(asked)).otherwise(n_tags)
    )
    # Right and wrong for every tag cannot be about given tags only, unless the others are "absent".
    unrecorded = lines.filter(had.is_null(), column >= 0, ~says_absent).unique(_REPORT)
    if len(unrecorded) and 2 * unrecorded["is_full"].sum() > len(unrecorded):
        lines = lines.with_columns(had.fill_null(pl.when("is_full").then("has")))
    absent = column.filter((word != "") & (column >= 0) & ~pl.col("has")).n_unique().over(_REPORT)
    covers = pl.col("is_full") | (absent + pl.col("n_given") >= n_tags)
    was_asked = ((word != "") & ~had).any().over(_REPORT)
    wholes = lines.filter(covers & was_asked).unique(_REPORT, keep="first", maintain_order=True)
    wholes = wholes.with_columns(
        word=pl.lit("complete"), column=WHOLE, line=None, has=False, final=0
    )
    lines = pl.concat([lines, wholes], how="vertical_relaxed")
    # A true tag under an unknown name may be one of those that the row lacks.
    is_open = ((word == "right") & (column == _UNKNOWN)).any().over(_REPORT)
    return lines.filter((column != WHOLE) | ~is_open)


def _merged(lines: pl.DataFrame, names: list[str], tag_map: Mapping[str, str]) -> pl.DataFrame:
    """A merged tag is true if any of its parts is, and false only if none went unjudged."""
    if not tag_map:
        return lines
    parts: dict[str, set[str]] = {}
    for old in {*tag_map, *lines["name"]}:
        parts.setdefault(fold(io.renamed(old, tag_map)), set()).add(old)
    n_parts = pl.Series([len(parts.get(fold(name), ())) for name in names])
    cell = (*_REPORT, "column", "final")
    n_judged = pl.col("name").n_unique().over(cell)
    lines = lines.with_columns(
        pl.when(n_judged > 1).then(pl.col(name).any().over(cell)).otherwise(name).alias(name)
        for name in ("true", "was_given")
    )
    # Someone who judges all of a row's tags has left out only the parts that it lacked.
    is_done = pl.col("column").filter("has").n_unique() >= pl.col("n_given").first()
    share_done = lines.group_by(_REPORT).agg(done=is_done)["done"].mean() or 0
    is_known = (
        (n_judged >= n_parts.gather(lines["column"].clip(0))) | pl.col("true") | ~pl.col("has")
    )
    return lines.filter(is_known | (pl.col("had").fill_null(True) & (share_done >= _NEARLY_ALL)))  # type: ignore[operator]


def _report_lost_rows(claims: list[Claim], name: str) -> None:
    lost = {why: [claim.id for claim in claims if claim.at == why] for why in _WHY}
    n_lost = sum(map(len, lost.values()))
    if len(lost[GONE]) == len(claims):
        raise InputError(f"ids that are not in the data: {quoted(lost[GONE])}")
    causes = "; ".join(
        f"{_WHY[why]}: {len(ids):,} ({quoted(ids, 3)})" for why, ids in lost.items() if ids
    )
    if len(claims) >= _FEW_ROWS and n_lost > (1 - _LEAST_FOUND) * len(claims):
        column = "row_key" if claims[0].key else "text"
        way_out = f" If the ids still hold, delete its {column} column" * bool(lost[CHANGED])
        raise InputError(f"it seems to be for other data. Its rows are {causes}.{way_out}")
    if n_lost:
        rows = "1 row" if n_lost == 1 else f"{n_lost:,} rows"
        warn(f"{name}: set aside the verdicts on {rows}. Rows {causes}")


def _report_lost_tags(lines: pl.DataFrame, name: str) -> None:
    """Cleaning takes away a tag that is always wrong, so only a right one is worth a warning."""
    decided = lines.filter(pl.col("word") != "")
    lost = decided.filter(column=_UNKNOWN)
    names = quoted(lost["tag"].unique(maintain_order=True))
    if not (lost["word"] == "right").any():
        if len(lost):
            note(f"{name}: set aside {len(lost):,} verdicts against tags that are gone: {names}")
    elif len(lost) == len(decided):
        raise InputError(f"tags that are not in the data: {names}")
    else:
        warn(
            f"{name}: set aside {len(lost):,} verdicts on tags that are not in the data: {names}. "
            "If they were renamed, give --tag-map"
        )
