"""What the set model says of each cell, allowing for what weak features cannot show."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from labelsieve.sieve.logistic import Inputs, fit_logistic, log_odds_of
from labelsieve.sieve.noise.cells import solidity
from labelsieve.sieve.noise.checks import support
from labelsieve.sieve.noise.cooccurrence import Cooccurrence
from labelsieve.sieve.noise.hearing import Hearing
from labelsieve.sieve.noise.sets import SetModel
from labelsieve.sieve.rows import Rows

_SUREST = 1e-5


def benefit_of_doubt(true: np.ndarray, false: np.ndarray, weights: np.ndarray) -> float:
    """The share of the tags that seem false which clean data would seem to have too.

    Tags that weak features fail to foresee look just like false ones. On clean sets, the share
    that seems false grows as the features weaken, up to about a quarter. Doubt fades quickly past
    that limit.
    """
    shares = weights / weights.sum()
    means, mean_false = shares @ true, (shares @ false).sum()
    unexplained = (shares @ (true * (1 - true))).sum() / max((means * (1 - means)).sum(), 1e-12)
    limit = np.clip(0.6 * unexplained**2, 1e-4, 0.28)
    return min(0.95, expit(10 * (1 - mean_false / max(mean_false + means.sum(), 1e-12) / limit)))


@dataclass
class Beliefs:
    """`doubt` is the share of each tag's false uses that is counted as true after all."""

    sets: SetModel
    doubt: np.ndarray
    cooccurrence: Cooccurrence | None = None
    balance: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        sets: SetModel,
        share_by_tag: float,
        scores: np.ndarray,
        rows: Rows,
        hearing: Hearing,
        doubt: float | None,
    ) -> "Beliefs":
        """Without a given `doubt`, it fades as verdicts come in. Rare tags always get more."""
        if doubt is None:
            # Weak features cannot mimic one rate that is the same on rare and common tags.
            doubt = share_by_tag * (1 - support(hearing.marks.n_fair(rows.sample.evidence))[1])
            doubt = doubt and doubt * benefit_of_doubt(*sets.expect(scores), rows.weights)
        return cls(sets, 1 - (1 - doubt) * solidity(rows.tag_counts))

    def lenient(self) -> SetModel:
        """The set model with the doubt in it. The likelihood of the given tags is the same."""
        moved = ((own, self.doubt[own.tags] * own.false) for own in self.sets.groups)
        return SetModel(
            [replace(own, unforeseen=own.unforeseen + d, false=own.false - d) for own, d in moved]
        )

    def with_company(self, scores: np.ndarray, given: np.ndarray, weights: np.ndarray) -> "Beliefs":
        """Also learn what a row's other tags say of each, from the sample."""
        true, false = self.sets.expect(scores)
        believed, surprises = self._believed(scores, given), given - true - false
        cooccurrence = Cooccurrence.fit(surprises, believed - true - self.doubt * false, weights)
        # Co-occurrence says which uses of a tag are wrong, not how many.
        rows, tags = np.nonzero(given)
        shifted = log_odds_of(believed[given], _SUREST) + cooccurrence.shifts(surprises)[given]
        fit = fit_logistic(
            Inputs.of([], [1.0], tags), shifted, believed[given], weights[rows], 1, 30
        )
        balance = fit.own[fit.lines_of(np.arange(given.shape[1])), 0]
        return replace(self, cooccurrence=cooccurrence, balance=balance)

    def __call__(self, scores: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, ...]:
        """`foreseen`, `believed` and `company` of `Cells`, as rows × tags."""
        true, false = self.sets.expect(scores)
        company = np.zeros_like(true)
        if self.cooccurrence is not None:
            company = self.cooccurrence.shifts(given - true - false) + self.balance * given
        return true, log_odds_of(self._believed(scores, given), _SUREST), company

    def _believed(self, scores: np.ndarray, given: np.ndarray) -> np.ndarray:
        believed = self.sets.believe(scores, given, given)
        return believed + self.doubt * (given - believed)
