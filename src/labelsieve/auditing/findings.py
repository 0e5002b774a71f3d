"""An audit's conclusions. They rest on sums over the rows, wherever the rows are kept."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from labelsieve.auditing import summary
from labelsieve.auditing.cleaning import Changes, Cleaning, best_threshold, broken_rules
from labelsieve.auditing.confusions import confusions
from labelsieve.auditing.counts import Estimate, count_true, interval
from labelsieve.auditing.guide import spread_guide
from labelsieve.auditing.judged import BLOCK_ROWS, Judged
from labelsieve.auditing.listing import Listing
from labelsieve.auditing.reasons import reasons
from labelsieve.auditing.selection import choose_rows, row_worths
from labelsieve.auditing.sources import by_source
from labelsieve.data import Dataset, Partitions, Tags
from labelsieve.io import read_rules
from labelsieve.reporting import progress
from labelsieve.sieve import Sieve
from labelsieve.sieve.noise.checks import ENOUGH, Marks
from labelsieve.validation import Seed, check_number, make_rng

EVIDENCE_LIMIT = 1000

_STALE_FALL, _STALE_RISE = 0.75, 0.15


class _ByTag(NamedTuple):
    """Sums over the rows. Those with two lines are for the absent cells, and for the given ones."""

    given: np.ndarray
    doubt: np.ndarray
    checked: np.ndarray
    found_true: np.ndarray
    ever_found: np.ndarray
    n_checked_rows: int
    n_voted: int


class Findings:
    """What every audit can say, on one machine or on a cluster."""

    def __init__(
        self, model: Sieve, data: Partitions[Dataset], pred_probs: Any = None, rules: Any = None
    ) -> None:
        """Fit `model` to the rows, and judge each by what the others teach."""
        guide = None if pred_probs is None else spread_guide(pred_probs, data)
        if rules is not None:
            rules = read_rules(rules, *data.first(attrgetter("tag_names", "layout.tag_map")))
        found = model.inspect_partitions(data, guide)
        self.model, self._data, model.rules_ = model, data, rules
        self._features, self._judged = (
            found.map(attrgetter("embedding")),
            data.map(Judged.of, found),
        )
        self._marks = self._judged.total(lambda own: Marks.of(own.evidence))
        marks = self._marks
        self._n_fair = self._judged.total(lambda own: marks.n_fair(own.evidence))
        self._seed = int(make_rng(model.random_state).integers(2**31))

    @property
    def tag_names(self) -> list[str]:
        """The tags, in the order of the model's columns."""
        return self.model.tag_names_

    @cached_property
    def sources(self) -> list[str]:
        """The names of those who gave the tags. Empty if the data names none."""
        return self._data.first(attrgetter("sources"))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self._data.n_rows

    @property
    def n_checked_rows(self) -> int:
        """The number of rows with a verdict."""
        return self._sums.n_checked_rows

    @property
    def n_given(self) -> int:
        """The number of given tags, over all rows."""
        return int(self._sums.given.sum())

    @property
    def n_checked(self) -> int:
        """The number of given tags with a verdict."""
        return int(self._sums.checked[1].sum())

    @property
    def n_voted(self) -> int:
        """The number of given tags on which several sources voted."""
        return self._sums.n_voted

    @property
    def n_wrong(self) -> Estimate:
        """How many given tags are wrong, with a 95% interval.

        Until verdicts support an estimate, the value is NaN and the range is all that is possible.
        """
        return Estimate(*map(float, self._errors(of_given=True, axis=-1)))

    @property
    def n_missing(self) -> Estimate:
        """The same for the true tags that rows lack. It takes rows that were checked whole."""
        return Estimate(*map(float, self._errors(of_given=False, axis=-1)))

    @property
    def n_left(self) -> float:
        """The wrong and missing tags that no verdict has found yet. NaN without an estimate."""
        (found_missing, found_right), sums = self._sums.found_true.sum(axis=1), self._sums
        missing = np.nan_to_num(self.n_missing.value - found_missing)
        return float(self.n_wrong.value - (sums.checked[1].sum() - found_right) + missing)

    def missing(
        self,
        n: int = EVIDENCE_LIMIT,
        *,
        evidence: int = EVIDENCE_LIMIT,
        checked: bool = False,
        decimals: int | None = None,
    ) -> pl.DataFrame:
        """The `n` absent tags that most likely belong, as in `suspects` but with `p_missing`."""
        return pl.concat(self._tables(Listing(False, checked, n), evidence, decimals))

    def by_tag(self) -> pl.DataFrame:
        """One line a tag, in the order of `tag_names`.

        The columns are `tag`; the numbers `given` and `checked`; the estimated number `wrong` and
        `share_wrong`; `false_rate`, the chance that a row gets the tag without deserving it; the
        estimated number `missing`; and `doubt`, the mean of `p_wrong`. Columns that end in `_low`
        and `_high` bound 95% intervals. An estimate is NaN until verdicts support it.
        """
        sums, ends = self._sums, ("", "_low", "_high")
        wrong, missing = (
            dict(zip(ends, self._errors(own, ()), strict=True)) for own in (True, False)
        )
        table = {"tag": self.tag_names, "given": sums.given, "checked": sums.checked[1]}
        table |= {f"wrong{end}": own for end, own in wrong.items()}
        table["share_wrong"] = wrong[""] / np.maximum(sums.given, 1)
        for end, own in wrong.items():
            table[f"false_rate{end}"] = own / np.maximum(self.n_rows - sums.given + own, 1)
        table |= {f"missing{end}": own for end, own in missing.items()}
        return pl.DataFrame(table | {"doubt": sums.doubt / np.maximum(sums.given, 1)})

    def by_source(self) -> pl.DataFrame:
        """One line a source: the `rows` that it saw, the tags `given`, and how reliable it is.

        `precision` is the share of its tags that are true, `hit_rate` the share of the true tags
        that it gives, and `false_rate` that of the false ones. Each has `_low` and `_high` ends,
        and is NaN unless other sources saw the same rows or there are verdicts.
        """
        return self._by_source

    def confusions(self) -> pl.DataFrame:
        """Pairs of tags that get confused, clearest first.

        `tag` is wrongly given on about `wrong` rows on which `beside` is right, which is `lift`
        times its rate on other rows. `basis` is `checked` where only the fully checked rows were
        counted, and `estimated` where all were. It takes verdicts or votes to tell the two apart.
        """
        return self._confusions

    def broken_rules(self) -> pl.DataFrame:
        """The given tags that break a rule: `id`, `tag`, `rule`, `other`, and `row` from 1."""
        work = partial(broken_rules, self.model.rules_)
        return self._data.map(work, self._data.spans).take()

    def rows_to_check(self, n: int = 100, random_state: Seed = 0) -> np.ndarray:
        """The positions of the `n` rows most worth checking next, in the order to check them."""
        check_number("the number of rows", n, 1, whole=True)
        return choose_rows(self._worths[0], self.n_checked_rows, n, make_rng(random_state))

    def expected_errors(self, rows: np.ndarray) -> float:
        """The wrong and missing tags that checking these rows should find, or NaN if unknown."""
        found = np.minimum(self._worths[1][rows].sum(), self.n_left)
        return float(found) if self._is_stated[1] else np.nan

    def changes(self, threshold: float | None = None, *, add: bool = True) -> Changes:
        """What cleaning does: the tags that go, come and vanish, and the rows left empty."""
        given = self._data.map(attrgetter("tags"))
        return Changes.of(given, self._cleaned(threshold, add), self.tag_names)

    def reasons(self, rows: np.ndarray, tags: np.ndarray) -> pl.DataFrame:
        """The evidence of `suspects` for any cells, which are given as positions."""
        cells = np.asarray(rows, int), np.asarray(tags, int)
        return reasons(self.model, self._data, self._features, self._judged, *cells)

    def summary(self) -> list[str]:
        """The findings in a few plain sentences: how many, how surely, where, and what next."""
        return summary.sentences(self)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, for JSON. What is not known is None."""
        return summary.as_dict(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    @cached_property
    def _sums(self) -> _ByTag:
        return self._judged.total_blocks(_sum_by_tag, BLOCK_ROWS)

    @property
    def _is_stated(self) -> np.ndarray:
        return self._n_fair >= ENOUGH

    @cached_property
    def _true(self) -> np.ndarray:
        """The best guess and the draws of each tag's true cells: absent ones, and given ones."""
        return count_true(self._judged, self._marks, self._is_stated, make_rng(self._seed))[:, :, 0]

    def _errors(self, of_given: bool, axis: Any) -> tuple[np.ndarray, ...]:
        side, sums = int(of_given), self._sums
        n_cells = sums.given if of_given else self.n_rows - sums.given
        found = sums.checked[1] - sums.found_true[1] if of_given else sums.found_true[0]
        least, most = found.sum(axis), (found + n_cells - sums.checked[side]).sum(axis)
        if self._is_stated[side]:
            errors = n_cells - self._true[:, 1] if of_given else self._true[:, 0]
            value, low, high = (own.clip(least, most) for own in interval(errors.sum(axis, float)))
            # Rows that were checked before a cleaning say less of what it left in the others.
            ever_wrong = sums.ever_found[1].sum()
            stale = max(0, ever_wrong - (sums.checked[1] - sums.found_true[1]).sum()) / max(
                ever_wrong, 1
            )
            low, high = (
                low - _STALE_FALL * stale * (low - least),
                np.minimum(high + _STALE_RISE * stale * (high - least), most),
            )
            # Until an error is found, there may be none. One that was since cleaned counts.
            return value, np.where(least + sums.ever_found[side].sum(axis) > 0, low, 0), high
        value = np.where(least == most, least, np.nan)
        if of_given and self.model.expected_tags is not None:
            value = sums.doubt.sum(axis)
        return value, 1.0 * least, 1.0 * most

    @cached_property
    def _by_source(self) -> pl.DataFrame:
        return by_source(self._judged, self.sources, self._is_stated)

    @cached_property
    def _confusions(self) -> pl.DataFrame:
        return confusions(self._judged, self._marks, bool(self._is_stated[1]), self.tag_names)

    @cached_property
    def _worths(self) -> tuple[np.ndarray, np.ndarray]:
        threshold = best_threshold(self._judged, np.ones(2, bool))
        return self._judged.map_blocks(partial(row_worths, threshold), BLOCK_ROWS).take()

    def _cleaned(self, threshold: float | None, add: bool) -> Partitions[Tags]:
        check_number("threshold", threshold, 0, 1, words=[None])
        if threshold is None:
            cleaning = Cleaning.best(self._judged, self._n_fair, self._sums.given)
        else:
            cleaning = Cleaning.at(threshold, len(self.tag_names))
        return self._judged.map_blocks(partial(cleaning, add, self.model.rules_), BLOCK_ROWS)

    def _tables(
        self, listing: Listing, evidence: int, decimals: int | None
    ) -> Iterator[pl.DataFrame]:
        """The lines, with reasons for the first `evidence` unchecked ones."""
        check_number("the number of lines", listing.n, 1, whole=True, words=[None])
        check_number("evidence", evidence, 0, whole=True)
        shown = replace(listing, with_checked=False, n=max(1, min(evidence, listing.n or evidence)))
        with progress("Finding reasons", None):
            cells = shown.worst(self._judged, self._data).head(evidence)
            found = self.reasons(cells["row"].to_numpy(), cells["tag"].to_numpy())
        for lines in listing.runs(self._judged, self._data):
            yield self._table(lines, listing.of_given, found, decimals)
            found = found[int((~lines["decided"]).sum()) :]

    def _table(
        self, lines: pl.DataFrame, of_given: bool, found: pl.DataFrame, decimals: int | None
    ) -> pl.DataFrame:
        doubts, decided = lines["doubt"].to_numpy(), lines["decided"].to_numpy()
        verdicts = pl.Series([None, "right", "wrong" if of_given else "missing"], dtype=pl.String)
        table = {
            "id": lines["id"],
            "tag": pl.Series(self.tag_names, dtype=pl.String).gather(lines["tag"]),
            "p_wrong" if of_given else "p_missing": doubts
            if decimals is None
            else doubts.round(decimals),
            "checked": verdicts.gather(decided * (1 + np.uint8(doubts == 1))),
        }
        if of_given:
            table["tag_false_rate"] = (
                self.by_tag()["false_rate"].round(4).fill_nan(None).gather(lines["tag"])
            )
        shown = np.flatnonzero(~decided)[: len(found)]
        places = pl.Series(dtype=pl.UInt32).clear(len(lines)).scatter(shown, range(len(shown)))
        found = found.select(pl.all().gather(places))
        found = found.insert_column(3 + ("image" in found.columns), (lines["row"] + 1).alias("row"))
        keys = [lines["row_key"]] if "row_key" in lines else []
        return pl.DataFrame(table).hstack([*found, *keys])


def _sum_by_tag(judged: Judged) -> _ByTag:
    cells, evidence, n_tags = judged.cells(), judged.evidence, judged.evidence.shape[1]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.tags, values, n_tags)

    whole = evidence.checked_whole
    # A whole check also covers the absent tags that were not listed.
    unlisted = whole.sum() - total(whole[cells.rows])
    checked = [total(cells.checked & ~cells.given) + unlisted, total(cells.checked & cells.given)]
    true = [total(cells.checked * cells.chance * own) for own in (~cells.given, cells.given)]
    doubt, n_rows = total(cells.given * (1 - cells.chance)), len(np.unique(evidence.checks.rows))
    counts = total(cells.given).astype(int), doubt, np.array(checked, int), np.array(true, int)
    is_error = cells.checked & (cells.was_given != cells.chance)
    errors = np.array([total(is_error & own) for own in (~cells.was_given, cells.was_given)])
    return _ByTag(*counts, errors, n_rows, int(np.count_nonzero(cells.voted & cells.given)))
