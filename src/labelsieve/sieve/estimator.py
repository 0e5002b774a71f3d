"""The Sieve estimator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from labelsieve.base import Tagger
from labelsieve.data import Dataset, Evidence, Layout, Partitions
from labelsieve.data.parts import stack, take
from labelsieve.data.tags import rows_of
from labelsieve.errors import quoted
from labelsieve.features.terms import FEW_ROWS
from labelsieve.intake import take_in
from labelsieve.reporting import note
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.scaling import Scaler
from labelsieve.sieve.inspection import Inspection
from labelsieve.sieve.reference import Reference
from labelsieve.sieve.scorers.shortlist import LENGTH
from labelsieve.sieve.thresholds import FEWEST_ROWS
from labelsieve.sieve.training import SOLVERS, Settings, Training, train
from labelsieve.sieve.weighting import refine
from labelsieve.validation import (
    Matrix,
    Seed,
    check_choice,
    check_number,
    in_order_of,
    index_of,
    make_rng,
)
from labelsieve.verdicts import with_verdicts

_BLOCK_ROWS = 2048
_SUREST, _SILENT = 50.0, 60.0
# Pairs and pieces cost ten times what words do, and matter most where there is little text.
_RICH_LETTERS, _RICH_ROWS, _RICH_TAGS = 4_000_000, 20_000, 32


class Sieve(Tagger):
    """Learn the chance that each tag is true, from rows with false and missing tags.

    A scorer gives each training row scores that have not seen its own tags. A noise model joins
    them with the given tags, any votes and any verdicts, and the scorer learns again from the
    result. There is nothing to tune. On clean data it is an ordinary calibrated classifier.

    Parameters
    ----------
    expected_tags : float, optional
        The mean number of true tags a row, if you know it. Without it or verdicts, this is the
        least certain thing that Sieve estimates.
    precision : float, optional
        Give each tag its own threshold, at which this share of its uses is right. It needs
        verdicts, votes or `clean`. A tag that cannot reach the target is never given.
    clean : bool
        Take the given tags as the true ones.
    solver : {"auto", "exact", "approximate", "shortlist"}
        "exact" uses the full kernel, in time that grows with the cube of the rows. "approximate"
        uses a low-rank kernel, or a linear model for wide sparse features. "shortlist" scores a few
        tags for each row. "auto" is exact for few rows, and takes shortlists past 400 tags.
    scale : {"auto", "standard", None}
        "auto" weights counts as terms, keeps the relative spreads of many alike columns (such as
        an embedding), and z-scores anything else.
    random_state : int, optional
        Seeds the choice of landmarks, folds and the tuning sample.
    n_jobs : int, optional
        Threads to use; all usable cores by default. It does not change the result.
    verbose : bool
        Whether to show progress bars.

    Attributes
    ----------
    noise_rate_ : array of shape (tags,)
        The chance that a tag is given to a row on which it is not true.
    threshold_ : float
        One half, or lower if rows would otherwise get fewer tags than they are thought to have.
    thresholds_ : array of shape (tags,)
        `predict` gives the tags with a chance above these: `threshold_`, unless `precision` is set.
    solver_ : {"exact", "low-rank", "linear", "shortlist"} or None
        The form that was used; None if no tag varies.

    Examples
    --------
    >>> from labelsieve.noise import make_over_tagged
    >>> X, Y, _ = make_over_tagged()
    >>> Sieve(random_state=0).fit(X, Y).predict_proba(X).shape
    (500, 8)
    """

    def __init__(
        self,
        expected_tags: float | None = None,
        *,
        precision: float | None = None,
        clean: bool = False,
        solver: str = "auto",
        scale: str | None = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.expected_tags = expected_tags
        self.precision = precision
        self.clean = clean
        self.solver = solver
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(  # type: ignore[override]
        self,
        X: Any,
        Y: Any = None,
        verified: Any = None,
        *,
        tag_names: Sequence[str] | None = None,
        layout: Layout | None = None,
        y: Any = None,
    ) -> Self:
        """Learn from features `X`, candidate tags `Y` and any verdicts.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
        Y : matrix of shape (rows, tags), or one list of tag names per row
        verified : array of shape (rows, tags), a frame of verdicts or verdict files, optional
            1 where a tag is checked and true, 0 where it is false, NaN where unchecked.
        tag_names : sequence of str, optional
            Names for the columns of `Y`.
        layout : Layout, optional
            How the columns of `X` were read from a file. `fit_dataset` supplies it.
        y : optional
            scikit-learn's name for `Y`.
        """
        self._forget_fit()
        data = take_in(X, Y if y is None else y, tag_names, layout=layout)
        return self.fit_dataset(data, in_order_of(index_of(X, Y), verified, "verified", np.nan))

    def fit_inspect(
        self,
        X: Any,
        Y: Any = None,
        verified: Any = None,
        *,
        tag_names: Sequence[str] | None = None,
        layout: Layout | None = None,
    ) -> Inspection:
        """Fit as `fit` does, and judge each training row by what the other rows teach."""
        parts = Partitions.of(take_in(X, Y, tag_names, layout=layout), self.n_jobs)
        verified = in_order_of(index_of(X, Y), verified, "verified", np.nan)
        return self.inspect_partitions(with_verdicts(parts, verified)).take()

    def inspect_partitions(
        self, parts: Partitions[Dataset], guide: Partitions[Any] | None = None
    ) -> Partitions[Inspection]:
        """`fit_inspect`, wherever the rows are. `guide` is the user's own probabilities, as CSR."""
        with self._fitting():
            X, evidence = self._prepare(parts)
            learned, judged = np.flatnonzero(self.learned_tags_), None
            if len(learned):
                guide = guide and guide.map(lambda own: own[:, learned])
                judged = self._train(X, evidence, guide, judges=True).judged()
            return X.map(partial(Inspection.of, learned), parts, judged or [None] * len(X.spans))

    @property
    def thresholds_(self) -> np.ndarray:
        if self.precise_thresholds_ is None:
            return np.full(len(self.classes_), self.threshold_)
        return self.precise_thresholds_

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance that each tag is true, as a (rows, tags) matrix."""
        return self.confidence(X)

    def candidate_proba(self, X: Any) -> np.ndarray:
        """The chance that each tag would be given, rightly or not, as a (rows, tags) matrix."""
        true = self.predict_proba(X)
        return true + (1 - true) * self.noise_rate_

    def _rich_letters(self, layout: Layout, n_rows: int, n_tags: int) -> float:
        # Beside an embedding, the pieces that a few rows happen to share only add noise.
        fewest = FEW_ROWS if layout.widths else 0
        return _RICH_LETTERS * min(1, _RICH_TAGS / n_tags) * (fewest <= n_rows <= _RICH_ROWS)

    def _fit_scaler(self, sample: Matrix) -> Scaler:
        scaler = super()._fit_scaler(sample)
        weighted = self.encoder_ is not None and (self.encoder_.terms or self.encoder_.categories)
        return scaler if self.scale != "auto" or weighted else refine(scaler, sample)

    def _prepare(
        self, parts: Partitions[Dataset]
    ) -> tuple[Partitions[Matrix], Partitions[Evidence]]:
        check_choice("solver", self.solver, SOLVERS)
        check_number("precision", self.precision, 0, 1, above=True, words=[None])
        prepared, most = super()._prepare(parts), len(self.classes_)
        check_number("expected_tags", self.expected_tags, 0, most, above=True, words=[None])
        self.solver_: str | None = None
        self.noise_rate_, self.threshold_ = np.zeros(len(self.classes_)), 0.5
        self.precise_thresholds_: np.ndarray | None = None
        self.reference_: Reference | None = None
        return prepared

    @staticmethod
    def _count_tags(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        given, corrected = evidence.given, evidence.corrected()
        return (given + corrected).sum(axis=0), given.multiply(corrected).sum(axis=0)

    def _fit_rows(self, X: Partitions[Matrix], evidence: Partitions[Evidence]) -> None:
        self._train(X, evidence, None, judges=False)

    def _train(
        self,
        X: Partitions[Matrix],
        evidence: Partitions[Evidence],
        guide: Partitions[Any] | None,
        judges: bool,
    ) -> Training:
        expected = self.expected_tags and self.expected_tags - np.count_nonzero(self.always_given_)
        settings = Settings(self.solver, expected, self.precision, self.clean, judges, self.n_jobs)
        training = train(X, evidence, guide, settings, make_rng(self.random_state))
        self.solver_, self.predictor_ = training.fitted.solver, training.fitted.predictor
        self.threshold_, self.reference_ = training.threshold, training.reference
        self.noise_rate_ = self._with_constant_tags(training.noise_rate, 0.0)
        if training.precise_thresholds is not None:
            self.precise_thresholds_ = self._with_constant_tags(training.precise_thresholds, 0.5)
            if len(silent := np.flatnonzero(self.precise_thresholds_ == 1)):
                names = quoted((self.tag_names_[tag] for tag in silent), most=30)
                note(
                    f"Never given, as they do not reach a precision of {self.precision:g} on "
                    f"{FEWEST_ROWS} rows or more: {names}"
                )
        return training

    def _cuts(self) -> np.ndarray:
        return logit(self.thresholds_).clip(max=_SILENT)

    def _in_blocks(self, work: Callable[[Matrix], Any], X: Matrix) -> Any:
        size = _BLOCK_ROWS * (8 if self.solver_ == "shortlist" else 1)
        if X.shape[0] <= size:
            return work(X)
        pieces = blocks(X.shape[0], size)
        return stack(run_tasks(lambda at: work(take(X, at)), pieces, self.n_jobs, "Scoring"))

    def _scores(self, X: Matrix) -> np.ndarray:
        log_odds = self._in_blocks(self.predictor_.log_odds, X)
        return log_odds.clip(-_SUREST, _SUREST, out=log_odds) - self._cuts()[self.learned_tags_]

    def _candidates(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        if self.solver_ != "shortlist":
            return super()._candidates(X)
        listed = self._in_blocks(self.predictor_.listed, X)
        width, always = np.diff(listed.indptr).max(initial=1), np.flatnonzero(self.always_given_)
        shape = X.shape[0], width + len(always)
        scores, tags, rows = np.full(shape, -np.inf), np.zeros(shape, int), rows_of(listed)
        at = rows, np.arange(listed.nnz) - listed.indptr[rows]
        tags[at] = np.flatnonzero(self.learned_tags_)[listed.indices]
        scores[at] = listed.data.clip(-_SUREST, _SUREST) - self._cuts()[tags[at]]
        scores[:, width:], tags[:, width:] = self._constant_scores()[1], always
        return scores, tags

    def _n_candidates(self) -> int:
        return LENGTH if self.solver_ == "shortlist" else super()._n_candidates()

    def confidence_of(self, scores: np.ndarray) -> np.ndarray:
        return self.confidence_at(scores, self.classes_)

    def confidence_at(self, scores: np.ndarray, tags: np.ndarray) -> np.ndarray:
        return expit(scores + self._cuts()[tags])
