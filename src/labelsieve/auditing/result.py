"""What an audit found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from labelsieve.auditing import summary
from labelsieve.auditing.estimates import Estimate, WrongCounts, interval
from labelsieve.auditing.evidence import SimilarRows, confused_pairs, similar_rows
from labelsieve.auditing.selection import choose_rows
from labelsieve.io import Dataset
from labelsieve.sieve import Sieve
from labelsieve.validation import Matrix, Seed, TagMatrix, check_number, make_rng

EVIDENCE_LIMIT = 1000


@dataclass(eq=False, repr=False)
class AuditResult:
    """Which given tags are probably wrong, and about how many.

    Attributes
    ----------
    p_wrong : array of shape (rows, tags)
        The chance that a given tag is wrong; 0 or 1 where it was checked; NaN where not given.
    data : Dataset
        The audited rows, with their ids and tag names.
    verified : array of shape (rows, tags), or None
        The verdicts that were used.
    model : Sieve
        The tagger that was fitted along the way.
    """

    p_wrong: np.ndarray
    data: Dataset
    verified: np.ndarray | None
    model: Sieve
    _counts: WrongCounts
    _features: Matrix

    @property
    def tag_names(self) -> list[str]:
        """The name of each column of `p_wrong`."""
        return self.data.tag_names

    @property
    def ids(self) -> np.ndarray:
        """The id of each row of `p_wrong`."""
        return self.data.ids

    @cached_property
    def given(self) -> TagMatrix:
        """Which tags each row was given."""
        return self.data.Y > 0

    @cached_property
    def checked(self) -> TagMatrix:
        """Which given tags have a verdict."""
        if self.verified is None:
            return np.zeros_like(self.given)
        return self.given & ~np.isnan(self.verified)

    @property
    def n_given(self) -> int:
        """The number of given tags, over all rows."""
        return int(np.count_nonzero(self.given))

    @property
    def n_checked(self) -> int:
        """The number of given tags with a verdict."""
        return int(self._counts.checked.sum())

    @property
    def n_wrong(self) -> Estimate:
        """How many given tags are wrong, with a 95% interval (without verdicts, mere limits)."""
        return Estimate(*map(float, self._wrong(axis=(-2, -1))))

    def by_tag(self) -> pl.DataFrame:
        """One line a tag, in the order of `tag_names`.

        The columns are `tag`; the numbers `given` and `checked`; the estimated number `wrong` and
        `share_wrong`; and `false_rate`, the chance that a row gets the tag without deserving it.
        Columns that end in `_low` and `_high` bound 95% intervals.
        """
        given = self.given.sum(axis=0)
        ends = dict(zip(("", "_low", "_high"), self._wrong(axis=-2), strict=True))
        table = {"tag": self.tag_names, "given": given, "checked": self._counts.checked[0]}
        table |= {f"wrong{end}": wrong for end, wrong in ends.items()}
        table["share_wrong"] = ends[""] / np.maximum(given, 1)
        for end, wrong in ends.items():
            table[f"false_rate{end}"] = wrong / np.maximum(len(self.given) - given + wrong, 1)
        return pl.DataFrame(table)

    def suspects(
        self,
        n: int | None = None,
        *,
        evidence: int = EVIDENCE_LIMIT,
        checked: bool = True,
        decimals: int | None = None,
    ) -> pl.DataFrame:
        """The given tags, worst first.

        Parameters
        ----------
        n : int, optional
            List only this many.
        evidence : int
            Fill in the similar rows and the text for this many of the unchecked ones. Each costs
            a pass over the rows.
        checked : bool
            Whether to list the tags that have a verdict.
        decimals : int, optional
            Round the chances, after sorting.

        Returns
        -------
        polars.DataFrame
            `id`, `tag` and `p_wrong`; `checked`, which is `right`, `wrong` or null; the tag's
            `tag_false_rate`; `similar_share`, the share of the ten most similar rows that have
            the tag; `similar_with` and `similar_without`, the id of a similar row with it and of
            one without; `row`, counted from 1; and `text`, if the rows have any.
        """
        check_number("the number of suspects", n, 1, whole=True, words=[None])
        check_number("evidence", evidence, 0, whole=True)
        cells = np.flatnonzero(self.given if checked else self.given & ~self.checked)
        cells = cells[np.argsort(-self.p_wrong.ravel()[cells], kind="stable")[:n]]
        rows, tags = (part.astype(np.uint32) for part in np.divmod(cells, len(self.tag_names)))
        chances, decided = self.p_wrong[rows, tags], self.checked[rows, tags]
        verdicts = pl.Series([None, "right", "wrong"], dtype=pl.String)
        ids = pl.Series(self.ids.tolist(), dtype=pl.String)
        table = pl.DataFrame(
            {
                "id": ids.gather(rows),
                "tag": pl.Series(self.tag_names, dtype=pl.String).gather(tags),
                "p_wrong": chances if decimals is None else chances.astype(float).round(decimals),
                "checked": verdicts.gather(decided * (1 + np.uint8(chances == 1))),
                "tag_false_rate": self.by_tag()["false_rate"].round(4).gather(tags),
            }
        )
        shown = np.flatnonzero(~decided)[:evidence]
        found = self._evidence(rows[shown], tags[shown], ids)
        places = (
            pl.Series(dtype=pl.UInt32)
            .clear(len(table))
            .scatter(shown[: len(found)], range(len(found)))
        )
        table = table.hstack(found.select(pl.all().gather(places))).with_columns(row=rows + 1)
        return table.select(pl.exclude("text"), *(["text"] if "text" in table.columns else []))

    def to_frame(self) -> pl.DataFrame:
        """All of `suspects`. Call `.to_pandas()` on it for pandas."""
        return self.suspects()

    def similar_rows(self, rows: np.ndarray, tags: np.ndarray) -> SimilarRows:
        """The evidence of `suspects` for any cells, as positions; -1 or NaN where there is none."""
        return similar_rows(self._features, self.p_wrong, rows, tags, self.model.n_jobs)

    def confusions(self) -> pl.DataFrame:
        """Pairs of tags that get confused, clearest first.

        `tag` is wrongly given on about `wrong` rows on which `beside` is right, which is `lift`
        times its rate on other rows. `basis` is `checked` where only the fully checked rows were
        counted, and `estimated` where all were. A confusion that follows the features looks like
        a true tag, so it shows only in checked rows.
        """
        return self._confusions

    def cleaned(self, threshold: float = 0.5) -> np.ndarray:
        """The given tags without those whose `p_wrong` is above `threshold`, as 0 and 1.

        Verdicts decide the checked tags, whatever the threshold.
        """
        check_number("threshold", threshold, 0, 1)
        kept = self.p_wrong <= threshold
        if self.verified is not None:
            kept = np.where(np.isnan(self.verified), kept, self.verified == 1)
        return kept.astype(np.int32)

    def rows_to_check(self, n: int = 100, random_state: Seed = 0) -> np.ndarray:
        """The positions of the `n` rows most worth checking next, in the order to check them.

        Rows whose tags all have a verdict, or that have no tags, are never picked.
        """
        check_number("the number of rows", n, 1, whole=True)
        return choose_rows(self.p_wrong, self.given, self.checked, n, make_rng(random_state))

    def summary(self) -> list[str]:
        """The findings in a few plain sentences: how many, how surely, where, and what next."""
        return summary.sentences(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def _wrong(self, axis: int | tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = self._counts
        value, found = counts.expected.sum(axis=axis), counts.found.sum(axis=axis)
        low, high = interval(value, counts.draws.sum(axis=axis))
        # Features cannot tell a wrong tag from a right one that they fail to explain. So until a
        # tag is found wrong all may be right, and until one is found right nearly all may be wrong.
        if (none_right := counts.checked.sum(axis=axis) == found).any():
            by_tag, in_all = self._ceilings
            ceiling = np.maximum(by_tag if np.ndim(value) else in_all, value)
            high = np.where(none_right, np.maximum(ceiling, high * (self.n_checked > 0)), high)
        return value, np.where(found > 0, low, 0), high

    @cached_property
    def _ceilings(self) -> tuple[np.ndarray, float]:
        """Wrong tags, by tag and in all, if each row's are all wrong but perhaps for one."""
        sizes = self.given.sum(axis=1)
        alone = np.where(self.given[sizes == 1], 1 - self.p_wrong[sizes == 1], 0)
        best = 1 - np.fmin.reduce(self.p_wrong, axis=1)[sizes > 0]
        return self.given.sum(axis=0) - alone.sum(axis=0), float(
            sizes.sum() - best.sum(dtype=float)
        )

    def _evidence(self, rows: np.ndarray, tags: np.ndarray, ids: pl.Series) -> pl.DataFrame:
        schema = {"similar_share": pl.Float64, "similar_with": pl.String}
        found = pl.DataFrame(schema=schema | {"similar_without": pl.String})
        if len(rows) and len(ids) > 1:
            similar = self.similar_rows(rows, tags)
            examples = (ids.gather(pl.Series(near).replace(-1, None)) for near in similar[1:])
            columns = [pl.Series(similar.share.round(2), nan_to_null=True), *examples]
            found = pl.DataFrame(dict(zip(found.columns, columns, strict=True)))
        if self.data.layout.columns_of("text"):
            texts = self.data.take(rows[: len(found)]).texts
            found = found.with_columns(text=pl.Series(texts, dtype=pl.String))
        return found

    @cached_property
    def _confusions(self) -> pl.DataFrame:
        names = pl.Series(self.tag_names, dtype=pl.String)
        whole = self.checked.any(axis=1) & (self.checked == self.given).all(axis=1)
        tables = []
        for basis, rows in (("checked", whole), ("estimated", slice(None))):
            pairs = confused_pairs(self.p_wrong[rows], self.given[rows])
            named = {"tag": names.gather(pairs.tag), "beside": names.gather(pairs.beside)}
            tables.append(pl.DataFrame(pairs._asdict() | named).with_columns(basis=pl.lit(basis)))
        return pl.concat(tables).unique(["tag", "beside"], keep="first", maintain_order=True)
