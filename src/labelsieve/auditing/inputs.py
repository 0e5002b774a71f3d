"""One form for what `audit`, `review` and `evaluate` are given."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import has_fit_parameter

from labelsieve.auditing.verdicts import corrected, read_verdicts
from labelsieve.errors import InputError
from labelsieve.io import Dataset, Layout
from labelsieve.io.dataset import row_numbers
from labelsieve.sieve import check_verified
from labelsieve.validation import LoadedTags, check_tags, in_tag_order, is_frame


def as_dataset(
    X: Any,
    Y: Any = None,
    tag_names: Sequence[str] | None = None,
    ids: Sequence[Any] | None = None,
) -> Dataset:
    """Take a loaded file, or features with tags in any form that an estimator takes."""
    if isinstance(X, Dataset):
        if Y is not None:
            raise InputError("a Dataset holds its own tags: leave Y out, and pass the rest by name")
        data = X
    else:
        if isinstance(X, str | PathLike):
            raise InputError(f"X is a path; read it first, with load_dataset({str(X)!r})")
        tags, names = check_tags(Y)
        layout = None
        if isinstance(Y, LoadedTags):
            names, layout = Y.names, Y.layout_of(X)
        if not is_frame(X):
            X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
        if len(X.shape) != 2 or X.shape[0] != len(tags):
            raise InputError(
                f"X must be a matrix with Y's {len(tags)} rows, not of shape {X.shape}"
            )
        names = names or [str(column) for column in range(tags.shape[1])]
        numbers = row_numbers(len(tags))
        data = Dataset(X, tags.astype(np.int32), None, names, numbers, layout or Layout())
    if tag_names is not None:
        data = replace(data, tag_names=_as_text(tag_names, data.Y.shape[1], "tag_names").tolist())
    return data if ids is None else replace(data, ids=_as_text(ids, len(data), "ids"))


def as_verdicts(verified: Any, data: Dataset) -> np.ndarray | None:
    """Take a verdict file or a matrix of verdicts. None if nothing has been checked."""
    if verified is None:
        return None
    if isinstance(verified, str | PathLike):
        verified = read_verdicts(verified, data)
    verdicts = check_verified(in_tag_order(verified, data.tag_names), data.Y.shape)
    return None if np.isnan(verdicts).all() else verdicts


def file_layout(data: Dataset) -> Layout | None:
    """How the columns were read, or None if only their order is known."""
    layout = data.layout
    return layout if layout.features or layout.first_index is not None else None


def _as_text(values: Sequence[Any], length: int, name: str) -> np.ndarray:
    texts = np.array([str(value) for value in values], dtype=object)
    if len(texts) != length or len(set(texts)) != length:
        raise InputError(f"{name} must hold {length} different values, not {len(set(texts))}")
    return texts


def apply_verdicts(
    model: Any, Y: np.ndarray, verdicts: np.ndarray | None
) -> tuple[np.ndarray, dict[str, Any]]:
    """The tags and keywords to fit with. A method that takes no verdicts gets corrected tags."""
    if verdicts is None:
        return Y, {}
    if has_fit_parameter(model, "verified"):
        return Y, {"verified": verdicts}
    return corrected(Y, verdicts).astype(np.int32), {}
