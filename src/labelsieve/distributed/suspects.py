"""An audit's suspects, sorted and given their evidence on the workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from distributed import Future

from labelsieve.auditing.evidence import N_NEAREST, nearest_rows, similar_rows
from labelsieve.auditing.findings import evidence_table, worst_cells
from labelsieve.distributed.cluster import Cluster
from labelsieve.distributed.moving import Piece, deal, fetch
from labelsieve.distributed.verdicts import Verdicts
from labelsieve.validation import Matrix, TagMatrix

CELLS_A_RUN = 2**20

_DRAWS_A_RUN = 64


@dataclass
class Judged:
    """Each partition's scaled features, final `p_wrong`, and `row_labels`."""

    cluster: Cluster
    spans: list[range]
    verdicts: Verdicts | None
    X: list[Future]
    p_wrong: list[Future]
    labels: list[Future]

    def sorted_cells(self, n: int | None, with_checked: bool) -> Iterator[pl.DataFrame]:
        """Yield `worst_cells` of the whole folder, a run at a time.

        Random cells mark where one run ends and the next begins. Each run is dealt to one task.
        """
        cluster, cells = self.cluster, self._cells(n, with_checked)
        draw = partial(_draw_keys, _DRAWS_A_RUN / CELLS_A_RUN)
        keys = np.sort(np.concatenate(cluster.gather(cluster.map(draw, self.spans, cells))))
        cuts = keys[_DRAWS_A_RUN::_DRAWS_A_RUN]
        runs = deal(cluster, cluster.map(partial(_label, cuts), cells), range(len(cuts) + 1))
        runs = cluster.map(lambda run: _sorted(run[1]), runs)
        del cells
        left = np.inf if n is None else n
        for run in cluster.stream(runs):
            yield run.head(int(min(left, len(run))))
            if (left := left - len(run)) <= 0:
                return

    def evidence(self, n: int, n_jobs: int | None) -> pl.DataFrame:
        """Similar rows for the `n` worst unchecked tags, searched for in every partition."""
        cluster, spans = self.cluster, self.spans
        cells = cluster.fold(self._cells(n, False), lambda a, b: _sorted(a.vstack(b)).head(n))
        rows, tags = cells["row"].to_numpy().astype(int), cells["tag"].to_numpy()
        near = own = np.unique(rows)
        if len(rows):
            [queries] = fetch(cluster, spans, own, self.X)
            near, _ = cluster.fold(cluster.map(partial(_search, queries), spans, self.X), _nearer)
        # Among these few rows, each suspect has the same neighbours as among all.
        few = np.union1d(own, near[near >= 0])
        X, p_wrong, labels = fetch(cluster, spans, few, self.X, self.p_wrong, self.labels)
        rows, has_others = np.searchsorted(few, rows), len(rows) and spans[-1].stop > 1
        similar = similar_rows(X, p_wrong, rows, tags, n_jobs) if has_others else None
        return evidence_table(similar, labels["id"], labels[rows])

    def _cells(self, n: int | None, with_checked: bool) -> list[Future]:
        work = partial(_cells, self.verdicts, n, with_checked)
        return self.cluster.map(work, self.spans, self.p_wrong, self.labels)


def given_and_checked(
    verdicts: Verdicts | None, span: range, p_wrong: np.ndarray
) -> tuple[TagMatrix, TagMatrix]:
    """Which of a partition's tags are given, and which of those have a verdict."""
    given = ~np.isnan(p_wrong)
    return given, given & (False if verdicts is None else ~np.isnan(verdicts.of_span(span)))


def _cells(
    verdicts: Verdicts | None,
    n: int | None,
    with_checked: bool,
    span: range,
    p_wrong: np.ndarray,
    labels: pl.DataFrame,
) -> pl.DataFrame:
    given, checked = given_and_checked(verdicts, span, p_wrong)
    listed = given if with_checked else given & ~checked
    cells = worst_cells(p_wrong, listed, checked, labels["id"], n)
    return cells.with_columns(pl.col("row") + span.start)


def _sorted(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.sort("p_wrong", "row", "tag", descending=[True, False, False])


def _keys(cells: pl.DataFrame) -> np.ndarray:
    """Complex numbers sort by their real part first, so that even ties are cut by row."""
    return -cells["p_wrong"].to_numpy() + 1j * cells["row"].to_numpy()


def _draw_keys(share: float, span: range, cells: pl.DataFrame) -> np.ndarray:
    return _keys(cells)[np.random.default_rng(span.start).random(len(cells)) < share]


def _label(cuts: np.ndarray, cells: pl.DataFrame) -> Piece:
    return np.searchsorted(cuts, _keys(cells), "right").astype(np.int32), cells


def _search(queries: Matrix, span: range, X: Matrix) -> Piece:
    near, distances = nearest_rows(X, queries, 1)
    return np.where(near >= 0, near + span.start, -1), distances


def _nearer(earlier: Piece, later: Piece) -> Piece:
    near, distances = (np.hstack(both) for both in zip(earlier, later, strict=True))
    best = np.argsort(distances, axis=1, kind="stable")[:, :N_NEAREST]
    return np.take_along_axis(near, best, 1), np.take_along_axis(distances, best, 1)
