"""The methods that PAMB and ML2C are compared with. Each is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelsieve.baselines.binary_relevance import BinaryRelevance as BinaryRelevance
    from labelsieve.baselines.chains import ClassifierChain as ClassifierChain
    from labelsieve.baselines.chains import EnsembleClassifierChains as EnsembleClassifierChains
    from labelsieve.baselines.clr import CalibratedLabelRanking as CalibratedLabelRanking
    from labelsieve.baselines.fpml import FPML as FPML
    from labelsieve.baselines.lift import LIFT as LIFT
    from labelsieve.baselines.mlknn import MLKNN as MLKNN
    from labelsieve.baselines.particle import ParticleMAP as ParticleMAP
    from labelsieve.baselines.particle import ParticleVLS as ParticleVLS
    from labelsieve.baselines.pmllrs import PMLLRS as PMLLRS
    from labelsieve.baselines.pmlni import PMLNI as PMLNI
    from labelsieve.baselines.ssvm import StructuredSVM as StructuredSVM

_MODULES = {
    "BinaryRelevance": "binary_relevance",
    "CalibratedLabelRanking": "clr",
    "ClassifierChain": "chains",
    "EnsembleClassifierChains": "chains",
    "FPML": "fpml",
    "LIFT": "lift",
    "MLKNN": "mlknn",
    "PMLLRS": "pmllrs",
    "PMLNI": "pmlni",
    "ParticleMAP": "particle",
    "ParticleVLS": "particle",
    "StructuredSVM": "ssvm",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
