"""Digests of data, settings and code, so that a stored cell is reused only for the same job."""

import hashlib
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np
import polars as pl
from scipy import sparse

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


def digest(*values: Any) -> str:
    """A name that changes whenever the content of any of `values` does."""
    return _sha(repr([_describe(value) for value in values]).encode())


def _describe(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(_describe, value)]
    if isinstance(value, Mapping):
        return sorted((repr(key), _describe(item)) for key, item in value.items())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, _sha(np.ascontiguousarray(value))
    if sparse.issparse(value):
        value = value.tocsr()
        return _describe([value.shape, value.data, value.indices, value.indptr])
    if isinstance(value, pl.DataFrame):
        return str(value.schema), _sha(value.write_ndjson().encode())
    if inspect.isclass(value) or inspect.isfunction(value):
        return _describe_code(value)
    if hasattr(value, "get_params"):
        return _describe([type(value), value.get_params(deep=False)])
    try:
        return _describe_code(type(value)), joblib.hash(value)
    except (pickle.PicklingError, AttributeError):
        return _by_value(value)


def _describe_code(code: Any) -> Any:
    """Installed code is known by its version, and the user's own by its source."""
    module = sys.modules.get(code.__module__)
    if module is None or getattr(module, code.__qualname__, None) is not code:
        return _by_value(code)  # A lambda or a local class, which may close over values.
    if module.__name__ == "__main__" and not _own_file(module):
        return _by_value(code)  # Typed into a notebook.
    sources: dict[str, str] = {}
    _gather_sources(module, sources)
    return code.__module__, code.__qualname__, sorted(sources.items())


def _gather_sources(module: ModuleType, sources: dict[str, str]) -> None:
    """Digest a user's module, and whatever it imports at its top."""
    path = _own_file(module)
    if path is None:
        package = module.__name__.partition(".")[0]
        sources[package] = str(getattr(sys.modules.get(package), "__version__", ""))
    elif module.__name__ not in sources:
        sources[module.__name__] = _sha(path.read_bytes())
        for item in list(vars(module).values()):
            if inspect.ismodule(item):
                _gather_sources(item, sources)
            elif callable(item) and (home := sys.modules.get(getattr(item, "__module__", ""))):
                _gather_sources(home, sources)


def _own_file(module: ModuleType) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    if module.__name__.partition(".")[0] == "labelsieve" or not path.is_file():
        return None
    return None if any(path.is_relative_to(root) for root in _INSTALLED) else path


def _by_value(value: Any) -> str:
    return _sha(pickle.dumps(joblib.wrap_non_picklable_objects([value])))


def _sha(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
