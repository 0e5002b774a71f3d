"""What every fitted method does with its scores: choose tags, obey rules, and say why."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from labelsieve import io
from labelsieve.data.parts import stack, take
from labelsieve.data.rules import Rules
from labelsieve.data.tags import dense_view, rows_of, stored
from labelsieve.errors import InputError
from labelsieve.features import FeatureEncoder
from labelsieve.features.occlusion import without_each
from labelsieve.runtime.threads import blocks
from labelsieve.scaling import Scaler
from labelsieve.validation import Matrix, check_number, index_of, is_frame

_BLOCK_CELLS = 2**22
_WEIGHED_ROWS, _LOWEST, _BARELY = 256, -1e3, 1e-6


class Tagging:
    """The half of `Tagger` that comes after the fit. It needs `_features` and `_decisions`."""

    tag_names_: list[str]
    classes_: np.ndarray
    encoder_: FeatureEncoder | None
    scaler_: Scaler
    rules_: Rules | None = None

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each tag of each row. A score is above 0 exactly where `predict` gives 1."""
        scores = self._decisions(self._features(X))
        if self.rules_ is None:
            return scores
        chosen = self.choose_tags(scores) > 0
        return np.where(chosen == (scores > 0), scores, np.where(chosen, _BARELY, -_BARELY))

    def confidence(self, X: Any) -> np.ndarray:
        """Score tags on the method's own scale: probabilities, if it has them."""
        return self.confidence_of(self.decision_function(X))

    def confidence_of(self, scores: np.ndarray) -> np.ndarray:
        """What `confidence` gives for known values of `decision_function`."""
        return scores

    def confidence_at(self, scores: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """The same, for scores of any `tags`."""
        return self.confidence_of(scores)

    def predict(
        self, X: Any, *, top: int | None = None, threshold: float | None = None
    ) -> np.ndarray:
        """Tag rows, as a (rows, tags) matrix of 0 and 1.

        Parameters
        ----------
        top : int, optional
            Give each row its best `top` tags, instead of following the method's own rule.
        threshold : float, optional
            Give the tags whose `confidence` is above this. With `top`, a tag must meet both.
        """
        return self.choose_tags(self.decision_function(X), top=top, threshold=threshold)

    def predict_sparse(
        self, X: Any, *, top: int | None = None, threshold: float | None = None
    ) -> Any:
        """What `predict` gives, as a boolean CSR array, which suits thousands of tags."""
        return stored(self._confident(self._features(X), top, threshold))

    def choose_tags(
        self, scores: np.ndarray, *, top: int | None = None, threshold: float | None = None
    ) -> np.ndarray:
        """What `predict` gives for rows whose `decision_function` is already known."""
        chosen = self._chosen(scores, self.classes_, top, threshold)
        if self.rules_ is None:
            return chosen.astype(int)
        found = self._matrix(self.confidence_of(scores), self.classes_, chosen)
        return dense_view(stored(self.rules_.obeyed(found)), int)

    def top_scores(self, X: Any, k: int) -> Any:
        """Each row's best `k` scores, before any rules, as a CSR array of rows × tags."""
        return self._best(self._features(X), k, None)

    def tag(self, items: Any, *, top: int | None = None, threshold: float | None = None) -> Any:
        """Tag one item, or a list of them, as `{name: confidence}` with the best tag first.

        An item is a text, or a dict of the model's columns. Several threads may call this at once.
        """
        encoder = self._named_encoder()
        if index_of(items) is not None and set(encoder.feature_names_in_) <= set(items.index):
            items = items.to_dict()  # One row of a pandas frame.
        is_one = (
            isinstance(items, str | Mapping) or is_frame(items) or not isinstance(items, Iterable)
        )
        items = [items] if is_one else list(items)
        if not items:
            return []
        found = self._confident(
            self.scaler_.transform(encoder.transform_items(items)), top, threshold
        )
        tagged: list[dict[str, float]] = [{} for _ in items]
        order = np.argsort(-found.data, kind="stable")
        cells = (own[order].tolist() for own in (rows_of(found), found.indices, found.data))
        for row, tag, confidence in zip(*cells, strict=True):
            tagged[row][self.tag_names_[tag]] = confidence
        return tagged[0] if is_one else tagged

    def obey(self, rules: Any) -> Self:
        """Make the fitted model's predictions obey rules between tags, from a file or a list."""
        check_is_fitted(self)
        layout = self.encoder_ and self.encoder_.layout
        tag_map = layout.tag_map if layout else {}
        self.rules_ = None if rules is None else io.read_rules(rules, self.tag_names_, tag_map)
        return self

    def weigh_features(
        self, X: Any, rows: np.ndarray, tags: np.ndarray, n: int = 3
    ) -> list[list[tuple[str, float]]]:
        """For each cell (`rows`, `tags`), the `n` words or features that most raise and lower it.

        Each comes with how far the tag's score falls without it, the largest fall first.
        """
        encoder, factors = self._named_encoder(), self.scaler_.factor
        spreads = None if factors is None else 1 / np.maximum(factors, 1e-300)
        found: list[list[tuple[str, float]]] = [[] for _ in rows]
        before: dict[Any, np.ndarray] = {}
        distinct, places = np.unique(rows, return_inverse=True)
        for block in blocks(len(distinct), _WEIGHED_ROWS):
            cells = np.flatnonzero((places >= block.start) & (places < block.stop))
            for variants, owners, names in without_each(encoder, take(X, distinct[block]), spreads):
                scores, listed = np.broadcast_arrays(
                    *self._candidates(self.scaler_.transform(variants))
                )
                for cell, row in zip(cells, places[cells] - block.start, strict=True):
                    own = slice(*owners.searchsorted([row, row + 1]))
                    after = scores[own].max(
                        axis=1, where=listed[own] == tags[cell], initial=_LOWEST
                    )
                    falls = before.setdefault(cell, after) - after
                    found[cell] += zip(names[own], falls.tolist(), strict=False)
        ranked = (sorted(own, key=lambda pair: -pair[1]) for own in found)
        return [
            [pair for pair in own if pair[1] > _BARELY][:n]
            + [pair for pair in own if pair[1] < -_BARELY][-n:]
            for own in ranked
        ]

    def _features(self, X: Any) -> Matrix:
        raise NotImplementedError

    def _decisions(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def _candidates(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the tags that each row might get, and those tags. Here, they are all."""
        return self._decisions(X), self.classes_

    def _n_candidates(self) -> int:
        return len(self.classes_)

    def _named_encoder(self) -> FeatureEncoder:
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        if self.encoder_ is None or not (self.encoder_.layout and self.encoder_.layout.features):
            raise InputError(
                "this needs a model that was trained on named columns, such as a table's"
            )
        return self.encoder_

    def _chosen(
        self, scores: np.ndarray, tags: np.ndarray, top: int | None, threshold: float | None
    ) -> np.ndarray:
        if top is None and threshold is None:
            return scores > 0
        check_number("top", top, 1, whole=True, words=[None])
        limits = (0, 1) if hasattr(self, "predict_proba") else (-np.inf, np.inf)
        check_number("threshold", threshold, *limits, words=[None])
        confidence = self.confidence_at(scores, tags)
        chosen = scores > -np.inf if threshold is None else confidence > threshold
        if top is not None:
            beyond_top = np.argsort(-confidence, axis=1, kind="stable")[:, top:]
            np.put_along_axis(chosen, beyond_top, False, axis=1)
        return chosen

    def _best(self, X: Matrix, top: int | None, threshold: float | None) -> Any:
        """The scores of the chosen tags as CSR, made a block of rows at a time."""
        size, pieces = _BLOCK_CELLS // self._n_candidates(), []
        for rows in blocks(X.shape[0], size):
            scores, tags = self._candidates(X if X.shape[0] <= size else take(X, rows))
            pieces.append(self._matrix(scores, tags, self._chosen(scores, tags, top, threshold)))
        return stack(pieces)

    def _confident(self, X: Matrix, top: int | None, threshold: float | None) -> Any:
        found = self._best(X, top, threshold)
        found.data = self.confidence_at(found.data, found.indices)
        return found if self.rules_ is None else self.rules_.obeyed(found)

    def _matrix(self, values: np.ndarray, tags: np.ndarray, chosen: np.ndarray) -> Any:
        starts = np.concatenate([[0], chosen.sum(axis=1).cumsum()])
        parts = values[chosen], np.broadcast_to(tags, values.shape)[chosen], starts
        matrix = sparse.csr_array(parts, (len(values), len(self.classes_)))
        matrix.sort_indices()
        return matrix
