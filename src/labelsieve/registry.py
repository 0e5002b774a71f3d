"""Every method by name, for the command line, model files and tests."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from labelsieve.errors import InputError

if TYPE_CHECKING:
    from labelsieve.base import Tagger

DEFAULT_METHOD = "sieve"

# Classes are named, not imported, so that a command loads only the method it runs.
METHODS = {
    "sieve": "sieve:Sieve",
    "pamb": "pamb:PAMB",
    "ml2c": "ml2c:ML2C",
    "particle-vls": "baselines:ParticleVLS",
    "particle-map": "baselines:ParticleMAP",
    "fpml": "baselines:FPML",
    "pml-lrs": "baselines:PMLLRS",
    "pml-ni": "baselines:PMLNI",
    "ml-knn": "baselines:MLKNN",
    "lift": "baselines:LIFT",
    "br": "baselines:BinaryRelevance",
    "cc": "baselines:ClassifierChain",
    "ecc": "baselines:EnsembleClassifierChains",
    "clr": "baselines:CalibratedLabelRanking",
    "ssvm": "baselines:StructuredSVM",
}


def method_class(name: str) -> "type[Tagger]":
    """Find a method by its name or its class's name, whatever the case and hyphens."""
    for method, place in METHODS.items():
        module, class_name = place.split(":")
        if _plain(name) in (_plain(method), _plain(class_name)):
            return getattr(import_module(f"labelsieve.{module}"), class_name)
    raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")


def method_name(model: object) -> str | None:
    """The registry's name for a model, or None if it is not one of labelsieve's methods."""
    kind = type(model)
    for method, place in METHODS.items():
        if place.endswith(f":{kind.__name__}") and kind is method_class(method):
            return method
    return None


def make_method(
    name: str,
    settings: Mapping[str, Any] | None = None,
    *,
    random_state: int | None = None,
    n_jobs: int | None = None,
) -> "Tagger":
    """Build a method. The seed and thread count go to the methods that take them."""
    model = method_class(name)()
    known = model.get_params()
    for key in settings or {}:
        if key not in known:
            raise InputError(f"{name} has no setting {key!r}; it has {', '.join(known)}")
    shared = {"random_state": random_state, "n_jobs": n_jobs}
    shared = {key: value for key, value in shared.items() if key in known}
    return model.set_params(**{**shared, **(settings or {})})


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
