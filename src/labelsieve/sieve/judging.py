"""From held-out scores to each given tag's chance of being right, and to the final tagger."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from labelsieve.sieve.calibration import log_odds_of, matching_shifts
from labelsieve.sieve.cooccurrence import Cooccurrence
from labelsieve.sieve.noise_model import NoiseModel
from labelsieve.sieve.ridge import Scorer
from labelsieve.sieve.rows import Block
from labelsieve.sieve.verdicts import Clues, Correction

COMPONENTS = 64

_CONTEXT_TAGS = 32
_SUREST = 1e-5


@dataclass
class Judge:
    """Adds co-occurrence, verdicts and the expected tag count to the noise model's beliefs."""

    noise: NoiseModel
    cooccurrence: Cooccurrence
    shares: np.ndarray
    size_spread: float
    balance: np.ndarray
    components: Scorer | None
    correction: Correction | None = None
    shift: float = 0.0

    @classmethod
    def fit(
        cls,
        noise: NoiseModel,
        scores: np.ndarray,
        sample: Block,
        weights: np.ndarray,
        components: Scorer | None,
        expected_tags: float | None,
    ) -> tuple["Judge", np.ndarray]:
        """Returns also the sample's chances of being true, with checked tags at 0 or 1."""
        true, false = noise.expect(scores)
        believed = noise.believe(scores, sample, verdicts=False)
        surprises, shares = sample.given - true - false, weights / weights.sum()
        cooccurrence = Cooccurrence.fit(surprises, believed - true, weights)
        # Co-occurrence says which uses of a tag are wrong, not how many.
        shifted = log_odds_of(believed, _SUREST) + cooccurrence.shifts(surprises)
        balance = matching_shifts(shifted, sample.given * weights[:, None], weights @ believed)
        size_spread = float(np.cov(sample.given.sum(axis=1), aweights=weights, ddof=0)) ** 0.5 + 0.3
        judge = cls(noise, cooccurrence, shares @ sample.given, size_spread, balance, components)
        log_odds = shifted + balance
        if components is not None:
            rows = np.flatnonzero(sample.checked.any(axis=1))
            own = sample[rows]
            clues = judge._clues(scores[rows], own, true[rows] + false[rows])
            judge.correction = Correction.fit(clues, own.checked, own.right, own.numbers)
            log_odds = judge.log_odds(scores, sample, true + false)
        unchecked = sample.given & ~sample.checked
        if expected_tags is not None and unchecked.any():
            wanted = expected_tags * weights.sum() - weights @ sample.right.sum(axis=1)
            cell_weights = weights[np.nonzero(unchecked)[0], None]
            (judge.shift,) = matching_shifts(log_odds[unchecked, None], cell_weights, np.r_[wanted])
        return judge, np.where(unchecked, expit(log_odds + judge.shift), sample.right)

    def log_odds(self, scores: np.ndarray, block: Block, p_given: np.ndarray) -> np.ndarray:
        """The log-odds that each given tag is right, without the help of its own verdict."""
        clues = self._clues(scores, block, p_given)
        if self.correction is None:
            return clues.log_odds + self.shift
        return self.correction.log_odds(clues, block.checked, block.numbers) + self.shift

    def leads(self) -> Scorer | None:
        """The part of the correction that features alone decide, which new rows can use too."""
        if self.components is None or self.correction is None:
            return None
        first = len(self.correction.own) - len(self.components.intercept)
        return self.components.then(self.correction.own[first:])

    def _clues(self, scores: np.ndarray, block: Block, p_given: np.ndarray) -> Clues:
        shifts = self.cooccurrence.shifts(block.given - p_given) + self.balance
        believed = self.noise.believe(scores, block, verdicts=False)
        commonest = np.argsort(-self.shares * (1 - self.shares), kind="stable")[:_CONTEXT_TAGS]
        return Clues(
            log_odds_of(believed, _SUREST) + shifts,
            shifts,
            (block.given.sum(axis=1) - self.shares.sum()) / self.size_spread,
            block.given[:, commonest] - self.shares[commonest],
            np.empty((len(block), 0)) if self.components is None else self.components(block.X),
        )


def with_benefit_of_doubt(noise: NoiseModel, scores: np.ndarray, weights: np.ndarray) -> NoiseModel:
    """Count false tags as true, as far as clean data would seem to have as many.

    Tags that weak features fail to foresee look just like false ones. On clean sets, the share
    that seems false grows as the features weaken, up to about a quarter. Doubt fades quickly past
    that limit. The candidates' likelihood is unchanged.
    """
    true, false = noise.expect(scores)
    shares = weights / weights.sum()
    seems_false = (shares @ false).sum() / (shares @ (true + false)).sum()
    means = shares @ true
    unexplained = (shares @ (true * (1 - true))).sum() / (means * (1 - means)).sum()
    limit = np.clip(0.6 * unexplained**2, 1e-4, 0.28)
    doubt = expit(10 * (1 - seems_false / limit)).clip(max=0.95)
    return NoiseModel(
        [
            replace(
                own, unforeseen=own.unforeseen + doubt * own.false, false=(1 - doubt) * own.false
            )
            for own in noise.groups
        ]
    )
