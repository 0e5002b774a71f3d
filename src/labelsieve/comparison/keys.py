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
    """Installed code is known by its version and its one file, the user's own by all its source."""
    module = sys.modules.get(code.__module__)
    name = code.__module__, code.__qualname__
    if module is None or getattr(module, name[1], None) is not code:
        return _by_value(code)  # A lambda or a local class, which may close over values.
    path = _source_file(module)
    if name[0] == "__main__" and path is None:
        return _by_value(code)  # Typed into a notebook.
    sources: dict[str, Any] = {}
    _gather_sources(module, sources)
    if path is not None:
        sources[""] = _sha(path.read_bytes())
    return *name, sorted(sources.items())


def _gather_sources(module: ModuleType, sources: dict[str, Any]) -> None:
    """Digest a user's module, and whatever it imports at its top."""
    path = _source_file(module)
    if path is None or any(path.is_relative_to(root) for root in _INSTALLED):
        package = module.__name__.partition(".")[0]
        sources.setdefault(package, str(getattr(sys.modules.get(package), "__version__", "")))
    elif module.__name__ not in sources:
        sources[module.__name__] = _sha(path.read_bytes()), _as_loaded(module, module.__name__)
        for item in list(vars(module).values()):
            if inspect.ismodule(item):
                _gather_sources(item, sources)
            elif callable(item) and (home := sys.modules.get(_home(item))):
                _gather_sources(home, sources)


def _as_loaded(item: Any, module_name: str) -> Any:
    """The code and constants in memory, which lag behind a file that was edited since import."""
    if inspect.iscode(item):
        return item.co_code, item.co_names, [_as_loaded(c, module_name) for c in item.co_consts]
    if isinstance(item, int | float | str):
        return item
    if inspect.isfunction(item):
        return _as_loaded(item.__code__, module_name)
    if inspect.ismodule(item) or inspect.isclass(item):
        return [
            (name, _as_loaded(part, module_name))
            for name, part in list(vars(item).items())
            if (name.isupper() and isinstance(part, int | float | str))
            or (callable(part) and part is not item and _home(part) == module_name)
        ]
    return None


def _home(item: Any) -> str:
    return getattr(item, "__module__", None) or ""


def _source_file(module: ModuleType) -> Path | None:
    """None for labelsieve's own modules, which its version stands for."""
    path = Path(getattr(module, "__file__", None) or "")
    return path if path.is_file() and module.__name__.partition(".")[0] != "labelsieve" else None


def _by_value(value: Any) -> str:
    return _sha(pickle.dumps(joblib.wrap_non_picklable_objects([value])))


def _sha(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
