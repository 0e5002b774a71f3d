"""The methods of a comparison: labelsieve's by name, and anyone's by object or import path."""

import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from labelsieve.base import Tagger
from labelsieve.comparison.keys import digest
from labelsieve.errors import InputError
from labelsieve.registry import make_method, method_name
from labelsieve.validation import fill_seeds


@dataclass(eq=False)
class Method:
    """A column of the tables.

    Methods with equal estimators share each fit, and differ by the settings in `after_fit`.
    """

    name: str
    estimator: Any
    after_fit: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def fit_key(self) -> str:
        """A digest of the estimator's code and settings."""
        return digest(self.estimator)


def make_methods(methods: Any, seed: int) -> list[Method]:
    """Name and seed what was given to `compare`."""
    if isinstance(methods, Mapping):
        names, given = [str(name) for name in methods], list(methods.values())
    else:
        alone = isinstance(methods, str) or hasattr(methods, "fit")
        given = [methods] if alone else list(methods)
        names = _default_names(given)
    if not given:
        raise InputError("name at least one method to compare")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"the method {min(repeated)!r} is given twice")
    estimators = (seeded(find_estimator(method), seed) for method in given)
    return [Method(*named) for named in zip(names, estimators, strict=True)]


def find_estimator(method: Any, settings: Mapping[str, Any] | None = None) -> Any:
    """Build an estimator from a method's name, an import path, a class or an instance."""
    if isinstance(method, str) and "." not in method and ":" not in method:
        return make_method(method, settings)
    settings = settings or {}
    try:
        found = pkgutil.resolve_name(method) if isinstance(method, str) else method
        if inspect.isclass(found) or inspect.isfunction(found):
            estimator = found(**settings)
        else:
            estimator = clone(found).set_params(**settings) if settings else found
    except Exception as error:  # Importing and building run the user's code.
        raise InputError(f"cannot build {method!r}: {type(error).__name__}: {error}") from error
    if missing := [m for m in ("get_params", "fit", "predict") if not hasattr(estimator, m)]:
        raise InputError(f"{method!r} is not a scikit-learn estimator: it has no {missing[0]}")
    return OneVsRestClassifier(estimator) if _learns_one_tag(estimator) else estimator


def _learns_one_tag(estimator: Any) -> bool:
    """Only scikit-learn's own estimators are trusted to say so: others rarely set their tags."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not type(last).__module__.startswith("sklearn.") or hasattr(last, "estimator"):
        return False
    tags = get_tags(last)
    if tags.classifier_tags is None:
        return False
    return not (tags.classifier_tags.multi_label or tags.target_tags.multi_output)


def seeded(estimator: Any, seed: int) -> Any:
    """A copy in which unset seeds are `seed`, and labelsieve's methods use one thread."""
    estimator = fill_seeds(clone(estimator), seed)
    for part in [estimator, *estimator.get_params().values()]:
        if isinstance(part, Tagger) and getattr(part, "n_jobs", 1) is None:
            part.set_params(n_jobs=1)
    return estimator


def _default_names(methods: Iterable[Any]) -> list[str]:
    """Short names, or the full settings where two would be alike."""
    short = [
        m if isinstance(m, str) else method_name(m) or getattr(m, "__name__", type(m).__name__)
        for m in methods
    ]
    return [
        name if short.count(name) == 1 else " ".join(str(method).split())
        for name, method in zip(short, methods, strict=True)
    ]
