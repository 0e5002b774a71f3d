"""Set true tags beside a model's output, column for column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from labelsieve.data import Tags, as_tags
from labelsieve.data.tags import moved_columns
from labelsieve.errors import InputError
from labelsieve.validation import in_order_of, index_of, is_frame


def truth_for(truth: Any, known: Sequence[str] | None) -> tuple[Tags, int]:
    """True tags in the columns `known`, then any others, and how many the model has output for.

    Tags without names, or with none of the known ones, keep their places.
    """
    tags, names = as_tags(truth, "truth")
    if not (names and known) or set(names).isdisjoint(known):
        return tags, tags.shape[1]
    return _moved(tags, names, known)[0], len(known)


def tag_pair(
    truth: Any, prediction: Any, known: Sequence[str] | None = None
) -> tuple[Tags, Tags, list[str] | None]:
    """True and predicted tags in the same columns, by name if both have names, and those names."""
    prediction = in_order_of(index_of(truth), prediction, "prediction")
    predicted, own_names = as_tags(prediction, "prediction")
    (true, names), own = as_tags(truth, "truth"), known if own_names is None else own_names
    # Two lists of names may well have none in common, where two frames then go by position.
    are_lists = own_names is not None and not (is_frame(truth) or is_frame(prediction))
    if names is not None and own is not None and (are_lists or not set(names).isdisjoint(own)):
        true, names = _moved(true, names, own)
        predicted = widened(predicted, predicted.shape[1] + len(names) - len(own))
    check_shapes(true.shape, predicted, "prediction")
    return true, predicted, names or (list(own) if own else None)


def widened(tags: Tags, n_tags: int) -> Tags:
    """The same cells, with empty columns after them."""
    return sparse.csr_array((tags.data, tags.indices, tags.indptr), (tags.shape[0], n_tags))


def check_shapes(shape: tuple[int, int], other: Any, name: str) -> None:
    """Refuse output that does not have a value for each true tag."""
    if shape != other.shape or 0 in shape:
        raise InputError(
            f"truth and {name} must have the same shape and not be empty, "
            f"not {shape} and {other.shape}"
        )


def _moved(tags: Tags, names: list[str], known: Sequence[str]) -> tuple[Tags, list[str]]:
    place = {name: at for at, name in enumerate(dict.fromkeys([*known, *names]))}
    places = np.array([place[name] for name in names], int)
    return moved_columns(tags, places, len(place)), list(place)
