"""What a row's other candidates say about a tag, beyond the features and the size of the set."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from labelsieve.sieve.noise.cells import solidity


@dataclass
class Cooccurrence:
    """Predicts each tag's surprise (given, less its chance of being given) from the others'."""

    weights: np.ndarray

    @classmethod
    def fit(cls, surprises: np.ndarray, lessons: np.ndarray, weights: np.ndarray) -> "Cooccurrence":
        """`lessons` is how far the candidates moved each tag's chance of being true."""
        shares = weights / weights.sum()
        covariance = (surprises.T * shares) @ surprises
        spreads = np.sqrt(covariance.diagonal()) + 1e-9
        sizes = np.outer(spreads, spreads)
        by_chance = (shares**2).sum()
        solid = solidity(spreads**2 / by_chance)
        others = np.outer(solid, solid) * ~np.eye(len(sizes), dtype=bool)
        links = covariance / sizes * others
        # What all pairs share comes from set sizes, fixed or careless, which the likelihood counts.
        links -= others * sizes * (links * sizes).sum() / ((sizes**2 * others).sum() or 1)
        typical = max(0, (links**2).sum() / max(1, (others**2).sum()) - by_chance)
        real = (typical + (links**2 - 2 * by_chance).clip(0)) / 2
        values, vectors = linalg.eigh(links * real / (real + by_chance), driver="evd")
        precision = (vectors / ((1 + values).clip(0) + 0.02)) @ vectors.T
        regression = -precision / precision.diagonal() * others * spreads / spreads[:, None]
        # A tag's chance of being given moves by this much for a unit of its log-odds.
        response = np.maximum(shares @ (lessons * surprises), 0.02 * spreads**2)
        return cls(regression / response)

    def shifts(self, surprises: np.ndarray) -> np.ndarray:
        """Changes to the log-odds. The regression is linear, so large ones are taken in part."""
        return 3 * np.arcsinh(surprises @ self.weights / 3)
