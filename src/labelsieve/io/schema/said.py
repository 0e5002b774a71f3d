"""What the cells of a column of names say, with the tags still spelled as they are there."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import jmespath
import numpy as np
import polars as pl
from jmespath.exceptions import JMESPathError

from labelsieve.data import Reports
from labelsieve.data.tags import from_cells, rows_of
from labelsieve.errors import InputError
from labelsieve.io.limits import MAX_TAGS, check_limit
from labelsieve.io.names import fold
from labelsieve.io.schema.cells import LITERAL, is_literal, parse_cell
from labelsieve.io.schema.columns import sample_of
from labelsieve.io.schema.form import SCORED, Form, likely_separator
from labelsieve.io.schema.numbers import ANSWERS, parse_numbers
from labelsieve.io.schema.objects import Mention, mentions
from labelsieve.io.table import Table, as_text, factorized, is_list

_PAIRS = {
    "cell": pl.Int64,
    "source": pl.String,
    "is_named": pl.Boolean,
    "tag": pl.String,
    "score": pl.Float64,
}
# Stands for the separator inside a name, while cells are split.
_KEPT = "\x1f"
_FLAGGED = r"(?i)^\s*(.*?\S)\s*[:=]\s*([01]|true|false|yes|no)\s*$"


@dataclass
class Said:
    """Reports on the lines of a table, whose columns are `spellings`.

    Their sources are mere keys or positions unless `is_named`. `is_listed` spellings are all
    tags, in this order, even if no line has them. `blank` marks the lines whose cell is empty.
    A column with empty cells or with lists `needs_no_word` to say that a row has no tags.
    """

    reports: Reports
    spellings: list[str]
    is_named: bool = False
    is_listed: bool = False
    blank: np.ndarray | None = None
    needs_no_word: bool = False


def read_names(table: Table, name: str, form: Form, beside: bool = True) -> Said:
    """Read a column whose cells name tags, and with `beside`, any lists that run beside it."""
    column = _zipped(table, name, form) if beside else table.frame[name]
    inner = getattr(column.dtype, "inner", pl.Struct)
    if is_list(column) and not inner.is_nested() and name not in form.paths:
        codes, blank = np.arange(len(column)), column.is_null().to_numpy()
        pairs, has_lists = _pairs_of(column.cast(pl.List(inner)), codes), True
        if len(holed := pairs.filter(pl.col("tag").is_null())):
            table.refuse(name, codes == holed["cell"][0], "holds a missing value among its tags")
    else:
        codes, cells = factorized(column)
        cells = cells.str.strip_chars()
        has_lists = cells.str.starts_with("[").any()
        pairs, blank = _split(table, name, form, codes, cells), (cells == "").to_numpy()[codes]
    pairs, width = _with_scores(table, name, form, codes, pairs)
    said = _gathered(pairs, codes, [str(at) for at in range(width)])
    return replace(said, blank=blank, needs_no_word=has_lists or bool(blank.any()))


def parse(cell: str, form: Form, path: str | None) -> list[Mention]:
    """All that one cell says. Raises ValueError if that is not tags."""
    value = parse_cell(cell, form.separator or "|")
    try:
        value = jmespath.search(path, value) if path else value
    except (JMESPathError, RecursionError) as error:
        raise ValueError(f"does not fit the path ({str(error).splitlines()[0][:80]})") from error
    if isinstance(value, str):
        value = parse_cell(value, form.separator or "|") if path else [value]
    return [] if value is None else list(mentions(value))


def _pairs_of(lists: pl.Series, cells: np.ndarray) -> pl.DataFrame:
    pairs = pl.DataFrame({"cell": cells, "tag": lists}).filter(pl.col("tag").list.len() > 0)
    pairs = pairs.explode("tag")
    return pairs.with_columns(
        as_text(pairs["tag"]), source=pl.lit(""), is_named=False, score=pl.lit(None, pl.Float64)
    ).select(list(_PAIRS))


def _split(table: Table, name: str, form: Form, codes: Any, cells: pl.Series) -> pl.DataFrame:
    """Only cells that are more than names and separators are parsed one by one."""
    path, separator = form.paths.get(name), form.separator or "|"
    is_special = cells.str.contains("." if path else f"^(?:{LITERAL}|['#])")
    plain = cells.filter(~is_special)
    if whole := form.whole_names:
        plain = plain.str.replace_many(whole, [own.replace(separator, _KEPT) for own in whole])
    pairs = _pairs_of(plain.str.split(separator), np.flatnonzero(~is_special))
    if whole:
        pairs = pairs.with_columns(pl.col("tag").str.replace_all(_KEPT, separator, literal=True))
    parsed = []
    for at, cell in zip(is_special.arg_true(), cells.filter(is_special), strict=True):
        try:
            parsed += [(at, *own) for own in parse(cell, form, path)]
        except ValueError as error:
            table.refuse(name, codes == at, str(error).replace("COLUMN", name))
    if not parsed:
        return pairs
    return pl.concat([pairs, pl.DataFrame(parsed, _PAIRS, orient="row")]).sort(
        "cell", maintain_order=True
    )


def _with_scores(
    table: Table, name: str, form: Form, codes: np.ndarray, pairs: pl.DataFrame
) -> tuple[pl.DataFrame, int]:
    """Read `cat:0.9`, and lists that hold a 0 or 1 for each tag, whose length is also returned."""
    some = sample_of(pairs["tag"].str.strip_chars().replace("", None), 500)
    scores = some.str.extract(SCORED, 2).drop_nulls()
    is_scored = len(scores) > 0.8 * len(some) and scores.str.contains("[.%]").any()
    flags = some.unique().str.extract(_FLAGGED, 1)
    # `cat:0` and `cat:1` are one tag, if all are written so and most come both ways.
    is_flagged = (
        len(some) > 0 and not flags.has_nulls() and flags.is_duplicated().sum() > len(flags) / 2
    )
    if form.settle(f"flags in {name}", is_flagged):
        tag, flag = (pairs["tag"].str.extract(_FLAGGED, group) for group in (1, 2))
        return pairs.with_columns(tag.fill_null(pairs["tag"]), score=_as_shares(flag)), 0
    if form.settle(f"scores in {name}", is_scored):
        tag, score = (pairs["tag"].str.extract(SCORED, group) for group in (1, 2))
        return pairs.with_columns(tag.fill_null(pairs["tag"]), score=parse_numbers(score).values), 0
    if not len(some) or _as_shares(some).null_count() == len(some):
        return pairs, 0
    pairs = pairs.filter(pl.col("tag").str.strip_chars().ne_missing(""))
    pairs = pairs.with_columns(share=_as_shares(pairs["tag"]))
    groups = pairs.drop_nulls("tag").group_by("cell", "source", maintain_order=True)
    lists = groups.agg(pl.len(), are_shares=pl.col("share").is_not_null().all())
    is_hot = lists["are_shares"].all() and lists["len"].n_unique() == 1 and lists["len"][0] > 1
    # Lists of two may also be the tags "0" and "1".
    is_hot = is_hot and (lists["len"][0] > 2 or pairs["share"].to_list() != [0, 1] * len(lists))
    width = form.settle(f"length of {name}", lists["len"][0] if is_hot else 0)
    fits = (pl.col("len") == width) & pl.col("are_shares")
    if len(odd := lists.filter(~fits if width else pl.col("are_shares") & (pl.col("len") > 2))):
        why = "is a list of 0 and 1, but not all cells are such lists, of one length"
        table.refuse(name, codes == odd["cell"][0], why)
    if not width:
        return pairs, 0
    place = (pl.col("tag").cum_count().over("cell", "source") - 1).cast(pl.String)
    return pairs.with_columns(tag=pl.when(pl.col("share") >= 0.5).then(place), score="share"), width


def _as_shares(cells: pl.Series) -> pl.Series:
    words = cells.str.strip_chars().str.to_lowercase().replace({"true": "1", "false": "0"})
    numbers = words.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_between(0, 1).fill_null(True), None)


def _gathered(pairs: pl.DataFrame, codes: np.ndarray, listed: list[str]) -> Said:
    """One report for each line and source, from the pairs of the different cells."""
    n_cells, cells = int(codes.max()) + 1, pairs["cell"].to_numpy()
    by, sources = factorized(pl.concat([pl.Series([""]), pairs["source"]]))
    keys = np.arange(n_cells) * len(sources)
    if len(sources) > 1:
        own = cells * len(sources) + by[1:]
        keys = np.union1d(own, np.delete(keys, cells))
        cells = keys.searchsorted(own)
    tags, spellings = factorized(pl.concat([pl.Series(["", *listed]), pairs["tag"]]))
    check_limit(len(spellings) - 1, 4 * MAX_TAGS, "different spellings of tags")
    tags, scores = tags[1 + len(listed) :] - 1, pairs["score"].fill_null(1).to_numpy()
    scores = np.where(scores > 0, scores, -1).astype(np.float32)[kept := tags >= 0]
    says = from_cells((len(keys), len(spellings) - 1), cells[kept], tags[kept], scores)
    answers, lines = codes, np.arange(len(codes))
    if len(sources) > 1:
        of_line = from_cells((n_cells, len(keys)), keys // len(sources), np.arange(len(keys)))[
            codes
        ]
        answers, lines = of_line.indices, rows_of(of_line)
    by = (keys % len(sources)).astype(np.int32)[answers]
    reports = Reports(sources.to_list(), lines, by, np.ones(len(lines), bool), says[answers])
    return Said(reports, spellings[1:].to_list(), pairs["is_named"].any(), bool(listed))


def holds_lists(column: pl.Series) -> bool:
    """Whether the cells of a column of sources or scores hold several each."""
    if is_list(column) or column.dtype != pl.String:
        return is_list(column)
    cells = column.head(10_000).drop_nulls().unique().head(200).to_list()
    return any(cell[:1] == "[" and is_literal(cell) for cell in cells) or any(
        "|" in cell or ";" in cell for cell in cells
    )


def _zipped(table: Table, name: str, form: Form) -> pl.Series:
    """A column of lists, joined entry by entry with the lists of sources and scores beside it."""
    beside = [
        own for own in (form.source, *form.confidence) if own and holds_lists(table.frame[own])
    ]
    if not beside:
        return table.frame[name]
    columns = [as_text(table.frame[own]).to_list() for own in (name, *beside)]
    marks = [
        form.separator or "|",
        *(likely_separator(filter(None, own)) or "|" for own in columns[1:]),
    ]
    cells = []
    for line, row in enumerate(zip(*columns, strict=True)):
        try:
            lists: list[Any] = [
                parse_cell(cell, mark) if cell else []
                for cell, mark in zip(row, marks, strict=True)
            ]
            cells.append(json.dumps(list(_entries(lists, beside, form))))
        except (ValueError, TypeError) as error:
            why = f"does not pair up with the {beside[0]!r} beside it"
            raise InputError(f"{table.place(line, name)} {why} ({error})") from error
    return pl.Series(name, cells)


def _entries(lists: list[Any], beside: list[str], form: Form) -> Iterator[dict[str, Any]]:
    if any(len(own) not in (0, len(lists[0])) for own in lists):
        raise ValueError("the lists differ in length")
    for tags, *others in zip_longest(*lists):
        entry: dict[str, Any] = {
            "tags": tags if isinstance(tags, list) else [tags] * (tags is not None)
        }
        for column, value in zip(beside, others, strict=True):
            if column == form.source or value is None:
                entry["source" if value is not None else column] = value
            elif fold(str(value)) in ANSWERS:
                entry["answer"] = fold(str(value))
            else:
                entry["score"] = float(value)
        yield entry
