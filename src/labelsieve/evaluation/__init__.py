"""Cross-validation that never mistakes agreement with noisy tags for accuracy."""

from labelsieve.evaluation.fold import FoldRun, run_fold, scores_and_tags, warnings_once
from labelsieve.evaluation.measures import MEASURES, Measure, measure
from labelsieve.evaluation.planting import plant_noise
from labelsieve.evaluation.result import Evaluation
from labelsieve.evaluation.run import evaluate

__all__ = [
    "MEASURES",
    "Evaluation",
    "FoldRun",
    "Measure",
    "evaluate",
    "measure",
    "plant_noise",
    "run_fold",
    "scores_and_tags",
    "warnings_once",
]
