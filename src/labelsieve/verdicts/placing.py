"""Which row some lines are about, now that rows may have moved, changed or gone.

An id names its row, and the content confirms it. Where ids only count the rows, the content finds
the row. Lines that hold nothing of the content go by their id, unless the tags show that it is off.
"""

import re
from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from labelsieve.data import Dataset, Partitions, Tags
from labelsieve.errors import InputError, quoted
from labelsieve.io.names import fold
from labelsieve.reporting import listening
from labelsieve.verdicts.content import LONGEST_TEXT, describe_rows, row_keys, with_layout
from labelsieve.verdicts.matching import NameFinder

GONE, CHANGED, UNCLEAR = -1, -2, -3

# A few tags may have been added by hand; many mean that the file is about other rows.
_MOST_MISFITS, _MOST_MISFIT_SHARE = 4, 1 / 3
# After rows have moved, this many in a run may still fit their old tags by chance.
_CHANCE_RUN = 5
_MOST_STEPS_BACK = 0.1
_FEWEST_GRID_ROWS, _CLEAR_EVIDENCE = 20, 5.0
_COLUMN_BREAK = re.compile(" / |; ")


@dataclass
class Claim:
    """What a table says of one row. `number` is its `row` cell, and the sets hold tags.

    The row must have the tags in `sure`, and has those in `likely` unless they were added by hand.
    It cannot have those that are `barred`, and has the `condemned` unless it was cleaned.
    """

    id: str
    number: int | None
    key: str | None
    text: str | None
    all_tags: str | None
    named: set[int]
    sure: set[int]
    likely: set[int]
    barred: set[int]
    condemned: set[int]
    at: int = GONE
    by_id: list[int] = field(default_factory=list)

    @property
    def content(self) -> str | None:
        """The key, or else the text, in the form in which rows are offered."""
        return self.key or (self.text and _plain(self.text))


class Offer(NamedTuple):
    """The rows that claims may mean."""

    rows: np.ndarray
    ids: np.ndarray
    keys: np.ndarray
    texts: np.ndarray
    tags: Tags


class Placing:
    """Sets each claim's `at` to its place in `offer`, or to GONE, CHANGED or UNCLEAR."""

    def __init__(self, claims: list[Claim], parts: Partitions[Dataset], names: list[str]) -> None:
        self.claims, self._names = claims, list(map(fold, names))
        self.is_numbered = is_numbered(parts)
        keys = {claim.key for claim in claims if claim.key}
        texts = {_plain(claim.text) for claim in claims if claim.text and not claim.key}
        typed = list(dict.fromkeys(claim.id for claim in claims))
        self.offer = parts.map(
            partial(_offer, typed, keys, texts, self.is_numbered), parts.spans
        ).take()
        finder = NameFinder(self.offer.ids, typed)
        for claim in claims:
            claim.by_id = finder.places(claim.id)
        searched = [claim for claim in claims if claim.content and self.is_numbered]
        self._search(searched)
        for claim in claims:
            if not (claim.content and self.is_numbered):
                claim.at = self._named(claim)
        self._doubt_bare_ids()

    def tags_at(self, at: int) -> set[int]:
        """The tags that an offered row has now."""
        tags = self.offer.tags
        return set(tags.indices[tags.indptr[at] : tags.indptr[at + 1]].tolist())

    def _named(self, claim: Claim) -> int:
        fitting = [at for at in claim.by_id if self._is_alike(claim, at)]
        if len(fitting) <= 1:
            return fitting[0] if fitting else CHANGED if claim.by_id else GONE
        for at in fitting:
            if self.offer.rows[at] + 1 == claim.number:
                return at
        raise InputError(
            f"{claim.id!r} could be any of the ids {quoted(self.offer.ids[fitting], 3)}, since "
            "spreadsheets rewrite numbers; add a `row` column with the row's number, counted from 1"
        )

    def _is_alike(self, claim: Claim, at: int) -> bool:
        """Whether the content is the same, but for columns that only one of the two has."""
        if claim.content is None:
            return True
        now = self.offer.keys[at] if claim.key else self.offer.texts[at]
        split: Callable = (lambda key: key[1:].split("-")) if claim.key else _COLUMN_BREAK.split
        old, new = set(split(claim.content)), set(split(now or ""))
        return old <= new or new <= old or not now

    def _search(self, claims: list[Claim]) -> None:
        """Of several rows with a claim's content, take the one that moved as its neighbours did."""
        holders: dict[str, list[int]] = {}
        for contents in (self.offer.keys, self.offer.texts):
            for at, content in enumerate(contents):
                holders.setdefault(content, []).append(at)
        found = [holders.get(claim.content or "", []) for claim in claims]
        shifts = {
            _number(claim): int(self.offer.ids[own[0]]) - _number(claim)
            for claim, own in zip(claims, found, strict=True)
            if len(own) == 1
        }
        anchors = sorted(shifts)
        steps = np.diff([anchor + shifts[anchor] for anchor in anchors])
        is_in_order = np.count_nonzero(steps < 0) <= _MOST_STEPS_BACK * len(steps)
        for claim, own in zip(claims, found, strict=True):
            number, after = _number(claim), bisect(anchors, _number(claim))
            near = {shifts[anchor] for anchor in anchors[max(after - 1, 0) : after + 1]} or {0}
            moved = [at for at in own if is_in_order and int(self.offer.ids[at]) - number in near]
            if not own:
                claim.at = self._named(claim)
            elif len(moved) == 1 and (near == {0} or not self._is_misfit(claim, moved[0])):
                claim.at = moved[0]
            else:
                fitting = [at for at in own if not self._is_misfit(claim, at)]
                claim.at = fitting[0] if len(fitting) == 1 else UNCLEAR

    def _is_misfit(self, claim: Claim, at: int) -> bool:
        """Whether a row's tags differ from those in the claim in a way that cleaning never does."""
        tags = self.tags_at(at)
        unnamed = [self._names[tag] for tag in tags - claim.named]
        is_unlisted = claim.all_tags and any(name not in claim.all_tags for name in unnamed)
        is_new = is_unlisted and not claim.content
        is_lacking = claim.sure - tags or (unnamed and claim.likely - tags)
        return bool(is_lacking or is_new or (claim.content and claim.barred & tags))

    def _doubt_bare_ids(self) -> None:
        placed = [claim for claim in self.claims if claim.at >= 0]
        # Cleaning takes all the wrong tags. If some are left, the others should be there too.
        if any(claim.condemned & self.tags_at(claim.at) for claim in placed):
            for claim in placed:
                claim.sure |= claim.condemned
        bare = [claim for claim in placed if not claim.content]
        misfits = [self._is_misfit(claim, claim.at) for claim in bare]
        if self.is_numbered:
            self._drop_unrelated([claim for claim in bare if len(claim.named) == len(self._names)])
            # Lines without our own `row` were typed by hand, and a few may well add tags.
            if sum(misfits) > _MOST_MISFITS or any(claim.number for claim in placed):
                self._drop_moved(bare, misfits)
        elif sum(misfits) > max(_MOST_MISFITS, _MOST_MISFIT_SHARE * len(placed)):
            ids = quoted(
                (claim.id for claim, is_off in zip(bare, misfits, strict=True) if is_off), 3
            )
            raise InputError(
                f"on {sum(misfits):,} of its {len(placed):,} rows the tags are not those that were "
                f"checked (ids {ids}); was it made for other data? A tag to add is marked missing"
            )

    def _drop_unrelated(self, claims: list[Claim]) -> None:
        """Verdicts on every tag fit any row, but agree with its tags only if it is their own."""
        claims = sorted((own for own in claims if own.likely), key=_number)
        if len(claims) < _FEWEST_GRID_ROWS:
            return
        true = np.zeros((len(claims), len(self._names)), np.float32)
        for row, claim in zip(true, claims, strict=True):
            row[list(claim.likely)] = 1
        n_kept = _n_related(true, self.offer.tags[[claim.at for claim in claims]].toarray())
        start = _number(claims[n_kept - 1]) if n_kept else -1
        for claim in self.claims if n_kept < len(claims) else ():
            if not claim.content and _number(claim) > start:
                claim.at = UNCLEAR

    def _drop_moved(self, bare: list[Claim], misfits: list[bool]) -> None:
        """A deleted or added row moves all later ones, so none of those is taken on trust."""
        signs = [(_number(claim), is_off) for claim, is_off in zip(bare, misfits, strict=True)]
        signs += [(_number(c), c.at not in c.by_id) for c in self.claims if c.content]
        signs.sort()
        off = [place for place, (_, is_off) in enumerate(signs) if is_off]
        runs = [a for a, b in pairwise(off) if b - a <= _CHANCE_RUN]
        start = signs[max(runs[0] - _CHANCE_RUN, 0)][0] if runs else np.inf
        for claim, is_off in zip(bare, misfits, strict=True):
            if _number(claim) >= start or (is_off and (claim.sure or claim.all_tags)):
                claim.at = UNCLEAR


def _n_related(true: np.ndarray, given: np.ndarray) -> int:
    """How many rows, from the first, surely agree more than any two rows would by chance."""
    true, given, n = true - true.mean(axis=0), given - given.mean(axis=0), len(true)
    agreement = (true * given).sum(axis=1)
    if not (spread := agreement.std()):
        return n
    # The log-evidence that the first so many rows are in place, against none being so.
    evidence = (np.cumsum(agreement).clip(0) / spread) ** 2 / np.arange(1, n + 1) / 2
    if evidence.max() - evidence[-1] > _CLEAR_EVIDENCE:
        return int(np.argmax(evidence > evidence.max() - _CLEAR_EVIDENCE))
    return n if evidence[-1] >= min(n / 40, _CLEAR_EVIDENCE / 2) else 0


def is_numbered(parts: Partitions[Dataset]) -> bool:
    """Whether the ids only count the rows, and so may not stay with them."""
    return parts.total(_first_numbers, parts.spans) in ({"0"}, {"1"})


def claims_of(lines: pl.DataFrame) -> tuple[list[Claim], pl.Series]:
    """The claims in some lines with a `column` for each known tag, and each line's claim."""
    group, column, had = ("id", "number", "key", "text"), pl.col("column"), pl.col("had")
    is_right, is_wrong = pl.col("word") == "right", pl.col("word") == "wrong"
    sets = {
        "named": pl.lit(True),
        "sure": is_right & had,
        "likely": is_right & had.is_null(),
        "barred": is_wrong & ~had,
        "condemned": is_wrong & pl.col("from_audit"),
    }
    grouped = lines.group_by(group, maintain_order=True).agg(
        pl.col("all_tags").first(),
        *(column.filter(own & (column >= 0)).alias(name) for name, own in sets.items()),
    )
    claims = [Claim(*own[:5], *map(set, own[5:])) for own in grouped.iter_rows()]  # type: ignore[call-arg]
    places = grouped.select(group).with_row_index("claim")
    return claims, lines.join(places, group, nulls_equal=True, maintain_order="left")["claim"]


def _plain(text: str) -> str:
    return fold(text[:LONGEST_TEXT])


def _number(claim: Claim) -> int:
    with suppress(ValueError, OverflowError):
        return int(float(claim.id))
    return claim.number or 0


def _first_numbers(data: Dataset, span: range) -> set[str]:
    """What the rows are counted from, or "" if the ids are no count."""
    numbers = pl.Series(data.ids.tolist(), dtype=pl.String).cast(pl.Int64, strict=False)
    firsts = (numbers - pl.int_range(span.start, span.stop, eager=True)).unique()
    return {str(first) for first in firsts} if len(firsts) <= 1 else {""}


def _offer(
    typed: list[str], keys: set[str], texts: set[str], searches: bool, data: Dataset, span: range
) -> Offer:
    finder = NameFinder(data.ids, typed)
    rows = np.array(sorted({row for cell in typed for row in finder.places(cell)}), dtype=int)
    seen = np.arange(len(data)) if searches and (keys or texts) else rows
    contents = np.full((2, len(seen)), None, object)
    if len(seen) and (keys or texts):
        with listening(lambda _: None):
            shown = with_layout(data).take(seen)
        if keys:
            contents[0] = row_keys(shown)
        if texts and (described := describe_rows(shown)):
            contents[1] = list(map(_plain, described))
    is_wanted = [key in keys or text in texts for key, text in contents.T]
    at = np.flatnonzero(np.isin(seen, rows) | np.array(is_wanted, bool))
    rows = seen[at]
    return Offer(
        rows + span.start, data.ids[rows], contents[0, at], contents[1, at], data.tags[rows]
    )
