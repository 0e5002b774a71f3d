"""Figures, in the style of scikit-learn's Display classes."""

from labelsieve.plots.calibration import CalibrationDisplay
from labelsieve.plots.code_matrix import CodeMatrixDisplay
from labelsieve.plots.critical_difference import CriticalDifferenceDisplay
from labelsieve.plots.false_rates import FalseRateDisplay
from labelsieve.plots.scores import ScoresDisplay
from labelsieve.plots.tag_results import TagResultsDisplay

__all__ = [
    "CalibrationDisplay",
    "CodeMatrixDisplay",
    "CriticalDifferenceDisplay",
    "FalseRateDisplay",
    "ScoresDisplay",
    "TagResultsDisplay",
]
