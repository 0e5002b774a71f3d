"""Estimate how held-out predictions do against the truth, from verdicts on some given tags.

A tag that was not given is false, so all that is unknown is how many of the given tags are wrong
among those predicted and those not.
"""

import numpy as np

from labelsieve.auditing.estimates import Estimate, count_wrong, interval
from labelsieve.validation import TagMatrix

_PREDICTED, _TOP = 1, 2


def estimate_metrics(
    given: TagMatrix,
    verified: np.ndarray,
    p_wrong: np.ndarray,
    predicted: TagMatrix,
    top: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, Estimate]:
    """Estimates with 95% intervals. `top` is the best-scored tag of each row."""
    n_rows = len(given)
    kinds = predicted.astype(np.uint8)
    kinds[np.arange(n_rows), top] += _TOP
    counts = count_wrong(p_wrong, given, verified, rng, kinds, n_kinds=4)
    # The best guess goes through the same sums as the draws, as one more of them.
    wrong = np.vstack([counts.expected.sum(axis=-1), counts.draws.sum(axis=-1)])
    right = np.bincount(kinds[given | (verified == 1)], minlength=4) - wrong
    n_true, n_predicted = right.sum(axis=1), np.count_nonzero(predicted)
    hits = right[:, _PREDICTED] + right[:, _PREDICTED + _TOP]
    figures = {
        "hamming_loss": (n_true + n_predicted - 2 * hits) / given.size,
        "micro_f1": 2 * hits / np.maximum(n_true + n_predicted, 1),
        "precision": hits / max(n_predicted, 1),
        "recall": hits / np.maximum(n_true, 1),
        "top_tag_error": 1 - right[:, _TOP:].sum(axis=1) / n_rows,
        "true_tags_per_row": n_true / n_rows,
    }
    return {
        name: Estimate(*map(float, (values[0], *interval(values[0], values[1:]))))
        for name, values in figures.items()
    }
