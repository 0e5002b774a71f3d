"""What a model file holds of each class. These names are the format; the code's own are not.

To rename a class or move it, change its place here. To rename an attribute, write its field as
`stored=attribute`. Anything else needs a new format version and a step in `migrations`.
"""

from importlib import import_module
from typing import Any

from labelsieve.registry import METHODS

# Every method also stores its settings.
_OF_EVERY_METHOD = (
    "encoder_ n_features_in_ scaler_ tag_names_ classes_ learned_tags_ always_given_ rules_"
)
_OF_METHODS = {
    "sieve": "solver_ noise_rate_ threshold_ precise_thresholds_ predictor_ reference_",
    "pamb": "codes_ n_zeros_ problem_of_column_ sign_of_column_ machines_ solver_ code_weights_",
    "ml2c": "C_ hash_ votes_ objective_",
    "particle-vls": "n_neighbors_ contests_",
    "particle-map": "n_neighbors_ rows_ row_wins_ log_odds_",
    "fpml": "objective_ n_iter_ coef_ intercept_",
    "pml-lrs": "n_iter_ coef_ intercept_",
    "pml-ni": "n_iter_ coef_ intercept_ threshold_coef_ threshold_intercept_",
    "ml-knn": "n_neighbors_ log_odds_ rows_ row_tags_",
    "lift": "centres_ coef_ intercept_",
    "br": "machines_",
    "cc": "order_ chains_",
    "ecc": "chains_",
    "clr": "contests_",
    "ssvm": "n_iter_ duality_gap_ pair_coef_ coef_ intercept_",
}
_PARTS = {
    # Columns and features
    "Layout": (
        "data:Layout",
        "features id group tags truth tag_separator decimal units widths first_index encoders "
        "embeddings tag_map",
    ),
    "EncoderRecord": (
        "data:EncoderRecord",
        "name revision fingerprint takes precision prompt whites recipe",
    ),
    "FeatureEncoder": (
        "features:FeatureEncoder",
        "layout categories terms factors n_numbers means rich_text bounds",
    ),
    "Categories": ("features.categories:Categories", "values"),
    "Terms": ("features.terms:Terms", "keys weights is_rich"),
    "Bounds": ("scaling:Bounds", "columns centre reach"),
    "Scaler": ("scaling:Scaler", "sparse_output shift factor bounds"),
    "TermScaler": ("sieve.weighting:TermScaler", "sparse_output shift factor bounds"),
    "Rules": ("data.rules:Rules", "implies excludes"),
    # Kernels and solvers
    "Kernel": ("kernels:Kernel", "name gamma centre"),
    "KernelBasis": ("kernels:KernelBasis", "kernel rows half_squares"),
    "KernelMachines": ("solvers.machines:KernelMachines", "basis support coef intercept"),
    "LinearModel": ("solvers.linear:LinearModel", "coef intercept features"),
    "ExternalMachines": ("solvers.external:ExternalMachines", "estimators rows"),
    # Comparison methods
    "Contests": ("baselines.contests:Contests", "n_tags first second weights machines"),
    "Chains": ("baselines.chains:Chains", "orders on_features tag_coef"),
    # Sieve
    "Reference": ("sieve.reference:Reference", "usual sources predictor"),
    "Usual": ("sieve.reference:Usual", "by_tag by_source overall spread"),
    "ShortlistPredictor": ("sieve.many_tags:ShortlistPredictor", "scorer link"),
    "Link": ("sieve.many_tags:Link", "commonness weights shifts"),
    "Shortlists": ("sieve.scorers.shortlist:Shortlists", "centroids weights"),
    "Centroids": ("sieve.scorers.centroids:Centroids", "matrix common clusters centres"),
    "Predictor": ("sieve.predictor:Predictor", "scorer noise calibration knee"),
    "Scorer": ("sieve.scorers.ridge:Scorer", "basis coef intercept columns"),
    "NoiseModel": ("sieve.noise.sets:SetModel", "groups"),
    "GroupModel": (
        "sieve.noise.sets:GroupModel",
        "tags intercept slope unforeseen false empty size_weights share",
    ),
}
# A method is stored under its public class name.
_STORED = _PARTS | {
    place.split(":")[1]: (place, f"{_OF_EVERY_METHOD} {_OF_METHODS[method]}")
    for method, place in METHODS.items()
}


def stored_class(name: str) -> type:
    """The class that is stored under a name. Only its own module is imported."""
    module, class_name = _STORED[name][0].split(":")
    return getattr(import_module(f"labelsieve.{module}"), class_name)


def stored_name(value: object) -> str | None:
    """The name under which an object is stored, or None if it is not one of ours."""
    kind = type(value)
    names = (name for name, (place, _) in _STORED.items() if place.endswith(f":{kind.__name__}"))
    return next((name for name in names if stored_class(name) is kind), None)


def attributes_of(name: str, value: Any) -> dict[str, str]:
    """The attribute behind each stored field."""
    settings = list(value.get_params(deep=False)) if hasattr(value, "get_params") else []
    pairs = (field.partition("=") for field in [*settings, *_STORED[name][1].split()])
    return {stored: attribute or stored for stored, _, attribute in pairs}
