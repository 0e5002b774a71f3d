"""`audit`: give each given tag its chance of being wrong, and each absent one that it belongs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelsieve.auditing.result import AuditResult
from labelsieve.data import Partitions
from labelsieve.intake import take_in
from labelsieve.sieve import Sieve
from labelsieve.validation import Seed, in_order_of, index_of
from labelsieve.verdicts import with_verdicts
from labelsieve.verdicts.content import with_layout


def audit(
    X: Any,
    Y: Any = None,
    verified: Any = None,
    random_state: Seed = 0,
    *,
    pred_probs: Any = None,
    rules: Any = None,
    tag_names: Sequence[str] | None = None,
    ids: Sequence[Any] | None = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> AuditResult:
    """Find the tags that are probably wrong or missing, judging each row by what the others teach.

    Parameters
    ----------
    X : Dataset, a frame with features and tags, or features in any form that an estimator takes
    Y : matrix of shape (rows, tags), or one list of tag names per row
        The given tags. Leave it out if `X` holds them.
    verified : matrix of shape (rows, tags), a frame of verdicts, or verdict files, optional
        1 for checked and true, 0 for checked and false, NaN for unchecked. A 1 on an absent tag
        says that it is missing.
    random_state : int, generator or None
    pred_probs : matrix of shape (rows, tags), a frame or a file, optional
        Your own model's probabilities, which take the scorer's place. A row's must come from a
        model that was not trained on that row.
    rules : path or list, optional
        Rules between tags, which `cleaned` and `model` obey.
    tag_names, ids : sequences, optional
        Names for the columns and the rows of `Y`. Rows keep a frame's `id` column or index, and are
        otherwise numbered from 1.
    n_jobs : int, optional
        Threads to use; all usable cores by default.
    **settings
        Settings of `Sieve`, such as `expected_tags`.

    Returns
    -------
    AuditResult

    Examples
    --------
    >>> from labelsieve.noise import make_over_tagged
    >>> X, Y, _ = make_over_tagged()
    >>> worst = audit(X, Y).suspects(20)
    """
    data = with_layout(take_in(X, Y, tag_names, ids))
    verified = in_order_of(index_of(X, Y), verified, "verified", np.nan)
    pred_probs = in_order_of(index_of(X, Y), pred_probs, "pred_probs")
    model = Sieve(random_state=random_state, n_jobs=n_jobs).set_params(**settings)
    parts = with_verdicts(Partitions.of(data, n_jobs), verified)
    return AuditResult(model, parts, pred_probs, rules)
