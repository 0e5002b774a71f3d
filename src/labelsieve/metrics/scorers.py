"""The measures by name, and of a fitted model, whose output is taken a block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.data import Tags, as_tags
from labelsieve.data.parts import n_rows_of, stack, take
from labelsieve.errors import InputError
from labelsieve.metrics import measures
from labelsieve.metrics.matching import truth_for, widened
from labelsieve.metrics.ranks import Ranks
from labelsieve.metrics.top_k import ndcg_at_k, precision_at_k
from labelsieve.runtime.threads import blocks
from labelsieve.validation import in_order_of, index_of

_BLOCK_CELLS = 2**23
_SHORTLIST = 500


@dataclass(frozen=True)
class Metric:
    """A measure and how to read it. Called as `(model, X, truth)`, it is a scikit-learn scorer.

    As a scorer it negates losses, since scikit-learn takes higher to be better.
    """

    title: str
    function: Callable[[Any, Any], float]
    higher_is_better: bool
    uses_scores: bool = True

    def of(self, ranks: Any, predicted: Tags) -> float:
        """The measure of a model's `Ranks` and its predicted tags."""
        return self.function(ranks.truth, ranks if self.uses_scores else predicted)

    def __call__(self, model: Any, X: Any, truth: Any) -> float:
        truth = in_order_of(index_of(X), truth, "truth")
        # A fold's lists of names need not hold the same tags as the rows that the model saw.
        truth, width = truth_for(truth, tag_names_of(model))
        if truth.shape[0] != n_rows_of(X):
            raise InputError(f"X has {n_rows_of(X)} rows but truth has {truth.shape[0]}")
        n_unknown = truth.shape[1] - width
        if self.uses_scores:
            pieces = row_blocks(X, width)
            output = stack(
                [Ranks.of(truth[r], ranking_scores(model, x), n_unknown) for r, x in pieces]
            )
        else:
            output = predicted_tags(model, X, width)
            output = widened(output, output.shape[1] + n_unknown)
        return self.function(truth, output) * (1 if self.higher_is_better else -1)


METRICS = {
    "hamming_loss": Metric("Hamming loss", measures.hamming_loss, False, uses_scores=False),
    "ranking_loss": Metric("Ranking loss", measures.ranking_loss, False),
    "one_error": Metric("One-error", measures.one_error, False),
    "coverage": Metric("Coverage", measures.coverage, False),
    "average_precision": Metric("Average precision", measures.average_precision, True),
    "micro_f1": Metric("Micro-F1", measures.micro_f1, True, uses_scores=False),
    "macro_f1": Metric("Macro-F1", measures.macro_f1, True, uses_scores=False),
}
SCORERS = {
    ("" if metric.higher_is_better else "neg_") + name: metric for name, metric in METRICS.items()
}


def top_k_scorers(ks: Iterable[int] = (1, 3, 5), propensities: Any = None) -> dict[str, Metric]:
    """Scorers of precision and nDCG at each k, or with `propensities` of their `ps_` forms."""
    key, words = ("", "") if propensities is None else ("ps_", ", propensity-scored")
    kinds = ("precision", "Precision", precision_at_k), ("ndcg", "nDCG", ndcg_at_k)
    return {
        f"{key}{name}_at_{k}": Metric(
            f"{title} at {k}{words}", partial(function, k=k, propensities=propensities), True
        )
        for k in ks
        for name, title, function in kinds
    }


def all_metrics(truth: Any, scores: Any, prediction: Any) -> dict[str, float]:
    """All seven measures, by name."""
    ranks, predicted = Ranks.of(truth, scores), as_tags(prediction, "prediction")[0]
    return {name: metric.of(ranks, predicted) for name, metric in METRICS.items()}


def row_blocks(X: Any, n_tags: int) -> Iterator[tuple[slice, Any]]:
    """Runs of rows with their features, so few that a score for each of their tags is little."""
    runs = blocks(n_rows_of(X), _BLOCK_CELLS // n_tags)
    if len(runs) > 1:
        X = sparse.csr_array(X) if sparse.issparse(X) else X
    return ((rows, take(X, rows) if len(runs) > 1 else X) for rows in runs)


def ranking_scores(model: Any, X: Any) -> Any:
    """`tag_scores`, but sparse from a model that ties all but a shortlist of tags at the bottom."""
    if hasattr(model, "top_scores") and len(model.classes_) > 2 * _SHORTLIST:
        # One row shows whether it has a shortlist, and a full row that it may have been cut.
        for rows in take(sparse.csr_array(X) if sparse.issparse(X) else X, slice(0, 1)), X:
            top = model.top_scores(rows, _SHORTLIST)
            if np.diff(top.indptr).max() >= _SHORTLIST:
                break
        else:
            return top
    return tag_scores(model, X)


def tag_scores(model: Any, X: Any) -> np.ndarray:
    """Rows × tags scores from any scikit-learn multi-label estimator."""
    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(model, m))
    scores = getattr(model, method)(X)
    if isinstance(scores, list):  # Forests and neighbours give a rows × classes array for each tag.
        by_tag = zip(scores, model.classes_, strict=True)
        return np.column_stack([chances @ (np.asarray(seen) == 1) for chances, seen in by_tag])
    return scores.toarray() if sparse.issparse(scores) else np.asarray(scores)


def predicted_tags(model: Any, X: Any, n_tags: int) -> Tags:
    """What a model predicts, as a sparse matrix."""
    return stack([as_tags(model.predict(x), "the prediction")[0] for _, x in row_blocks(X, n_tags)])


def tag_names_of(model: Any) -> list[str] | None:
    """The tags that a model, or the last step of a pipeline, was fitted on."""
    return getattr(model[-1] if hasattr(model, "steps") else model, "tag_names_", None)
