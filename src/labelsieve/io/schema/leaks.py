"""Columns that hold the tags again, in any form and under any name. They must not be features."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from labelsieve.data import KINDS
from labelsieve.io import names
from labelsieve.io.schema.columns import is_prose
from labelsieve.io.schema.flags import flag_names
from labelsieve.io.schema.numbers import FLAGS
from labelsieve.io.schema.tag_columns import ENOUGH_ROWS, cell_tokens, names_tags, stems, tag_copies
from labelsieve.io.schema.tags import Tags
from labelsieve.io.table import Table, as_text

_SAMPLE_ROWS = 1000
_MOST_TAGS, _MOST_NAMES = 100, 15
_FEWEST_PAIRS, _FEWEST_SETS = 20, 10
# How closely a column must follow a tag to be a copy of it, and to be a noisy version.
_COPY, _VERSION = 0.97, 0.6


def leaking_columns(
    table: Table, columns: list[str], kinds: dict[str, str], tags: Tags
) -> set[str]:
    """Those of `columns` that name the tags, or that follow them as no honest feature does."""
    columns = [name for name in columns if kinds[name] in KINDS]
    found = {name for _, group in tag_copies(table, tags.names, columns) for name in group}
    columns = [name for name in columns if kinds[name] != "text" or not is_prose(table.frame[name])]
    worded = [name for name in columns if kinds[name] != "number"]
    known = set(map(names.fold, [*tags.names, *tags.census.spellings])) if worded else set()
    found.update(name for name in worded if names_tags(table.frame[name], known))
    if tags.n_items < ENOUGH_ROWS or found.issuperset(columns):
        return found
    rows = np.arange(0, tags.n_items, max(1, tags.n_items // _SAMPLE_ROWS))
    frame, votes = table.frame[rows], tags.votes.take(rows)
    given = votes.by_row(len(rows), votes.says.data > 0)
    counts = given.sum(axis=0)
    common = np.argsort(-counts, kind="stable")[:_MOST_TAGS]
    common = common[(counts[common] > 2) & (counts[common] < len(rows) - 2)]
    if not len(common):
        return found
    Y, sizes = given[:, common].toarray(), given.sum(axis=1)
    spelled = [tags.names[at] for at in common]
    has_content = any(kind in ("text", "vector") for kind in kinds.values())
    numbers = [name for name in columns if kinds[name] == "number" and name not in found]
    followers = (
        _following_numbers(frame[numbers], Y, sizes, spelled, has_content) if numbers else set()
    )
    followers |= _set_codes(frame[numbers], given) if numbers else set()
    for column in (frame[name] for name in worded if name not in found):
        is_list_of_numbers = kinds[column.name] == "vector"
        if is_list_of_numbers and _is_score_list(column, Y, sizes, len(tags.names)):
            followers.add(column.name)
        is_wording = not (is_list_of_numbers or names.is_named(column.name, names.TEXT_NAME))
        if is_wording and (_are_codes(column, Y) or _spells(column, spelled, Y)):
            followers.add(column.name)
    # If nothing else is left, the tags were made from these columns, and not the other way round.
    is_all = all(
        name in found or name in followers for name, kind in kinds.items() if kind in KINDS
    )
    return found if is_all else found | followers


def _following_numbers(
    frame: pl.DataFrame, Y: np.ndarray, sizes: np.ndarray, tags: list[str], has_content: bool
) -> set[str]:
    """Copies of single tags, counts of the tags, and sets of scores or votes, one for each tag."""
    texts = [own for own, dtype in frame.schema.items() if dtype == pl.String]
    frame = frame.with_columns(_as_numbers(frame[name]) for name in texts) if texts else frame
    X = frame.to_numpy().astype(float, copy=False)
    kept = np.flatnonzero(~(X < 0).any(axis=0))
    if not len(kept):
        return set()
    X, columns = np.nan_to_num(X[:, kept], posinf=0), np.array(frame.columns)[kept]
    is_copy = _correlations(X > 0, Y).max(axis=1, initial=0) > _COPY
    is_copy |= (sizes[:, None] == X).all(axis=0) & (len(set(sizes)) > 2)
    closeness = _correlations(X, Y)
    is_version = closeness.max(axis=1, initial=0) > _VERSION
    words = [f"_{own}_" for own in stems(flag_names(tags))]
    best = closeness.argmax(axis=1)
    is_namesake = [
        words[at] in f"_{names.snake(name)}_" for name, at in zip(columns, best, strict=True)
    ]
    is_score = is_version & (np.array(is_namesake, bool) | ((X.max(axis=0) <= 1) & has_content))
    if len(set(best[is_score])) < max(2, 0.7 * Y.shape[1]):
        is_score[:] = False
    found = columns[is_copy | is_score].tolist()
    if len(found) > 1:  # The columns of rare tags go with the rest of their set.
        affixes = {
            names.snake(name).replace(words[at][1:-1], "")
            for name, at, own in zip(columns, best, is_copy | is_score, strict=True)
            if own
        }
        if len(affixes) == 1 and (affix := affixes.pop()):
            found += [
                n
                for n in frame.columns
                if names.snake(n).startswith(affix) or names.snake(n).endswith(affix)
            ]
    return set(found)


def _set_codes(frame: pl.DataFrame, given: Any) -> set[str]:
    """Numbers that stand for a row's whole set of tags, such as a bit mask or `104,101`."""
    keys = given @ np.random.default_rng(0).random(given.shape[1])
    order = np.argsort(keys, kind="stable")
    order = order[keys[order] > 0]
    is_same = np.isclose(np.diff(keys[order]), 0, atol=1e-12)
    if is_same.sum() < _FEWEST_PAIRS or (~is_same).sum() < _FEWEST_SETS:
        return set()
    texts = [own for own, dtype in frame.schema.items() if dtype == pl.String]
    X = frame.with_columns(frame[name].rank("dense") for name in texts).to_numpy()[order]
    is_equal = X[1:] == X[:-1]
    # A list of codes may come in any order.
    is_code = (is_equal[is_same].mean(axis=0) > 0.5) & (is_equal[~is_same].mean(axis=0) < 1 - _COPY)
    return set(np.array(frame.columns)[is_code].tolist())


def _as_numbers(column: pl.Series) -> pl.Series:
    flags = column.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Float64)
    return flags.fill_null(column.str.replace(",", ".").cast(pl.Float64, strict=False))


def _is_score_list(column: pl.Series, Y: np.ndarray, sizes: np.ndarray, n_tags: int) -> bool:
    """Whether the lists have a number for each given tag, or one that follows each tag."""
    first = cell_tokens(as_text(column.drop_nulls().head(1)).to_list())
    if not first or len(first[0]) > max(n_tags, 2 * sizes.max()) + 10:
        return False
    cells = cell_tokens(as_text(column).to_list())
    lengths = np.array(list(map(len, cells)))
    if len(set(sizes)) > 1 and (lengths == sizes).mean() > _COPY:
        return True
    if (width := int(lengths.max())) < n_tags:
        return False
    lists = pl.Series([cell + ["0"] * (width - len(cell)) for cell in cells])
    X = np.nan_to_num(lists.cast(pl.Array(pl.Float64, width), strict=False).to_numpy())
    return bool(X.min() >= 0 and (_correlations(X, Y).max(axis=0) > _VERSION).mean() > 0.7)


def _are_codes(column: pl.Series, Y: np.ndarray) -> bool:
    """Whether the cells are the tags in other words."""
    cells = cell_tokens(as_text(column).to_list())
    counts = Counter(token for cell in cells for token in cell)
    common = [token for token, count in counts.most_common(2 * _MOST_TAGS) if count > 2]
    if Y.shape[1] < 4 or len(common) < 0.9 * Y.shape[1]:
        return False
    place = {token: at for at, token in enumerate(common)}
    X = np.zeros((len(cells), len(common)))
    for row, cell in enumerate(cells):
        X[row, [place[token] for token in cell if token in place]] = 1
    # Each code comes with one tag always, and no two codes with the same.
    precision = X.T @ Y / X.sum(axis=0)[:, None]
    best = np.where(precision > _COPY, _correlations(X, Y), -1).argmax(axis=1)
    implies = precision.max(axis=1) > _COPY
    n_covered = len(set(best[implies]))
    return bool(implies.mean() > 0.9 and n_covered >= 0.8 * max(Y.shape[1], implies.sum()))


def _spells(column: pl.Series, tags: list[str], Y: np.ndarray) -> bool:
    """Whether the cells hold the names of their rows' tags, among whatever else."""
    cells, tags = as_text(column).fill_null("").str.to_lowercase(), tags[:_MOST_NAMES]
    X = np.array([cells.str.contains(tag.lower(), literal=True) for tag in tags]).T
    return bool(np.median(_correlations(X, Y).diagonal()) > 0.5)


def _correlations(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Of each column of `X` with each of `Y`."""
    centred = [own - own.mean(axis=0) for own in (X.astype(float), Y.astype(float))]
    with np.errstate(over="ignore", invalid="ignore"):
        x, y = (own / np.maximum(np.linalg.norm(own, axis=0), 1e-12) for own in centred)
    return np.nan_to_num(x.T @ y)
