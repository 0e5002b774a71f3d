"""What users pass to `fit`, `audit` and `evaluate`, as a data set. Frames are matched by index."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve import io
from labelsieve.data import Dataset, Layout, as_dataset
from labelsieve.validation import in_order_of, index_of, is_frame


def take_in(
    X: Any,
    Y: Any = None,
    tag_names: Sequence[str] | None = None,
    ids: Sequence[Any] | None = None,
    layout: Layout | None = None,
) -> Dataset:
    """Features and tags in any form, or one frame that holds both. Rows keep the caller's ids."""
    if Y is None and is_frame(X):
        return as_dataset(io.load_dataset(X), None, tag_names, ids)
    Y = in_order_of(index_of(X), Y, "Y")
    index, names = index_of(X, Y), None
    if hasattr(Y, "to_frame") and any(
        isinstance(cell, str) or cell is None or cell != cell for cell in _cells(Y)
    ):
        Y, names = io.tags_of_series(Y)
    data = as_dataset(X, Y, names if tag_names is None else tag_names, ids, layout)
    if ids is None and (own := _own_ids(X, index)) is not None and len(set(own)) == len(data):
        return replace(data, ids=own)
    return data


def _cells(series: Any) -> list[Any]:
    return [cell for cell in series.to_list() if np.ndim(cell) == 0]


def _own_ids(X: Any, index: Any) -> np.ndarray | None:
    """A frame's `id` column, or else its index."""
    if is_frame(X) and "id" in X.columns:
        values = X["id"].to_list()
    elif index is not None:
        values = index.to_list()
    else:
        return None
    return np.array([str(value) for value in values], dtype=object)
