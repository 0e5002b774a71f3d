"""Each cell's log-odds before any verdict, from the scorer, the row's other tags and the votes.

Where false tags fall at random, the set model sees them. Real ones mostly follow the features, and
it sees few; then a tag is judged by how plausible it is beside the row's others. The weights for
that were fitted to six sets of real noise, and each was checked by leaving its set out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve.data.tags import values_at
from labelsieve.sieve.logistic import log_odds_of
from labelsieve.sieve.noise.cells import Cells, solidity
from labelsieve.sieve.noise.sources import Sources
from labelsieve.sieve.rows import Block

GIVEN = {
    "constant": -0.2,
    "foreseen": 0.48,
    "share": 0.43,
    "size": -0.9,
    "skill": 3.4,
    "commonness": -0.52,
    "company": 0.27,
    "confidence": 0.7,
}
ABSENT = {"constant": -2.5, "foreseen": 0.88, "commonness": -0.3, "alone": 0.4}
# Those sets have few tags. With many more, only the scorer is believed.
PLAIN = {"constant": 3.0, "foreseen": 0.5}, {"constant": -2.0, "foreseen": 0.9}
_HALF_PLAIN_TAGS = 150
# The user's model may know the truth better than the given tags do, so it is hardly second-guessed.
GUIDED = {"foreseen": 1.0, "share": 0.2, "confidence": 0.7}, {"constant": -1.5, "foreseen": 1.0}
# Finding this share of the tags false earns the set model half of its trust.
_HALF_TRUSTED = 0.15
_SUREST = 1e-4


@dataclass
class Guess:
    """Log-odds, and the clues behind them.

    `accident` is what the set model holds against a tag, and `rival` how far it would move them.
    """

    log_odds: np.ndarray
    accident: np.ndarray
    rival: np.ndarray
    is_voted: np.ndarray
    clues: dict[str, np.ndarray]


@dataclass
class Prior:
    """`traits` describe each tag, against the mean over the given tags.

    As far as a given tag is not `solid`, its chance by the scorer counts as the `typical` one.
    `few` is the weight of `GIVEN` and `ABSENT` beside `PLAIN`, and `trust` that of the set model.
    """

    traits: dict[str, np.ndarray]
    solid: np.ndarray
    typical: float
    few: float
    trust: float
    sources: Sources | None

    @classmethod
    def fit(
        cls, cells: Cells, weights: np.ndarray, sources: Sources | None, support: float
    ) -> "Prior":
        """From the sample's cells and its rows' weights. Verdicts decide what trust is due."""
        own, total = weights[cells.rows], weights.sum()

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells.tags, own * values, cells.shape[1])

        given, foreseen = sums(cells.given), sums(cells.foreseen)
        spreads = given * (1 - given / total) * (sums(cells.foreseen**2) - foreseen**2 / total)
        covariance = sums(cells.foreseen * cells.given) - given * foreseen / total
        alone = sums(cells.given & (cells.row_sums(cells.given) == 1))
        solid = solidity(given)
        shares = solid / max(solid @ given, 1e-9)
        usual, typical = shares * given, shares @ sums(cells.foreseen * cells.given)
        traits = {
            "skill": covariance / np.sqrt(spreads.clip(0) + 1e-9),
            "alone": np.log((alone + 1) / (given + 2)),
            "commonness": np.log(given + 1),
        }
        # Little can be said of a tag that is on a few rows.
        traits = {name: (own - usual @ own) * given / (given + 10) for name, own in traits.items()}
        false = shares @ sums(cells.given * expit(-cells.believed))
        trust = (1 - support) * false**4 / (false**4 + _HALF_TRUSTED**4)
        few = 1 / (1 + ((given / (given + 10)).sum() / _HALF_PLAIN_TAGS) ** 3)
        return cls(traits, solid, typical, few, trust, sources)

    def __call__(self, cells: Cells, block: Block) -> Guess:
        """The guess at these cells."""
        clues = self._clues(cells, block)
        plausible, missing = (
            self.few * _weighed(clues, fitted) + (1 - self.few) * _weighed(clues, plain)
            if cells.own is None
            else _weighed(clues, guided)
            for fitted, plain, guided in zip((GIVEN, ABSENT), PLAIN, GUIDED, strict=True)
        )
        by_set, is_voted = cells.believed + cells.company, np.zeros(len(cells), bool)
        # The user's model keeps its order, but may find accidents where the set model does.
        trusted = by_set if cells.own is None else plausible
        log_odds = np.where(cells.given, plausible + self.trust * (trusted - plausible), missing)
        if self.sources is not None:
            by_votes, clues["voters"], n_votes = self.sources.weigh(block.evidence.votes, cells)
            log_odds = np.where(block.is_voted[cells.rows], by_votes, log_odds + clues["voters"])
            clues["votes"], is_voted = by_votes, n_votes > 1
        rival = cells.given * (by_set.clip(-6, 6) - plausible)
        return Guess(log_odds, self.trust * np.minimum(trusted, 0), rival, is_voted, clues)

    def _clues(self, cells: Cells, block: Block) -> dict[str, np.ndarray]:
        unknown = (1 - self.solid[cells.tags]) * cells.given * (cells.own is None)
        foreseen = np.maximum(cells.foreseen + unknown * (self.typical - cells.foreseen), _SUREST)
        size = cells.row_sums(cells.given)
        others = cells.row_sums(foreseen * cells.given) - foreseen * cells.given
        lengths = np.diff(block.X.indptr) if sparse.issparse(block.X) else np.zeros(len(block))
        votes, confidence = block.evidence.votes, np.zeros(len(cells))
        if (np.abs(votes.says.data) < 1).any():
            surest = votes.by_row(len(block), votes.says.data > 0, votes.says.data)
            stated = values_at(surest, cells.rows, cells.tags)
            confidence = np.where(stated > 0, log_odds_of(stated, 0.02), 0)
        return {
            "constant": np.ones(len(cells)),
            "foreseen": log_odds_of(foreseen, _SUREST),
            "share": np.log(foreseen / (foreseen + others.clip(0))),
            "size": np.log(size + ~cells.given),
            "tagless": 1.0 * (size == 0),
            "row": np.log(cells.row_sums(foreseen)),
            "length": np.log1p(lengths)[cells.rows],
            "company": cells.company,
            "confidence": confidence,
            **{name: own[cells.tags] for name, own in self.traits.items()},
            **({} if cells.own is None else {"own": log_odds_of(cells.own, _SUREST)}),
        }


def _weighed(clues: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return np.sum([weight * clues[name] for name, weight in weights.items()], axis=0)


def undecided(guess: Guess, log_odds: np.ndarray) -> np.ndarray:
    """The log-odds of given tags, held above even in the same order, unless they are accidents.

    Without verdicts or votes, a right tag that the features do not explain looks just like a wrong
    one, so neither can be called likelier wrong than right.
    """
    return (log_odds + np.sqrt(log_odds**2 + 0.1)) / 2 + guess.accident
