"""Turn what users pass as tags and settings into checked values."""

import sys
import weakref
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labelsieve.errors import InputError, quoted
from labelsieve.memory import require_memory

Matrix: TypeAlias = Any  # A 2-D float32 or float64 array, dense or CSR.
TagMatrix: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_TAG_FORMS = "a rows × tags matrix of 0/1, ±1 or booleans, or one list of tag names per row"


class LoadedTags(np.ndarray):
    """A file's tag matrix, which lets `fit(data.X, data.Y)` keep the names of tags and columns.

    A choice of rows keeps the tags' names. Anything else may move the columns, and so loses them.
    """

    names: list[str] | None = None
    _layout: Any = None
    _features: Any = None

    @classmethod
    def of(cls, Y: np.ndarray, names: list[str], X: Any, layout: Any) -> "LoadedTags":
        """`Y` with its names, and with the layout that describes the features `X`."""
        tags = Y.view(cls)
        tags.names, tags._layout, tags._features = names, layout, weakref.ref(X)
        return tags

    def layout_of(self, X: Any) -> Any:
        """The file's layout if `X` is the very matrix or frame that was loaded, and else None."""
        return self._layout if self._features is not None and self._features() is X else None

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        rest = key[1:] if isinstance(key, tuple) else ()
        is_rows = all(k is ... or (isinstance(k, slice) and k == slice(None)) for k in rest)
        if not (isinstance(part, LoadedTags) and part.ndim == 2 and is_rows):
            return np.asarray(part) if isinstance(part, LoadedTags) else part
        part.names = self.names
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def is_frame(value: object) -> bool:
    """Whether this is a pandas or polars data frame. Imports neither."""
    libraries = (sys.modules.get(name) for name in ("pandas", "polars"))
    return any(library and isinstance(value, library.DataFrame) for library in libraries)


def check_tags(Y: Any, name: str = "Y") -> tuple[TagMatrix, list[str] | None]:
    """Return tags as a boolean matrix, with their names if `Y` carries any."""
    if Y is None:
        raise InputError(f"fitting requires y to be passed, but the target y is None: {_TAG_FORMS}")
    if sparse.issparse(Y):
        _require_room(*Y.shape)
        Y = sparse.csr_array(Y)
        present = _as_booleans(Y.data[:, None], name, located=False).ravel()
        return sparse.csr_array((present, Y.indices, Y.indptr), Y.shape).toarray(), None
    if is_frame(Y):
        return _as_booleans(Y.to_numpy(), name), [str(column) for column in Y.columns]
    rows = Y.to_list() if hasattr(Y, "to_list") else Y
    if _holds_names(rows):
        return _from_names(rows, name)
    try:
        values = np.asarray(rows)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths; give {_TAG_FORMS}") from error
    return _as_booleans(values, name), None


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


def valid_tag_cells(values: np.ndarray) -> TagMatrix:
    """Which entries are 0/1 or ±1. Beside 0, -1 often means "unknown", so the two may not mix."""
    zero = values == 0
    return (values == 1) | (zero if zero.any() else values == -1)


def _holds_names(rows: Any) -> bool:
    if isinstance(rows, np.ndarray) and rows.dtype.kind not in "OU":
        return False
    if not isinstance(rows, Sequence | np.ndarray):
        return False
    for row in rows:
        if isinstance(row, Collection) and len(row):
            return isinstance(next(iter(row)), str)
    return len(rows) > 0 and isinstance(rows[0], Collection)


def _from_names(rows: Any, name: str) -> tuple[TagMatrix, list[str]]:
    for number, row in enumerate(rows):
        is_list = isinstance(row, Collection) and not isinstance(row, str)
        if not is_list or not all(isinstance(tag, str) for tag in row):
            raise InputError(
                f"{name}[{number}] is {quoted([row])}, not a list of tag names; give {_TAG_FORMS}"
            )
    names = sorted({str(tag) for row in rows for tag in row})
    column_of = {tag: column for column, tag in enumerate(names)}
    _require_room(len(rows), len(names))
    tags = np.zeros((len(rows), len(names)), dtype=bool)
    row_numbers = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    tags[row_numbers, [column_of[tag] for row in rows for tag in row]] = True
    return tags, names


def _as_booleans(values: np.ndarray, name: str, located: bool = True) -> TagMatrix:
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(
            f"Unknown label type: {name} has the shape {values.shape}; give {_TAG_FORMS}"
        )
    if values.dtype == bool:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "iuf":
        try:
            values = values.astype(float, casting="unsafe" if values.dtype == object else "safe")
        except (TypeError, ValueError) as error:
            raise InputError(f"Unknown label type: {name} must be {_TAG_FORMS}") from error
    valid = valid_tag_cells(values)
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        place = f"{name}[{row}, {column}]" if located else f"an entry of {name}"
        raise InputError(
            f"Unknown label type: {place} is {values[row, column]}; "
            "tags must be all 0/1, all ±1 or booleans"
        )
    return np.ascontiguousarray(values == 1)


def _require_room(n_rows: int, n_tags: int) -> None:
    require_memory(n_rows * n_tags, f"a matrix of {n_rows:,} rows × {n_tags:,} tags")
