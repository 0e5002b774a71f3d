"""Regress, model the noise, and regress again on cleaner targets: the path for most data.

Everything that is tuned is tuned on the sample. All the rows are needed only for the regression's
sums, and a block replays the earlier rounds, so that nothing need be remembered about its rows.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit

from labelsieve.data.tags import rows_of
from labelsieve.reporting import progress
from labelsieve.sieve.noise.cells import Cells, best_cells
from labelsieve.sieve.noise.hearing import Hearing
from labelsieve.sieve.noise.sets import SetModel
from labelsieve.sieve.noise.sets_fit import GroupFit
from labelsieve.sieve.noise.sources import Sources, Voting
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.ridge import Design, Ridge, RidgeFit, Scorer

# Scores are only partly standardised, since a tag whose scores vary more is better predicted.
_EVENNESS = 0.7
# Targets that change by less than this, as on clean data, are not worth another round.
_SETTLED = 0.02


@dataclass
class Standardiser:
    """Centres and scales each column."""

    shift: np.ndarray
    factor: np.ndarray

    @classmethod
    def fit(
        cls, values: np.ndarray, weights: np.ndarray, groups: list[np.ndarray], evenness: float = 1
    ) -> "Standardiser":
        """With `evenness` below 1, a group's columns keep part of their differences in spread."""
        shares = weights / weights.sum()
        means = shares @ values
        spreads = np.sqrt(shares @ (values - means) ** 2)
        for tags in groups:
            spreads[tags] = spreads[tags] ** evenness * spreads[tags].mean() ** (1 - evenness)
        return cls(means, 1 / np.maximum(spreads, 1e-4))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The standardised values."""
        return (values - self.shift) * self.factor


@dataclass
class Heard:
    """A block's tags as dense matrices: those that most of its sources gave, and the verdicts."""

    agreed: np.ndarray
    verdicts: np.ndarray

    @classmethod
    def of(cls, hearing: Hearing, block: Block) -> "Heard":
        """`verdicts` is above 0 for a true tag and below for a false one."""
        return cls((hearing.agreed(block) > 0.5).toarray(), block.evidence.verdicts.toarray())


@dataclass
class Start:
    """The first targets: the tags as votes and verdicts leave them."""

    hearing: Hearing
    n_absent: int
    scale: Standardiser = field(init=False)

    def __call__(self, block: Block) -> np.ndarray:
        """A tag that no one judged is taken to be at its mean."""
        targets = self.scale(self.hearing.corrected(block).toarray())
        return targets if self.hearing.sources is None else targets * judged_cells(block)

    def cells(self, block: Block, true: np.ndarray) -> Cells:
        """The cells to judge, with only what the scorer foresees."""
        given = block.given.toarray()
        at = best_cells(true, given, self.n_absent)
        nothing = np.zeros(len(at[0]))
        return Cells(given.shape, *at, given[at], true[at], nothing, nothing)


def judged_cells(block: Block) -> np.ndarray:
    """The cells of which some source said yes or no."""
    votes, judged = block.evidence.votes, block.given.toarray()
    judged[votes.rows[votes.whole]] = judged[
        votes.rows[rows_of(votes.says)], votes.says.indices
    ] = True
    return judged


@dataclass
class Round:
    """One regression, and how its scores become the next targets."""

    fit: RidgeFit
    scale: Standardiser
    sets: SetModel
    sources: Sources | None
    gains: np.ndarray = field(init=False)
    rescale: Standardiser = field(init=False)

    @property
    def scorer(self) -> Scorer:
        """From new rows to scores on the scale of `sets`."""
        return self.fit.scorer.scaled(self.scale.shift, self.scale.factor)

    def cleaned(
        self, start: Start, scores: np.ndarray, block: Block, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Each tag's chance, plus what the row's candidates and verdicts add to it, magnified.

        The gain is such that, on average, the targets do not depend on the scores. Otherwise
        they would confirm the last round, and leak each row's tags into its own held-out scores.
        The first call is on the sample, and has its `weights`.
        """
        heard, (true, _) = Heard.of(start.hearing, block), self.sets.expect(scores)
        may_be = (heard.agreed & own for own in (heard.verdicts >= 0, heard.verdicts <= 0))
        lessons = self.sets.believe(scores, *may_be) - true
        if weights is not None:
            floor = 1e-6 * weights.sum()
            self.gains = (weights @ (true * (1 - true)) + floor) / (weights @ lessons**2 + floor)
        cleaned = true + self.gains * lessons
        if self.sources is not None:
            cells = start.cells(block, true)
            by_votes = cells.matrix(expit(self.sources.weigh(block.evidence.votes, cells)[0]))
            cleaned[block.is_voted] = by_votes[block.is_voted].toarray()
        return np.where((heard.verdicts > 0) & ~heard.agreed, 1, cleaned)


@dataclass
class Rounds:
    """The finished rounds, which can be replayed on any block of training rows."""

    start: Start
    rounds: list[Round]

    def targets(self, block: Block, design: Design) -> np.ndarray:
        """What a further round would regress."""
        targets = self.start(block)
        for own in self.rounds:
            scores = own.scale(own.fit.held_out(design, targets))
            targets = own.rescale(own.cleaned(self.start, scores, block))
        return targets

    def scores(self, block: Block, design: Design) -> np.ndarray:
        """The last round's held-out scores."""
        *earlier, last = self.rounds
        return last.scale(
            last.fit.held_out(design, Rounds(self.start, earlier).targets(block, design))
        )


def set_fits(hearing: Hearing, rows: Rows, groups: list[np.ndarray]) -> list[GroupFit]:
    """A fit of the set model for each group of tags. A row counts as far as it was judged."""
    sample, weights = rows.sample, rows.evidence_weights
    heard, fairness = Heard.of(hearing, sample), hearing.marks.fairness(sample.evidence)
    if hearing.sources is not None:
        weights = weights * (judged_cells(sample).mean(axis=1) + 1e-6)
    verdicts = heard.verdicts * heard.agreed
    return [
        GroupFit(tags, heard.agreed, verdicts, fairness, weights, rows.blocks.n_jobs)
        for tags in groups
    ]


def _foreseen(start: Start, block: Block, sets: SetModel, scores: np.ndarray) -> Cells:
    return start.cells(block, sets.expect(scores)[0])


def run_rounds(
    rows: Rows, ridge: Ridge, start: Start, fits: list[GroupFit], n_rounds: int
) -> tuple[Rounds, np.ndarray]:
    """Returns the rounds, and the sample's last held-out scores."""
    sample, weights, groups = rows.sample, rows.weights, [fit.tags for fit in fits]
    start.scale = Standardiser.fit(start.hearing.corrected(sample).toarray(), weights, groups)
    targets, done = start(sample), Rounds(start, [])
    voting = Voting(start.hearing.sources, sample, weights)
    with progress("Sieving", n_rounds) as advance:
        while True:
            fit = ridge.fit(rows, done.targets, targets)
            raw = fit.held_out(ridge.sample_design, targets)
            scale = Standardiser.fit(raw, weights, groups, _EVENNESS)
            scores = scale(raw)
            sets = SetModel([model for own in fits for model in own.fit(scores)])
            sources = voting.step(partial(_foreseen, start, sample, sets, scores))
            last = Round(fit, scale, sets, sources)
            done = Rounds(start, [*done.rounds, last])
            advance()
            if len(done.rounds) == n_rounds:
                return done, scores
            cleaned = last.cleaned(start, scores, sample, weights)
            last.rescale = Standardiser.fit(cleaned, weights, groups)
            targets, old = last.rescale(cleaned), targets
            changes = np.average((targets - old) ** 2, 0, weights)
            if sources is None and np.average(changes, weights=rows.tag_counts + 1e-9) < _SETTLED:
                return done, scores
