"""Check the settings that users pass."""

import sys
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from labelsieve.errors import InputError

Matrix: TypeAlias = Any  # A 2-D float32 or float64 array, dense or CSR.
TagMatrix: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def is_frame(value: object) -> bool:
    """Whether this is a pandas or polars data frame. Imports neither."""
    libraries = (sys.modules.get(name) for name in ("pandas", "polars"))
    return any(library and isinstance(value, library.DataFrame) for library in libraries)


def index_of(*values: Any) -> Any:
    """The index of the first of these that is a pandas frame or series, or None."""
    return next((own.index for own in values if hasattr(own, "iloc")), None)


def in_order_of(index: Any, other: Any, name: str, fill: float | None = None) -> Any:
    """Put a pandas frame or series in the order of an index. With `fill`, it may lack rows.

    A table that names its rows by id is matched by that later, and is left as it is.
    """
    own = index_of(other)
    if index is None or own is None or {"id", "verdict"} & set(getattr(other, "columns", ())):
        return other
    if own.equals(index):
        return other.reset_index(drop=True)
    is_whole = fill is not None or len(own) == len(index)
    if not (own.is_unique and index.is_unique and is_whole and own.isin(index).all()):
        raise InputError(
            f"{name} and the other rows have different indexes, so they cannot be matched; if they "
            "are in the same order, call reset_index(drop=True) on both"
        )
    return other.reindex(index, fill_value=fill).reset_index(drop=True)


def in_tag_order(verified: Any, tag_names: Sequence[str]) -> Any:
    """Match a frame's columns to the tags by name, if it has their names, and else by position."""
    if not is_frame(verified):
        return verified
    column_of = {str(column): column for column in verified.columns}
    if column_of.keys() != set(tag_names) or len(column_of) != len(tag_names):
        return verified
    return verified[[column_of[name] for name in tag_names]]


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(
    name: str,
    value: Any,
    low: float = 0,
    high: float = np.inf,
    *,
    whole: bool = False,
    above: bool = False,
    words: Sequence[str | None] = (),
) -> None:
    """Refuse a setting that is neither one of `words` nor a finite number from `low` to `high`.

    `above` excludes `low` itself.
    """
    if (value is None or isinstance(value, str)) and value in words:
        return
    number: Any = value
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if numeric and abs(number) < np.inf and low <= number <= high and not (above and number == low):
        return
    wanted = f"{'a whole' if whole else 'a'} number {'above' if above else 'of at least'} {low:g}"
    wanted += f" and at most {high:g}" if high < np.inf else ""
    raise InputError(f"{name} must be {' or '.join([*map(repr, words), wanted])}, not {value!r}")


def make_rng(random_state: Seed) -> np.random.Generator:
    """Give a generator for any form of seed that scikit-learn or NumPy accepts."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, whole=True, words=[None])
    return np.random.default_rng(random_state)


def fill_seeds(estimator: Any, seed: int) -> Any:
    """Set every `random_state` that is None, in an estimator and in those that it wraps."""
    settings = estimator.get_params().items()
    unset = [key for key, value in settings if key.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator
