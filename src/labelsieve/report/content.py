"""The data that the page's script reads. Rows and tags are referred to by their positions."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from labelsieve.auditing import AuditResult
from labelsieve.auditing.sheet import N_SUGGESTED
from labelsieve.data import Dataset, Verdict
from labelsieve.io import formulas
from labelsieve.report.holding import MOST_PAIRS
from labelsieve.verdicts import describe_rows, row_keys
from labelsieve.verdicts.lines import SAVED_COLUMNS
from labelsieve.verdicts.standing import WHOLE

Rows: TypeAlias = dict[int, dict[str, Any]]

SHORT_TEXT, LONG_TEXT = 300, 20_000

_ALL_TEXT = 4_000_000
# Each of these costs a pass over the data.
_MOST_REASONS, _PICKED_WITH_REASONS = 2500, 200
_SIDES = ("with", "without")
_REASONS = ("similar_share", "weighs_for", "weighs_against", "voted_for", "voted_against")


def about(data: Dataset) -> dict[str, Any]:
    """What no verdict changes."""
    name = data.path.name if data.path else None
    return {
        "name": name,
        # Browsers keep such a name for a download as it is, and a shell needs no quotes.
        "stem": "-".join(re.findall(r"\w+", (name or "").partition(".")[0]))[:60] or "audit",
        "n_rows": len(data),
        "tags": data.tag_names,
        "columns": SAVED_COLUMNS,
        "formula": formulas.FORMULA,
        "number": formulas.NUMBER,
    }


def findings(result: AuditResult) -> dict[str, Any]:
    """The top of the page. What is not known is None."""
    place = {name: at for at, name in enumerate(result.tag_names)}
    estimates = pl.col("^(given|doubt|wrong.*|missing.*)$")
    pairs = result.confusions().with_columns(
        pl.col("tag", "beside").replace_strict(place, return_dtype=pl.Int64)
    )
    return {
        "summary": result.summary(),
        "n_left": None if np.isnan(result.n_left) else round(result.n_left),
        "counts_missing": bool(np.isfinite(result.n_missing.value)),
        "by_tag": _plain(result.by_tag().select(estimates)).to_dict(as_series=False),
        "sources": _plain(result.by_source()).to_dicts(),
        "pairs": _plain(pairs.head(MOST_PAIRS)).to_dicts(),
        "n_pairs": len(pairs),
    }


def judged_rows(result: AuditResult, lists: dict[str, np.ndarray]) -> Rows:
    """The rows of the lists with their cells and reasons, and the similar rows that those quote."""
    held = np.array(list(dict.fromkeys(np.concatenate([*lists.values()]).tolist())), dtype=int)
    rank = pl.col("doubt").rank("ordinal", descending=True).over("row", "given")
    cells = result.cells(held).filter(pl.col("given") | ~pl.col("checked")).with_columns(rank=rank)
    cells = cells.filter(pl.col("given") | (pl.col("rank") <= N_SUGGESTED))
    cells = cells.join(
        _reasons(result, cells, lists), ["row", "tag"], "left", maintain_order="left"
    )
    rows = shown_rows(
        result.data, held, np.clip(_ALL_TEXT // max(len(held), 1), SHORT_TEXT, LONG_TEXT)
    )
    doubt = pl.when(~pl.col("checked")).then(pl.col("doubt").round(4))
    for cell in cells.with_columns(doubt=doubt).drop("given", "checked", "rank").to_dicts():
        known = {name: value for name, value in cell.items() if value is not None}
        rows[known.pop("row")].setdefault("cells", []).append(known)
    quoted = dict.fromkeys(row for own in rows.values() for row in quoted_rows(own))
    return rows | shown_rows(result.data, [row for row in quoted if row not in rows], SHORT_TEXT)


def quoted_rows(row: dict[str, Any]) -> list[int]:
    """The similar rows that are shown with one of `judged_rows`."""
    return [cell[side] for cell in row.get("cells", ()) for side in _SIDES if side in cell]


def shown_rows(data: Dataset, rows: Iterable[int], longest: int = LONG_TEXT) -> Rows:
    """Each row's `id`, `key`, `given` tags, `text` (of which some may be `cut`) and `file`."""
    if not len(rows := np.fromiter(rows, int)):
        return {}
    data = data.take(rows)
    given = np.split(data.tags.indices, data.tags.indptr[1:-1])
    shown = [
        {"id": id, "key": key, "given": tags.tolist()}
        for id, key, tags in zip(data.ids, row_keys(data), given, strict=True)
    ]
    for entry, text in zip(shown, describe_rows(data) or (), strict=False):
        entry |= {"text": text[:longest]} | (
            {"cut": len(text) - int(longest)} if text[longest:] else {}
        )
    # The folders would tell whoever is sent the page about this computer.
    for entry, path in zip(shown, data.images or (), strict=False):
        entry |= {"file": path.name} if path else {}
    return dict(zip(rows.tolist(), shown, strict=True))


def voices(said: pl.DataFrame, own: Any = False) -> dict[int, list[tuple]]:
    """By row, what was said: tag, word, reviewer, how final, and whether it is the viewer's own."""
    words = {int(verdict): verdict.name.lower() for verdict in Verdict}
    word = pl.col("verdict").replace_strict(words, return_dtype=pl.String)
    word = pl.when(tag=WHOLE).then(pl.lit("complete")).otherwise(word)
    by_row: dict[int, list[tuple]] = {}
    for line in said.select("row", "tag", word.alias("word"), "reviewer", "final", own=own).rows():
        by_row.setdefault(line[0], []).append(line[1:])
    return by_row


def _reasons(
    result: AuditResult, cells: pl.DataFrame, lists: dict[str, np.ndarray]
) -> pl.DataFrame:
    def among(name: str, n: int | None = None) -> pl.Expr:
        return pl.col("row").is_in([int(row) for row in lists.get(name, ())[:n]])

    is_first = pl.col("rank") == 1
    is_picked = among("picked", _PICKED_WITH_REASONS) & pl.col("given")
    is_doubted = pl.when("given").then(among("suspects")).otherwise(among("missing") & is_first)
    asked = cells.filter(~pl.col("checked"), is_picked | is_doubted)
    asked = asked.sort(is_picked, is_first, "doubt", descending=True, maintain_order=True)
    asked = asked.head(_MOST_REASONS).select("row", "tag", quotes=is_doubted)
    found = result.reasons(asked["row"].to_numpy(), asked["tag"].to_numpy())
    row_of = {id: row for row, id in enumerate(result.ids)}
    # Only doubted rows quote others, so that a page of picked rows gives away no more.
    examples = {
        side: pl.when("quotes").then(
            pl.Series(list(map(row_of.get, found[f"similar_{side}"])), dtype=pl.Int64)
        )
        for side in _SIDES
    }
    return asked.select("row", "tag", *(own for own in found if own.name in _REASONS), **examples)


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.Float32, pl.Float64).cast(float).round(4).fill_nan(None))
