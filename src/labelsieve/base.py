"""The contract that every method shares: input checks, tag names and prediction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from labelsieve import metrics
from labelsieve.data import Dataset, Evidence, Layout, Partitions
from labelsieve.data.tags import dense_view
from labelsieve.errors import InputError, quoted
from labelsieve.features.encoder import checked_matrix, encoded
from labelsieve.intake import take_in
from labelsieve.reporting import verbosely, warn
from labelsieve.runtime.threads import serial_blas
from labelsieve.scaling import Scaler
from labelsieve.tagging import Tagging
from labelsieve.validation import Matrix, TagMatrix
from labelsieve.verdicts import with_verdicts


class Tagger(Tagging, ClassifierMixin, BaseEstimator):
    """Base class of all methods. A subclass has a `scale` setting, `_fit` and `_scores`.

    Both hooks see scaled features (dense, or CSR if mostly zero) and only the tags that vary
    between rows. They run with BLAS on one thread: use `threads.run_tasks` for more.

    Attributes
    ----------
    tag_names_ : list of str
        The names that `Y` carried, or the column numbers as text.
    classes_ : array of shape (tags,)
        `arange(tags)`.
    learned_tags_ : boolean array of shape (tags,)
        False for a tag on no row or on every row, which gets a constant score.
    """

    scale: str | None
    # Whether `_fit` gets the tags as a CSR array.
    takes_sparse_tags: ClassVar[bool] = False

    def fit(
        self,
        X: Any,
        Y: Any = None,
        *,
        tag_names: Sequence[str] | None = None,
        layout: Layout | None = None,
        y: Any = None,
    ) -> Self:
        """Learn from features `X` and candidate tags `Y`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            A data frame may also hold categories, text, lists of numbers and missing values.
            Without `Y`, it is a `Dataset` or a frame that also holds the tags.
        Y : matrix of shape (rows, tags), or for each row a list of tag names or `"a|b"`
            A matrix holds 0/1, ±1 or booleans.
        tag_names : sequence of str, optional
            Names for the columns of `Y`.
        layout : Layout, optional
            How the columns of `X` were read from a file. `fit_dataset` supplies it.
        y : optional
            scikit-learn's name for `Y`.
        """
        self._forget_fit()
        return self.fit_dataset(take_in(X, Y if y is None else y, tag_names, layout=layout))

    def fit_dataset(self, data: Dataset, verified: Any = None) -> Self:
        """Learn from a loaded file, with its names, its votes and any verdicts."""
        parts = Partitions.of(data.with_edits(), getattr(self, "n_jobs", None))
        return self.fit_partitions(with_verdicts(parts, verified))

    def fit_partitions(self, parts: Partitions[Dataset]) -> Self:
        """Learn from rows wherever they are kept. Every other way to fit leads here."""
        with self._fitting():
            X, evidence = self._prepare(parts)
            if self.learned_tags_.any():
                self._fit_rows(X, evidence)
        return self

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """Average precision of the tag ranking against the tags `y`."""
        if sample_weight is not None:
            raise InputError("every row counts the same in `score`, so it takes no sample_weight")
        return metrics.average_precision_scorer(self, X, y)

    def _decisions(self, X: Matrix) -> np.ndarray:
        constants = np.where(self.always_given_, *self._constant_scores()[::-1])
        if not self.learned_tags_.any():
            return np.tile(constants, (X.shape[0], 1))
        with serial_blas(), verbosely(bool(getattr(self, "verbose", False))):
            return self._with_constant_tags(self._scores(X), constants)

    def _fit_rows(self, X: Partitions[Matrix], evidence: Partitions[Evidence]) -> None:
        """A method that learns from votes and verdicts, or leaves rows in place, does it here."""
        tags = evidence.map(Evidence.corrected).take()
        self._fit(X.take(), tags if self.takes_sparse_tags else dense_view(tags, bool))

    def _fit(self, X: Matrix, Y: TagMatrix) -> None:
        raise NotImplementedError

    def _scores(self, X: Matrix) -> np.ndarray:
        """Scores of the learned tags, above 0 where the tag is predicted."""
        raise NotImplementedError

    def _constant_scores(self) -> tuple[float, float]:
        """Scores for a tag on no row and for one on every row, outside the range of the rest."""
        return -100.0, 100.0

    @staticmethod
    def _count_tags(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """For each tag, the rows that may have it and those that surely do."""
        counts = evidence.corrected().sum(axis=0)
        return counts, counts

    def _with_constant_tags(self, values: np.ndarray, fill: Any) -> np.ndarray:
        """Widen the last axis of `values` from the learned tags to all tags."""
        shape = (*values.shape[:-1], len(self.learned_tags_))
        widened = np.full(shape, fill, dtype=np.result_type(values, fill))
        widened[..., slice(None) if self.learned_tags_.all() else self.learned_tags_] = values
        return widened

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit starts afresh, and leaves nothing behind if it fails."""
        self._forget_fit()
        try:
            with serial_blas(), verbosely(bool(getattr(self, "verbose", False))):
                yield
        except BaseException:
            self._forget_fit()
            raise

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _prepare(
        self, parts: Partitions[Dataset]
    ) -> tuple[Partitions[Matrix], Partitions[Evidence]]:
        """Learn what all methods share. Returns scaled features, and the learned tags' evidence."""
        layout, names = parts.first(attrgetter("layout", "tag_names"))
        self.encoder_, X = encoded(
            parts.map(attrgetter("X")), layout, self._rich_letters(layout, parts.n_rows, len(names))
        )
        # One gap makes the whole a frame, in which a list of numbers is one column.
        self.n_features_in_ = parts.total(lambda data: data.X.shape[1], combine=min)
        self.scaler_ = self._fit_scaler(X.sample(Scaler.SAMPLE_ROWS))
        evidence = parts.map(attrgetter("evidence"))
        possible, sure = evidence.total(self._count_tags)
        if not possible.any():
            raise InputError("no row has a tag, so there is only one class and nothing to learn")
        self.tag_names_, self.classes_ = list(names), np.arange(len(names))
        self.learned_tags_ = (possible > 0) & (sure < parts.n_rows) & (parts.n_rows > 1)
        self.always_given_ = (possible == parts.n_rows) & ~self.learned_tags_
        if not self.learned_tags_.all():
            self._warn_of_constant_tags()
            places = np.where(self.learned_tags_, np.cumsum(self.learned_tags_) - 1, -1)
            narrow = partial(Evidence.with_columns, places=places, n_tags=places.max() + 1)
            evidence = evidence.map(narrow)
        return X.map(self.scaler_.transform), evidence

    def _rich_letters(self, layout: Layout, n_rows: int, n_tags: int) -> float:
        """Up to how much text also gives pairs of words and pieces of them."""
        return 0

    def _fit_scaler(self, sample: Matrix) -> Scaler:
        encoder = self.encoder_
        # Beside an embedding, few words look dense, and z-scores would magnify the rarest.
        is_weighted = encoder and encoder.terms and encoder.layout and encoder.layout.widths
        return Scaler.fit(sample, None if is_weighted and self.scale == "auto" else self.scale)

    def _warn_of_constant_tags(self) -> None:
        names = np.array(self.tag_names_, dtype=object)
        groups = {
            "on no training row, so never predicted": ~self.learned_tags_ & ~self.always_given_,
            "on every training row, so always predicted": self.always_given_,
        }
        found = [f"{why}: {quoted(names[tags])}" for why, tags in groups.items() if tags.any()]
        warn(f"tags with a constant score ({'; '.join(found)})")

    def _features(self, X: Any) -> Matrix:
        """Check, encode and scale new rows as the training rows were."""
        check_is_fitted(self)
        if self.encoder_ is not None:
            return self.scaler_.transform(
                checked_matrix(self.encoder_.transform(X, getattr(self, "n_jobs", None)))
            )
        X = checked_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return self.scaler_.transform(X)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that were seen in fitting, if they had names."""
        return self.encoder_.feature_names_in_  # type: ignore[union-attr]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        return tags
