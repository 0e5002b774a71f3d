"""Numbers as people type them: 1,234.5 and 1 234,5, (12), 12 kg, yes and no, lists of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from labelsieve.io.table import Table, as_text, is_list

# The last stands for a formula whose result the workbook does not store.
SHEET_ERRORS = (
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#nv", "#wert!", "#no result!"),
)
MISSING = ("", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "?", "-", "--", "—", ".", "\\n")
TRUE_WORDS = ("true", "yes", "wahr", "ja", "vrai", "oui", "verdadero", "sí")
FALSE_WORDS = ("false", "no", "falsch", "nein", "faux", "non", "falso")
FLAGS = {
    **dict.fromkeys([*TRUE_WORDS, "1", "+1", "1.0", "1,0", "y", "t", "x", "✓", "✔", "checked"], 1),
    **dict.fromkeys([*FALSE_WORDS, "0", "0.0", "0,0", "n", "f", "unchecked"], 0),
    **dict.fromkeys(["-1", "-1.0", "−1"], -1),
}
# What is said of a tag that was put to someone. None is no answer.
VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "approve", "approved", "confirmed", "submitted"], 1),
    **dict.fromkeys(["right", "correct", "agree", "present", "relevant", "keep", "applies"], 1),
    **dict.fromkeys(["add", "added", "include", "included"], 1),
    **dict.fromkeys(["delete", "deleted", "exclude", "excluded"], 0),
    **dict.fromkeys(["reject", "rejected", "declined", "denied", "remove", "removed"], 0),
    **dict.fromkeys(["wrong", "incorrect", "disagree", "absent", "irrelevant", "not relevant"], 0),
    **dict.fromkeys(["ignore", "ignored", "skip", "skipped", "discarded", "draft", "?"], None),
    **dict.fromkeys(["unsure", "not sure", "uncertain", "unknown", "maybe", "n/a", "na"], None),
}
ANSWERS = {word: max(0, value) for word, value in FLAGS.items()} | VERDICTS

_EXPONENT = r"(?:e[+-]?[0-9]+)?"
_WITH_POINT = (
    rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[,' ][0-9]{{2,3}})*[,' ][0-9]{{3}})(?:\.[0-9]*)?{_EXPONENT}$"
)
_WITH_COMMA = rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[.' ][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$"
_EITHER = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CURRENCY = r"[$€£¥₹₩]|(?:usd|eur|gbp|chf|r\$) ?"
_PARTS = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<late_sign>-)?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?{_EXPONENT})(?P<end_sign>-)? ?"
    r"(?P<after>[%°$€£¥₹₩\p{L}][\p{L}/.]{0,9}[23]?)?(?P<close>\))?$"
)


@dataclass
class Parsed:
    """A column's numbers. `units` holds what stood beside each, and `bad` marks other text."""

    values: pl.Series
    bad: pl.Series
    units: pl.Series
    ambiguous: pl.Series


def plain_text(column: pl.Series) -> pl.Series:
    """Cells in lower case and plain characters, with null for every way of saying "missing"."""
    text = as_text(column).str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace_many(
        ["−", "–", "’", "\u200b", "\ufeff", "\0"], ["-", "-", "'", "", "", ""]
    )
    text = text.str.strip_chars()
    return text.set(text.is_in([*MISSING, *SHEET_ERRORS]).fill_null(False), None)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the first of these cells show beyond doubt, if they agree."""
    marks = set()
    for cell in islice(cells, 2000):
        digits = cell.strip().lstrip("+-")
        if len(digits) < 40 and not re.match(_EITHER, digits):
            point, comma = (bool(re.match(form, digits)) for form in (_WITH_POINT, _WITH_COMMA))
            if point != comma and digits != ".":
                marks.add("." if point else ",")
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(column: pl.Series, decimal: str | None = None, insist: bool = False) -> Parsed:
    """Read every cell that is a number.

    1.234 and 1,234 follow the rest of their column, or else `decimal`. With `insist`, they follow
    `decimal` whatever the column shows.
    """
    text = plain_text(column).str.strip_prefix("'")
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    digits = parts["digits"]
    point, comma, either = (
        digits.str.contains(form) for form in (_WITH_POINT, _WITH_COMMA, _EITHER)
    )
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    if shows_point != shows_comma and not insist:
        decimal = "." if shows_point else ","
    by_comma = comma & (~point | (decimal == ","))
    bare = digits.str.replace_all("[' ]", "")
    written = (
        bare.str.replace_all(".", "", literal=True)
        .str.replace(",", ".", literal=True)
        .zip_with(by_comma.fill_null(False), bare.str.replace_all(",", "", literal=True))
    )
    negative = pl.any_horizontal(pl.col("open").is_not_null(), pl.col("^.*sign$") == "-")
    value = pl.lit(written.cast(pl.Float64, strict=False))
    value = value * pl.when(negative).then(-1.0).otherwise(1.0)
    value = pl.when(pl.col("after") == "%").then(value / 100).otherwise(value)
    sound = pl.lit(point | comma) & (pl.col("open").is_null() == pl.col("close").is_null())
    words = {**dict.fromkeys(TRUE_WORDS, 1.0), **dict.fromkeys(FALSE_WORDS, 0.0)}
    words |= {
        sign + word: float(sign + "inf")
        for sign in ("", "+", "-")
        for word in ("inf", "infinity", "∞")
    }
    spelled = text.replace_strict(words, default=None, return_dtype=pl.Float64)
    values = parts.select(pl.when(sound).then(value).otherwise(spelled)).to_series()
    return Parsed(
        values.alias(column.name),
        values.is_null() & text.is_not_null(),
        parts.select(pl.coalesce("after", "before").str.strip_chars()).to_series(),
        either.fill_null(False) & (decimal is None),
    )


def read_numbers(
    table: Table, name: str, decimal: str | None, insist: bool = False
) -> tuple[pl.Series, str | None]:
    """A column as numbers, with its unit. Stops at the first cell that is not one beyond doubt."""
    column = table.frame[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return (column if column.dtype.is_float() else column.cast(pl.Float64)), None
    if decimal == "." or (decimal is None and table.separator != ";"):
        plain = as_text(column).cast(pl.Float64, strict=False)
        if not plain_text(column.filter(plain.is_null())).count():
            return plain, None
    parsed = parse_numbers(column, decimal, insist)
    fix = "correct it, give the column to --category, --text or --ignore, or name the --features"
    if parsed.bad.any():
        table.refuse(name, parsed.bad, f"is not a number, as the rest of the column is; {fix}")
    # Only files that are separated by semicolons come from places where 1.234 is a thousand.
    doubtful = parsed.ambiguous & (as_text(column).str.contains(",") | (table.separator == ";"))
    if doubtful.any():
        why = "could have a decimal mark or a thousands mark; give --decimal . or --decimal ,"
        table.refuse(name, doubtful.fill_null(False), why)
    units = parsed.units.fill_null("").set(parsed.values.is_null() | (parsed.values == 0), None)
    counts = units.drop_nulls().rename("unit").value_counts().sort("count", "unit", descending=True)
    if len(counts) > 1:
        odd = (units != counts["unit"][0]).fill_null(False)
        table.refuse(name, odd, f"is not in the same unit as the rest of the column; {fix}")
    return parsed.values, (counts["unit"][0] or None) if len(counts) else None


def read_vectors(table: Table, name: str, width: int | None) -> pl.Series:
    """A column of lists, or of text such as `[0.1, 0.2]`, as arrays of one length."""
    column = table.frame[name]
    if is_list(column) and column.dtype.inner.is_numeric():  # type: ignore[attr-defined]
        inner = pl.Float32 if column.dtype.inner == pl.Float32 else pl.Float64  # type: ignore[attr-defined]
        if isinstance(column.dtype, pl.Array) and width in (None, column.dtype.size):
            return column.cast(pl.Array(inner, column.dtype.size))
        lists = column.cast(pl.List(inner))
    else:
        inner = pl.Float64
        words = (
            plain_text(column)
            .str.replace_all("null|none", "nan")
            .str.extract_all(r'[^\s,;"\[\](){}]+')
        )
        lists = words.cast(pl.List(inner), strict=False)
        unread = (lists.list.drop_nulls().list.len() != words.list.len()).fill_null(False)
        if unread.any():
            table.refuse(name, unread, "is not a list of numbers")
    lengths = lists.list.len().fill_null(0).to_numpy()
    width = width or int(np.bincount(lengths, lengths > 0).argmax())
    if (odd := (lengths != width) & (lengths > 0)).any():
        table.refuse(name, odd, f"has {lengths[odd.argmax()]} numbers, where {width} are expected")
    filled = pl.select(pl.when(pl.Series(lengths > 0)).then(lists)).to_series()
    return filled.list.to_array(max(width, 1)).alias(name)
