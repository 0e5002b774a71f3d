"""The lines of a verdict table, as people fill them in."""

import re
from collections.abc import Callable, Collection
from os import PathLike
from typing import Any

import polars as pl

from labelsieve import io
from labelsieve.errors import InputError, quoted
from labelsieve.io.names import fold, match_columns
from labelsieve.io.schema.form import SEPARATORS
from labelsieve.io.schema.frames import as_polars
from labelsieve.io.table import NoRowsError, as_text, factorized
from labelsieve.verdicts.content import KEY_PATTERN

COLUMNS = ("id", "tag", "verdict")
# The columns that labelsieve writes itself. A line may leave any of the later ones blank.
SAVED_COLUMNS = (*COLUMNS, "row", "row_key", "reviewer", "final")
KEEP, ADD = "keep?", "add?"
PLACE = "place in the file"

_KNOWN_COLUMNS = (*SAVED_COLUMNS, "add", "question", "text", "all_tags", "p_wrong", "p_missing")
_WORDS = {
    "right": "right|r|yes|y|true|t|1|1.0|correct|ok|keep|✓|✔|✅",
    "wrong": "wrong|w|no|n|false|f|0|0.0|incorrect|remove|✗|✘|❌",
    "missing": "missing|add",
    "absent": "absent",
    "complete": "complete",
    # Sheets that were pasted together repeat their header.
    "": "|?|-|unsure|not sure|maybe|skip|n/a|na|nan|null|verdict",
}
_MEANING = {spelling: word for word, own in _WORDS.items() for spelling in own.split("|")}
_NOTHING = {"nothing", "none", "no", "n", "-", "–", "0", "false", "complete"}
_SEPARATOR = re.compile("|".join(map(re.escape, SEPARATORS)))


def read_table(source: Any) -> pl.DataFrame:
    """A file or a frame as text, with each line's `PLACE`."""
    if isinstance(source, str | PathLike):
        try:
            return io.read_text_table(source, expected=COLUMNS, row_column=PLACE)
        except NoRowsError:  # As a server leaves it, if no one has marked anything.
            return pl.DataFrame(schema=dict.fromkeys((*COLUMNS, PLACE), pl.String))
    table = pl.DataFrame(as_text(column).fill_null("") for column in as_polars(source))
    if match_columns(COLUMNS, table.columns) == {"id": "id"}:
        # A column for each tag, as in a matrix, in which a 0 says nothing of earlier tags.
        table = table.unpivot(index="id", variable_name="tag", value_name="verdict")
        table = table.with_columns(pl.col("verdict").replace(["0", "false"], "absent"))
    return table.with_columns(pl.format("row {}", pl.int_range(pl.len())).alias(PLACE))


def lines_of(table: pl.DataFrame, tag_names: Collection[str]) -> pl.DataFrame:
    """The lines about each id that has a verdict, with one more for each answer under `add`.

    `word` is right, wrong, complete or "". `had` is whether the row had the tag at the time, and
    is null if the table does not say. `line` is the place in `table`.
    """
    found = match_columns(_KNOWN_COLUMNS, table.columns)
    if missing := [name for name in COLUMNS if name not in found]:
        raise InputError(
            f"a verdict file needs the columns id, tag and verdict; {quoted(missing)} is not "
            f"among {quoted(table.columns[:-1])}"
        )
    cells = {name: pl.col(found[name]) if name in found else pl.lit("") for name in _KNOWN_COLUMNS}
    lines = table.select(**cells, place=PLACE, line=pl.int_range(pl.len()))
    lines = lines.with_columns(
        word=each(lines["verdict"], _word), level=each(lines["final"], _level)
    )
    _refuse(
        lines,
        pl.col("word").is_null(),
        "the verdict {verdict!r} is not understood; write right or wrong, or leave it blank",
    )
    lines = lines.filter(each(lines["verdict"], fold) != "verdict")
    lines = lines.vstack(_added(lines, set(map(fold, tag_names))))
    word, blank = pl.col("word"), lambda name: pl.col(name).str.strip_chars() == ""
    _refuse(lines, (word != "") & blank("id"), "a verdict has no id")
    _refuse(lines, ~word.is_in(["", "complete"]) & blank("tag"), "a verdict has no tag")
    _refuse(
        lines,
        (word != "") & pl.col("level").is_null(),
        "{final!r} under final is not understood; write yes or a number, or leave it blank",
    )
    return _tidied(lines.filter((word != "").any().over("id")))


def each(cells: pl.Series, work: Callable[[str], Any], dtype: Any = pl.String) -> pl.Series:
    """`work` of each cell, done once for each different one."""
    places, different = factorized(cells)
    return pl.Series([work(cell) for cell in different], dtype=dtype).gather(places)


def _word(cell: str) -> str | None:
    return _MEANING.get(fold(cell).rstrip("!\ufe0f"))


def _level(cell: str) -> str | None:
    if number := re.fullmatch(r"(\d{1,15})([.,]0*)?", re.sub(r"[,.' ](?=\d{3}\b)", "", fold(cell))):
        return number[1]
    return {"right": "1", "wrong": "0", "": "0"}.get(_word(cell) or fold(cell))


def _added(lines: pl.DataFrame, known: set[str]) -> pl.DataFrame:
    """An answer under `add` names the other missing tags, and so says that the row is complete."""

    def answers(cell: str) -> list[str]:
        if fold(cell) in known:
            return [cell, ""]
        if fold(cell) in _NOTHING:
            return [""]
        parts = [part for part in _SEPARATOR.split(cell) if fold(part)]
        return [] if _word(cell) == "" else [*parts, ""]

    lines = lines.with_columns(tag=each(lines["add"], answers, pl.List(pl.String)))
    lines = lines.filter(pl.col("tag").list.len() > 0).explode("tag")
    word = pl.when(pl.col("tag") == "").then(pl.lit("complete")).otherwise(pl.lit("missing"))
    return lines.with_columns(word=word, level=pl.lit("0"))


def _tidied(lines: pl.DataFrame) -> pl.DataFrame:
    def filled(name: str) -> pl.Expr:
        return pl.col(name).str.strip_chars().replace("", None)

    def shared(value: pl.Expr, *group: str) -> pl.Expr:
        """A line that was added by hand is about the same row as the others with its id."""
        known = value.drop_nulls()
        return value.fill_null(pl.when(known.n_unique() == 1).then(known.first()).over(group))

    lines = lines.with_columns(
        number=filled("row").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False),
        key=filled("row_key").str.to_lowercase().str.extract(KEY_PATTERN, 0),
        all_tags=each(lines["all_tags"], fold).replace("", None),
        name=each(lines["tag"], fold),
        question=each(lines["question"], fold),
    )
    word, key = pl.col("word"), pl.col("key")
    was_absent = word.is_in(["missing", "absent"]) | filled("p_missing").is_not_null()
    was_listed = pl.col("all_tags").str.contains(pl.col("name"), literal=True)
    had = (
        pl.when(was_absent | (pl.col("question") == ADD))
        .then(False)
        .when(was_listed.is_not_null())
        .then(was_listed)
        .when(key.is_not_null() | filled("p_wrong").is_not_null())
        .then(True)
    )
    # Only beside our other columns is `text` surely the row's, and not someone's note.
    is_ours = pl.coalesce(map(filled, ("row", "all_tags", "p_wrong", "p_missing"))).is_not_null()
    lines = lines.with_columns(had=had, number=shared(pl.col("number"), "id"))
    return lines.select(
        "line",
        "id",
        "tag",
        "name",
        "had",
        "number",
        word.replace({"missing": "right", "absent": "wrong"}),
        key=shared(key, "id", "number"),
        text=shared(pl.when(key.is_null() & is_ours).then(filled("text")), "id", "number"),
        all_tags=shared(pl.col("all_tags"), "id", "number"),
        from_audit=filled("p_wrong").is_not_null(),
        reviewer=pl.col("reviewer").str.strip_chars(),
        final=pl.col("level").cast(pl.Int64).fill_null(0),
    )


def _refuse(lines: pl.DataFrame, bad: pl.Expr, message: str) -> None:
    for line in lines.filter(bad).head(1).to_dicts():
        raise InputError(f"{line['place']}: {message.format(**line)}")
