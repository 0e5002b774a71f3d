"""How a table writes its tags: the columns involved, and the syntax of a cell of names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

import polars as pl

from labelsieve.errors import InputError
from labelsieve.io.names import fold
from labelsieve.io.options import Options
from labelsieve.io.schema.cells import is_literal
from labelsieve.io.schema.columns import sample_of
from labelsieve.io.table import as_text, is_list

Value = TypeVar("Value")

# From the surest to the least sure: a comma may also be part of a name.
SEPARATORS = ("|", ";#", ";", "\n", ",", "；", "，", "、")
SCORED = r"^\s*(.*?\S)\s*[:=( ]\s*([01](?:\.\d+)?|\.\d+|\d{1,3}(?:\.\d+)?%)\)?\s*$"

_SAMPLE_ROWS, _MOST_CELLS = 10_000, 2000
# These are found inside names too, so they separate tags only on request.
_WEAK_MARKS = (" ", "/", "+", "&", ":", "::", ">")
# In fewer cells than this, tags may all differ by chance.
_ENOUGH_CELLS = 30
_LOOKUP = re.compile(r"(\d+;#(?!\d+(;#|$))[^;]+(;#|$))+|((?!\d+;#)[^;]+;#\d+(;#|$))+")


@dataclass
class Form:
    """`separator` is None where each tag has a column of its own.

    `source` names who answered on each line, and `confidence` holds scores or a yes or no.
    `paths` holds the JMESPath, if any, that leads to the tags in a column's cells.
    `whole_names` hold the separator, and are not split at it.
    """

    tags: list[str] = field(default_factory=list)
    truth: list[str] = field(default_factory=list)
    source: str | None = None
    confidence: list[str] = field(default_factory=list)
    paths: dict[str, str] = field(default_factory=dict)
    separator: str | None = None
    whole_names: list[str] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """All that say something of the tags."""
        return [*self.tags, *self.truth, *filter(None, [self.source]), *self.confidence]

    def settle(self, question: str, finding: Value) -> Value:
        """What the first rows showed holds for the rest, so that all parts of a table agree."""
        return self.findings.setdefault(question, finding)


def find_syntax(form: Form, frame: pl.DataFrame, options: Options) -> None:
    """Enter the separator, and the names that hold it."""
    columns = [own for own in frame if not is_list(own) and own.name not in form.paths]
    cells: Counter[str] = Counter()
    for column in columns:
        counts = Counter(as_text(sample_of(column, _SAMPLE_ROWS)).drop_nulls().to_list())
        for cell, count in counts.most_common(_MOST_CELLS):
            cells[cell.strip()] += count
    texts = Counter({cell: n for cell, n in cells.items() if cell and not is_literal(cell)})
    settled = options.settled and options.settled.tag_separator
    form.separator = options.tag_separator or settled or _separator(texts, cells, options)
    if form.separator == ";#" and texts and all(map(_LOOKUP.fullmatch, texts)):
        raise InputError(
            f"cells such as {min(texts)[:60]!r} hold a number beside each name, as SharePoint's "
            "lookups do; export the names alone"
        )
    known = [name for name in options.tag_names or [] if form.separator in name]
    if form.separator == "," and not options.tag_separator:
        known += _names_with_commas(texts, options)
    form.whole_names = sorted(set(known), key=lambda name: (-len(name), name))


def likely_separator(cells: Iterable[str]) -> str | None:
    """The usual separator that most of these cells use. A comma beside a `|` is part of a name."""
    used = Counter(next((mark for mark in SEPARATORS if mark in cell), "") for cell in cells)
    return max(SEPARATORS, key=used.__getitem__) if used.keys() - {""} else None


def _separator(texts: Counter[str], cells: Collection[str], options: Options) -> str:
    trained = options.layout.tag_separator if options.layout else None
    if trained and any(trained in cell for cell in texts):
        return trained
    known = set(map(fold, options.tag_names or []))
    unknown = [cell for cell in texts if not (known and fold(cell) in known)]
    if unknown and all(cell.startswith("__label__") for cell in unknown):
        return "__label__"
    if all(re.fullmatch(r"([#@][^\s,;|]+ *)+", cell) for cell in unknown) and " " in "".join(
        unknown
    ):
        return " "
    if usual := likely_separator(unknown):
        return usual
    if options.tag_names is not None:
        return trained or "|"
    bracketed = [c[1:-1] for c in cells if re.fullmatch(r"\[[^\[\]{}'\",]*[^\W\d][^'\",]*\]", c)]
    if any("," in cell for cell in cells):
        bracketed = []
    return _unusual_separator(set(map(fold, [*texts, *bracketed]))) or "|"


def _unusual_separator(cells: set[str]) -> str | None:
    """`haze primary` is two tags and `New York` one. A mark separates if the pieces recur."""
    runs = Counter(m.strip() or " " for c in cells for m in set(re.findall(r"\b[^\w()]+\b", c)))
    marks = [mark for mark, _ in runs.most_common(5) if mark.strip("-.'’") and mark != " "]
    for mark in [*sorted(marks, key=lambda own: (-runs[own], own)), " "]:
        start = mark if all(cell.startswith(mark) for cell in cells) else ""
        split = {c: [piece.strip() for piece in c.removeprefix(start).split(mark)] for c in cells}
        joined = {cell: own for cell, own in sorted(split.items()) if len(own) > 1 and all(own)}
        firsts = {own[0] for own in split.values()}
        later = [piece for own in joined.values() for piece in own[1:]]
        in_any_place = sum(piece in firsts for piece in later) > len(later) / 2
        are_few = len(firsts | set(later)) < len(cells) and mark in (" ", "/", "+")
        if in_any_place and mark not in _WEAK_MARKS:
            return mark
        if joined and (in_any_place or are_few):
            raise InputError(_may_be_several(next(iter(joined)), mark))
    return None


def _may_be_several(cell: str, mark: str) -> str:
    return (
        f"{cell[:60]!r} may be one tag or several; give --tag-separator {mark!r} "
        "to split such cells, or --tag-separator '|' to keep them whole"
    )


def _names_with_commas(cells: Counter[str], options: Options) -> list[str]:
    """A form's options, such as `Books, films or music`, whose pieces never part."""
    rows = [(cell.split(","), count) for cell, count in cells.items()]
    alone: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    for row, count in rows:
        alone.update(dict.fromkeys(map(str.strip, row), count))
        together.update(dict.fromkeys(pairwise(map(str.strip, row)), count))
    is_capitalised = all(not row[0][:1].islower() for row, _ in rows)
    found = set()
    for row, _ in rows:
        name = row[0].strip()
        for before, piece in pairwise(row):
            first, second = before.strip(), piece.strip()
            count = together[first, second]
            is_lower = is_capitalised and name[:1].isupper() and second[:1].islower()
            is_last_item = re.search(r"(?i)(^| )(and|or|&) |^(etc|inc|ltd)\b", second)
            if is_lower:
                is_one = count == alone[first] > 1 or count == alone[second] > 1
            else:
                is_one = bool(is_last_item) and count == alone[first] == alone[second] > 1
            if is_one or name.count("(") > name.count(")"):
                name += f",{piece.rstrip()}"
            else:
                found.add(name)
                name = second
        found.add(name)
    if whole := sorted(name for name in found if "," in name):
        options.note(
            f"the commas in names such as {whole[0]!r} are kept; --tag-separator , splits them"
        )
    return whole


def refuse_misreading(spellings: dict[str, int], n_tagged: int) -> None:
    """Stop if the tags look like pieces of some syntax, or like something other than tags."""
    broken = [tag for tag in spellings if _is_broken(tag.strip())]
    if len(broken) > max(2, 0.3 * len(spellings)):
        raise InputError(
            f"tags such as {min(broken)[:60]!r} are full of brackets or quotes, so their cells are "
            "in a syntax that is not known; write them as a|b, or give --tag-separator to keep them"
        )
    once = [tag for tag, count in spellings.items() if count == 1]
    if n_tagged >= _ENOUGH_CELLS and len(once) > 0.8 * sum(spellings.values()):
        marks = Counter(mark for tag in once for mark in set(re.findall(r"\b\W+\b", tag)))
        mark = min(marks, key=lambda own: (-marks[own], own), default="")
        if marks[mark] > len(once) / 2:
            cell = min(tag for tag in once if mark in tag)
            raise InputError(f"nearly all tags differ, and {_may_be_several(cell, mark)}")
        if len(once) == len(spellings):
            raise InputError(
                f"no two rows share a tag, such as {min(once)[:60]!r}; name another column with "
                "--tags, or give --tag-separator '|' if these are the tags"
            )


def _is_broken(tag: str) -> bool:
    is_open = any(tag.count(a) != tag.count(b) for a, b in ("()", "[]", "{}")) or tag.count('"') % 2
    return bool(is_open or re.search(r"""[>\])}][<\[({]|['"]\s*(:|=>)|[\[({=]['"]""", tag))
