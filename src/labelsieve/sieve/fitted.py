"""What the fits for few tags and for many both need, and both give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsieve.data import Partitions
from labelsieve.sieve.noise.cells import Cells
from labelsieve.sieve.noise.judge import Judge, Judgement
from labelsieve.sieve.noise.sources import Sources
from labelsieve.sieve.rows import Block
from labelsieve.sieve.scorers.ridge import Scorer

# From the sample's cells, the sources and the features' components, each made only if it is needed.
# It gives None if nothing is to be judged, and no evidence goes beyond the given tags.
MakeJudge = Callable[
    [Callable[[], Cells], Sources | None, Callable[[], Scorer] | None], Judge | None
]


@dataclass
class Fitted:
    """A predictor, and the sample's `cells` with their `lessons` and its held-out `forecast`.

    `inspect` gives the cells, their judgement and the forecast for any rows of `blocks`, and may be
    sent to wherever those are. Where each row's tags have reached its forecast through other rows'
    lessons, `witness` is a plainer predictor, with held-out chances that are free of them.
    """

    solver: str
    predictor: Any
    cells: Cells
    lessons: np.ndarray
    forecast: np.ndarray
    blocks: Partitions[Block]
    inspect: Callable[[Block], tuple[Cells, Judgement, np.ndarray]]
    witness: tuple[Any, Any] | None = None
