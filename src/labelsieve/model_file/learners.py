"""Base learners that users supply, stored by skops if they are made of scikit-learn's parts."""

import io
import re
import zipfile
from importlib.metadata import version
from typing import Any

from labelsieve.errors import InputError, quoted

# Parts of scikit-learn's estimators that only hold or compute numbers, which skops does not list.
_TRUSTED = re.compile(
    r"numpy\.(dtype|mean)"
    r"|scipy\.sparse\._cs[rc]\.cs[rc]_(matrix|array)"
    r"|sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest"
    r"|sklearn\.tree\._tree\.Tree"
    r"|sklearn\.ensemble\._hist_gradient_boosting\.predictor\.TreePredictor"
    r"|sklearn\.neighbors\._(kd_tree\.KD|ball_tree\.Ball)Tree(32|64)?"
    r"|sklearn\.metrics\._dist_metrics\.(Euclidean|Manhattan|Minkowski)Distance(32|64)"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration)"
    r"|sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer"
    r"|sklearn\.feature_selection\._\w+\.(chi2|f_classif|mutual_info_classif)"
    r"|sklearn\.metrics\._scorer\._(Passthrough|Multimetric)?Scorer"
    r"|sklearn\.metrics\._(classification|ranking)\.\w+_(score|loss)"
    r"|sklearn\.model_selection\._split\.\w*(KFold|ShuffleSplit)"
    r"|sklearn\.gaussian_process\._gpc\._BinaryGaussianProcessClassifierLaplace"
    r"|sklearn\.gaussian_process\.kernels\.(Sum|Product|RBF|Matern|DotProduct|(Constant|White)Kernel)"
)
_SAVED_WITH = re.compile(rb'"_sklearn_version": \{[^}]*"content": "\\"([\w.]+)')


def pack_learner(learner: Any) -> bytes:
    """A learner's bytes, provided that they will open again."""
    import skops.io

    try:
        packed = bytes(skops.io.dumps(learner))
    except TypeError as error:
        raise InputError(f"a {type(learner).__name__} cannot be saved: {error}") from error
    _checked_types(packed)
    return packed


def unpack_learner(packed: bytes) -> Any:
    """The inverse of `pack_learner`."""
    import skops.io

    try:
        return skops.io.loads(packed, trusted=_checked_types(packed))
    except (ImportError, AttributeError, LookupError, TypeError, ValueError) as error:
        saved_with = _SAVED_WITH.search(zipfile.ZipFile(io.BytesIO(packed)).read("schema.json"))
        if not saved_with or (needed := saved_with[1].decode()) == version("scikit-learn"):
            raise
        raise InputError(
            f"its base learner was saved with scikit-learn {needed}, and does not open with "
            f"{version('scikit-learn')}; install that release, or fit the model again"
        ) from error


def _checked_types(packed: bytes) -> list[str]:
    import skops.io

    unlisted = skops.io.get_untrusted_types(data=packed)
    if unknown := [name for name in unlisted if not _TRUSTED.fullmatch(name)]:
        raise InputError(
            f"a model file cannot hold {quoted(unknown)}, which is not known to be safe to open; "
            "use a base learner without it"
        )
    return unlisted
