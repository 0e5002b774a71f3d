"""Read rules between tags, from a table with the columns `tag`, `rule` and `other`."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from labelsieve.data.rules import Rules
from labelsieve.errors import InputError, quoted
from labelsieve.io.formats.streams import naming
from labelsieve.io.names import fold, match_columns
from labelsieve.io.schema.vocabulary import renamed
from labelsieve.io.writing import read_text_table
from labelsieve.reporting import note
from labelsieve.validation import is_frame

_COLUMNS = ("tag", "rule", "other")


def read_rules(source: Any, tag_names: Sequence[str], tag_map: Mapping[str, str]) -> Rules:
    """`source` is a file, a frame, or a list such as `[("cs.LG", "implies", "cs")]`."""
    if isinstance(source, str | PathLike):
        table = read_text_table(source, expected=_COLUMNS)
        with naming(Path(source)):
            return _from_table(table, tag_names, tag_map)
    if not is_frame(source):
        if not all(len(line) == 3 and not isinstance(line, str) for line in source):
            raise InputError("a rule is a tag, 'implies' or 'excludes', and another tag")
        source = pl.DataFrame(list(source), dict.fromkeys(_COLUMNS, pl.String), orient="row")
    return _from_table(read_text_table(source), tag_names, tag_map)


def _from_table(table: pl.DataFrame, tag_names: Sequence[str], tag_map: Mapping[str, str]) -> Rules:
    if len(found := match_columns(_COLUMNS, table.columns)) < len(_COLUMNS):
        raise InputError(f"rules need the columns tag, rule and other, not {quoted(table.columns)}")
    place_of = {fold(name): at for at, name in enumerate(tag_names)}
    known = {*place_of, *tag_map}
    lines = [
        (_names(tags, known), fold(rule), _names(others, known))
        for tags, rule, others in table.select(found[name] for name in _COLUMNS).rows()
    ]
    pairs: dict[str, list[tuple[str, str]]] = {"implies": [], "excludes": []}
    for tags, rule, others in lines:
        if rule not in pairs:
            raise InputError(f"a rule is 'implies' or 'excludes', not {rule!r}")
        if not tags or not (others or (rule == "excludes" and len(tags) > 1)):
            raise InputError(
                f"the rule {rule!r} on {quoted(tags + others)} needs a tag on each side"
            )
        for a, b in product(tags, others) if others else combinations(tags, 2):
            new = renamed(a, tag_map), renamed(b, tag_map)
            # A rule says nothing once one of its tags is dropped, or both are merged.
            if all(new) and (new[0] != new[1] or a == b):
                pairs[rule].append(new)
    if lacking := {
        b for a, b in pairs["implies"] if fold(a) in place_of and fold(b) not in place_of
    }:
        raise InputError(f"they imply tags that the data never has: {quoted(sorted(lacking))}")
    named = {name for own in pairs.values() for pair in own for name in pair}
    if unknown := sorted(name for name in named if fold(name) not in place_of):
        if len(unknown) == len(named):
            raise InputError(f"none of their tags, such as {quoted(unknown, 3)}, is in the data")
        note(f"Rules on tags that the data never has are left out: {quoted(unknown)}")
    implied, excluded = (
        [
            (place_of[fold(a)], place_of[fold(b)])
            for a, b in own
            if {fold(a), fold(b)} <= place_of.keys()
        ]
        for own in pairs.values()
    )
    return Rules.of(implied, excluded, tag_names)


def _names(cell: str, known: set[str]) -> list[str]:
    return [cell] if fold(cell) in known else [name for name in cell.split("|") if name.strip()]
