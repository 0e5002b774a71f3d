"""What verdicts teach: where the guess is wrong, in all, for each tag and beside each other tag.

Real errors are not random. One tag drags in another, a near-synonym stands in for the true tag, or
a pair is confused on certain rows. A Bayesian logistic regression of the verdicts, offset by the
guess, finds such patterns. Where the guess is right it changes next to nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from labelsieve.data.parts import scrambled, take
from labelsieve.sieve.logistic import Inputs, Posterior, fit_logistic
from labelsieve.sieve.noise.cells import Cells
from labelsieve.sieve.noise.checks import Marks, bias_inputs
from labelsieve.sieve.noise.prior import Guess
from labelsieve.sieve.rows import Block
from labelsieve.sieve.scorers.ridge import Scorer

# Prior spreads, in log-odds, of the shared weights, and the typical ones of a tag's own.
_LEVEL, _CLUE, _MIDDLE, _TAILS, _RIVAL = 2.5, 0.2, 0.2, 0.3, 0.4
_TAG, _SIDE, _CONTEXT, _COMPONENT = 0.45, 0.35, 0.4, 0.7
_CONTEXT_TAGS = 32
# The guess is often too sure in its tails, and people check the worst suspects first. With one
# slope, what those verdicts teach would flatten the chances of all the other tags too.
_TAIL = 1.5
_MOST_CELLS = 300_000


@dataclass
class Correction:
    """`scales` holds each clue's mean and spread over the absent cells and over the given ones."""

    scales: dict[str, np.ndarray]
    context: np.ndarray
    shares: np.ndarray
    components: Scorer | None
    posterior: Posterior | None = None
    keys: np.ndarray | None = None
    unlearned: np.ndarray | None = None

    @classmethod
    def fit(
        cls, cells: Cells, guess: Guess, sample: Block, marks: Marks, components: Scorer | None
    ) -> "Correction | None":
        """None if no verdict falls on these cells."""
        truth = sample.evidence.truth_at(cells.rows, cells.tags)
        at = np.flatnonzero(truth >= 0)
        if not len(at):
            return None
        at = at[scrambled(sample.numbers[cells.rows[at]]) * len(at) < _MOST_CELLS]
        sides = [own if own.any() else ~own for own in (~cells.given, cells.given)]
        scales = {
            name: np.array([(clue[own].mean(), clue[own].std() + 1e-3) for own in sides])
            for name, clue in guess.clues.items()
            if clue.min() < clue.max()
        }
        shares = sample.given.sum(axis=0) / len(sample)
        context = np.argsort(-shares * (1 - shares), kind="stable")[
            : _CONTEXT_TAGS * (components is not None)
        ]
        found = cls(scales, context, shares[context], components)
        inputs, given = found._inputs(cells, guess, sample, at), cells.given[at]
        biases = bias_inputs(marks.fairness_at(sample.evidence, cells.rows[at], given), given)
        inputs = replace(inputs, shared=np.column_stack([inputs.shared, *biases]))
        widths = [1, 2, len(context), len(context), inputs.own.shape[1] - 3 - 2 * len(context)]
        kinds = np.repeat(range(len(widths)), widths)
        fit = fit_logistic(inputs, guess.log_odds[at], truth[at], 1.0, 1.0, 1.0, kinds)
        # One Newton step without a verdict says how far it moved its own cell.
        chances = expit(guess.log_odds[at] + fit(inputs))
        doubt = fit.variance(inputs)
        unlearned = (
            (truth[at] - chances) * doubt / np.maximum(1 - chances * (1 - chances) * doubt, 0.05)
        )
        fit.shared = fit.shared[: -len(biases)]
        keys = sample.numbers[cells.rows[at]] * cells.shape[1] + cells.tags[at]
        return replace(found, posterior=fit, keys=keys, unlearned=unlearned)

    def __call__(self, cells: Cells, guess: Guess, block: Block) -> np.ndarray:
        """The change to each cell's log-odds, without the help of its own verdict."""
        assert self.posterior is not None
        assert self.keys is not None
        assert self.unlearned is not None
        changes = np.concatenate(
            [
                self.posterior(self._inputs(cells, guess, block, at))
                for at in np.array_split(np.arange(len(cells)), len(cells) // 30_000 + 1)
            ]
        )
        keys = block.numbers[cells.rows] * cells.shape[1] + cells.tags
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return changes - self.unlearned[places] * (self.keys[places] == keys)

    def _inputs(self, cells: Cells, guess: Guess, block: Block, at: np.ndarray) -> Inputs:
        """Each is scaled so that its weight has a prior spread of 1."""
        given, tags, odds = cells.given[at, None], cells.tags[at], guess.log_odds[at, None]
        rows, row_of = np.unique(cells.rows[at], return_inverse=True)
        sides, middle = np.hstack([~given, given]), odds.clip(-_TAIL, _TAIL)
        clues = np.empty((len(at), len(self.scales)))
        for column, (name, scale) in enumerate(self.scales.items()):
            mean, spread = scale[given[:, 0].astype(int)].T
            clues[:, column] = _CLUE * ((guess.clues[name][at] - mean) / spread).clip(-5, 5)
        tails = np.hstack([np.minimum(odds - middle, 0), np.maximum(odds - middle, 0)])
        shared = [_LEVEL * sides, _MIDDLE * middle * given, _TAILS * tails * given]
        shared += [_RIVAL * guess.rival[at], clues * given, clues * ~given]
        context = _CONTEXT * (block.given[rows][:, self.context].toarray() - self.shares)[row_of]
        context[self.context == tags[:, None]] = 0
        own = [_TAG, _SIDE * sides, context * given, context * ~given]
        if self.components is not None:
            own.append(_COMPONENT * self.components(take(block.X, rows))[row_of])
        return Inputs.of(shared, own, tags)
