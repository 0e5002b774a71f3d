"""Fit the noise model of one group of tags to held-out scores, by Fisher scoring.

The objective is the log-likelihood of the candidate sets, plus that of the verdicts *given* the
sets, so it does not matter how rows were chosen for checking. Tags share a level, a false rate
and a slope, and each departs from them only as far as the data warrant.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.special import expit, logit

from labelsieve.data.parts import add
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.sieve.noise.likelihood import Beliefs
from labelsieve.sieve.noise.sets import GroupModel, tamed

# Parameters, all on a log scale: three departures for each tag, these four, and the size weights.
_SHARED = _LEVEL, _FALSE, _SLOPE, _EMPTY = range(4)
_SHARED_MEANS = np.array([0, 0, 0, -1.0])
_SHARED_SPREADS = np.array([10, 10, 0.7, 2])
_LEVEL_TO_FALSE_SPREAD, _SLOPE_SPREAD, _SIZE_SPREAD = 1.2, 0.25, 5.0
# However badly a row scores, a tag keeps the odds that it has at about this score.
_FLOOR_SCORE = -1.3
_EQUAL_RATES, _WIDEST_SPREAD = 0.02, 2.5
# Where the rates are in fact equal, the model's flaws still lend rates by tag some log-evidence:
# up to about this much for each tag, and for each tag of each row.
_FLAWS_PER_TAG, _FLAWS_PER_CELL = 0.2, 1.5e-4
# A lead in log-evidence this far beyond those flaws leaves the other model no share.
_CLEAR_LEAD = 4.0
# A tag on this many rows may depart from the others by one more unit of log-odds.
_RARE_COUNT = 10.0
# Where many rows got no tag, a row need not have a true one.
_EMPTY_BY_TAGLESS = 3.0

_MAX_STEPS, _LONGEST_STEP, _ENOUGH_GAIN = 25, 2.0, 0.15
_BLOCK_CELLS = 2**17


@dataclass
class Estimate:
    """Parameters, and how far tags' levels and false rates spread about the shared ones."""

    parameters: np.ndarray
    level_spread: float
    rate_spread: float
    log_evidence: float = -np.inf


class GroupFit:
    """The candidates and verdicts of one group of tags, and the best estimate so far."""

    def __init__(
        self,
        tags: np.ndarray,
        given: np.ndarray,
        verdicts: np.ndarray,
        fairness: np.ndarray,
        weights: np.ndarray,
        n_jobs: int | None = 1,
    ) -> None:
        """`verdicts` is above 0 if right and below if wrong, and counts by its row's `fairness`."""
        self.tags, self.n_tags, self.given = tags, len(tags), given.T[tags]
        self.checked_rows = np.flatnonzero(verdicts[:, tags].any(axis=1) & (fairness > 0))
        self.fairness, verdicts = fairness[self.checked_rows], verdicts[self.checked_rows].T[tags]
        self.may_be_true = self.given[:, self.checked_rows] & (verdicts >= 0)
        self.may_be_false = self.given[:, self.checked_rows] & (verdicts <= 0)
        self.rarity = (_RARE_COUNT / np.maximum(self.given @ weights, 1)) ** 1.5
        self.least_empty = min(
            0.95, _EMPTY_BY_TAGLESS * np.average(~given.any(axis=1), weights=weights)
        )
        self.weights, self.n_jobs = weights, n_jobs
        self.sizes, self.size_of_row = np.unique(self.given.sum(axis=0), return_inverse=True)
        self.shared = 3 * self.n_tags + np.array(_SHARED)
        self.first_size = self.shared[-1] + 1
        self.means = np.zeros(self.first_size + len(self.sizes))
        self.means[self.shared] = _SHARED_MEANS
        mean_size = np.average(self.given.sum(axis=0), weights=weights)
        # The longer the sets, the smaller the share of their tags that is presumed true.
        self.means[self.shared[_LEVEL]] = 1.5 - 2.2 * np.log(max(1, mean_size))
        self.estimates: list[tuple[Estimate, float]] = []

    def fit(self, scores: np.ndarray) -> list[GroupModel]:
        """Fit to rows × all tags of scores, with one false rate and with a rate for each tag.

        The first call gives each of the two its share, by its evidence.
        """
        scores = tamed(scores, self.tags)
        if self.estimates:
            self.estimates = [(self._climb(own, scores), share) for own, share in self.estimates]
        else:
            start = self._start(scores)
            equal = self._climb(Estimate(start, 1.5, _EQUAL_RATES), scores)
            by_tag = self._climb(Estimate(start, 1.5, 0.5), scores)
            flaws = (
                _FLAWS_PER_TAG * self.n_tags + _FLAWS_PER_CELL * self.n_tags * self.weights.sum()
            )
            lead = by_tag.log_evidence - equal.log_evidence - flaws / 2
            share = float(np.clip(lead / (flaws + _CLEAR_LEAD), 0, 1))
            self.estimates = [own for own in ((equal, 1 - share), (by_tag, share)) if own[1]]
        return [replace(self.model(own.parameters), share=share) for own, share in self.estimates]

    @property
    def share_by_tag(self) -> float:
        """How far the first fit found that the tags' false rates differ."""
        return sum(share for own, share in self.estimates if own.rate_spread != _EQUAL_RATES)

    def model(self, parameters: np.ndarray) -> GroupModel:
        """The model that a vector of parameters stands for."""
        shared = parameters[self.shared]
        level, false, slope = parameters[: self.shared[0]].reshape(3, -1) + shared[:3, None]
        size_weights, log_weights = np.zeros(self.sizes[-1] + 1), parameters[self.first_size :]
        size_weights[self.sizes] = np.exp(np.maximum(log_weights - log_weights.max(), -300))
        return GroupModel(
            self.tags,
            level,
            np.exp(slope),
            np.exp((level + _FLOOR_SCORE * np.exp(slope)).clip(-30, 8)),
            np.exp(np.minimum(false, 8)),
            float(self.least_empty + (1 - self.least_empty) * expit(max(shared[_EMPTY], -15))),
            size_weights,
        )

    def evaluate(
        self, parameters: np.ndarray, scores: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, its gradient, and the sum of the rows' gradients' outer products."""
        model = self.model(parameters)
        n_rows = scores.shape[1]
        pieces = blocks(n_rows, -(-n_rows // -(-scores.size // _BLOCK_CELLS)))
        sums = run_tasks(partial(self._set_terms, model, scores), pieces, self.n_jobs)
        value, gradient, information = reduce(add, sums)
        if len(rows := self.checked_rows):
            odds, given = model.odds(scores[:, rows]), self.given[:, rows]
            told = odds.posterior(self.may_be_true, self.may_be_false)
            untold = odds.posterior(given, given)
            value += (told.log_weight - untold.log_weight) @ self.fairness
            slopes = self._row_slopes(told, untold, scores[:, rows], model)
            gradient = gradient + slopes @ self.fairness
            information = information + (slopes * self.fairness) @ slopes.T
        # The margin keeps the matrix positive definite, whatever float32 has rounded away.
        information[np.diag_indices_from(information)] *= 1 + 1e-4
        return float(value), gradient.astype(np.float64), information.astype(np.float64)

    def _set_terms(self, model: GroupModel, scores: np.ndarray, rows: slice) -> tuple:
        """What the candidate sets of some rows add to `evaluate`."""
        scores, given = scores[:, rows], self.given[:, rows]
        weights, size_of_row = self.weights[rows], self.size_of_row[rows]
        odds = model.odds(scores)
        (prior, size_chances), seen = odds.prior(), odds.posterior(given, given)
        size_terms = np.log(model.size_weights[self.sizes])[size_of_row]
        value = weights @ (seen.log_weight + size_terms - prior.log_weight)
        slopes = self._row_slopes(seen, prior, scores, model)
        slopes[self.first_size :] = -size_chances[self.sizes]
        slopes[self.first_size + size_of_row, np.arange(len(weights))] += 1
        roots = np.sqrt(weights, dtype=np.float32)
        slopes *= roots
        return value, slopes @ roots, slopes @ slopes.T

    def _row_slopes(
        self, after: Beliefs, before: Beliefs, scores: np.ndarray, model: GroupModel
    ) -> np.ndarray:
        """Each row's gradient: how the expected use of each weight changes with what is seen."""
        slopes = np.zeros((len(self.means), scores.shape[1]), np.float32)
        by_tag = slopes[: self.shared[0]].reshape(3, self.n_tags, -1)
        foreseen = after.foreseen - before.foreseen
        unforeseen = after.unforeseen - before.unforeseen
        by_tag[_LEVEL] = foreseen + unforeseen
        by_tag[_FALSE] = after.false - before.false
        by_tag[_SLOPE] = (foreseen * scores + unforeseen * _FLOOR_SCORE) * model.slope[:, None]
        slopes[self.shared[:3]] = by_tag.sum(axis=1)
        slopes[self.shared[_EMPTY]] = (after.none_foreseen - before.none_foreseen) * (
            (1 - model.empty) * (1 - self.least_empty / model.empty) / (1 - self.least_empty)
        )
        return slopes

    def _start(self, scores: np.ndarray) -> np.ndarray:
        """Take most of the rarest tag to be false, and match the set sizes."""
        total = self.weights.sum()
        shares = (self.given @ self.weights + 0.2) / (total + 0.4)
        least = min(shares.max(), (shares + 3 * self.rarity * shares.mean()).min())
        rate = np.minimum(max(0.7 * least, 2 * least - 1), 0.95 * shares)
        level = np.log((shares - rate) / (1 - shares) / (1 - rate)) - 0.7
        parameters = self.means.copy()
        parameters[: self.n_tags] = level - level.mean()
        parameters[self.n_tags : 2 * self.n_tags] = logit(rate) - logit(rate.max())
        parameters[self.shared[[_LEVEL, _FALSE]]] = level.mean(), logit(rate.max())
        seen = np.bincount(self.size_of_row, self.weights)
        for _ in range(3):
            _, chances = self.model(parameters).odds(scores).prior()
            expected = np.maximum(chances[self.sizes] @ self.weights, 1e-12)
            parameters[self.first_size :] += np.log(seen / expected)
        parameters[self.first_size :] -= parameters[self.first_size :].mean()
        return parameters

    def _precision(self, estimate: Estimate) -> np.ndarray:
        by_tag = np.repeat(
            [estimate.level_spread, estimate.rate_spread, _SLOPE_SPREAD], self.n_tags
        )
        # A rare tag is no sign that the others' false rate is low.
        by_tag[: 2 * self.n_tags] = np.hypot(by_tag[: 2 * self.n_tags], np.tile(self.rarity, 2))
        spreads = np.r_[by_tag, _SHARED_SPREADS, np.full(len(self.sizes), _SIZE_SPREAD)]
        precision, pair = np.diag(spreads**-2.0), self.shared[[_LEVEL, _FALSE]]
        precision[np.ix_(pair, pair)] += np.array([[1, -1], [-1, 1]]) / _LEVEL_TO_FALSE_SPREAD**2
        return precision

    def _climb(self, estimate: Estimate, scores: np.ndarray) -> Estimate:
        """Take damped Fisher steps, and let the spreads follow."""
        here = self.evaluate(estimate.parameters, scores)
        for step in range(_MAX_STEPS):
            if step:
                estimate = self._with_new_spreads(estimate, *here[1:])
            precision, offset = self._precision(estimate), estimate.parameters - self.means
            value = here[0] - offset @ precision @ offset / 2
            gradient, curvature, gain = here[1] - precision @ offset, here[2] + precision, 0.0
            for damping in (0, *5.0 ** np.arange(8)):
                move = np.linalg.solve(curvature + damping * np.eye(len(offset)), gradient)
                if np.abs(move).max() > _LONGEST_STEP:
                    continue
                if gradient @ move < _ENOUGH_GAIN:
                    break
                there = self.evaluate(estimate.parameters + move, scores)
                gain = there[0] - (offset + move) @ precision @ (offset + move) / 2 - value
                if gain > 0:
                    estimate = replace(estimate, parameters=estimate.parameters + move)
                    here, value = there, value + gain
                    break
            if step and gain < _ENOUGH_GAIN:
                break
        volume = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(here[2] + precision)[1]
        return replace(estimate, log_evidence=value + volume / 2)

    def _with_new_spreads(
        self, estimate: Estimate, gradient: np.ndarray, information: np.ndarray
    ) -> Estimate:
        """MacKay's update, with a tag or two of typical spread added to steady it."""
        precision, offset = self._precision(estimate), estimate.parameters - self.means
        covariance = linalg.inv(information + precision, check_finite=False)
        peak = offset + covariance @ (gradient - precision @ offset)
        typical_share = 1 / (1 + self.rarity**2)
        squares = (peak[: 2 * self.n_tags] ** 2).reshape(2, -1) @ typical_share
        settled = 1 - (covariance.diagonal() * precision.diagonal())[: 2 * self.n_tags]
        extra_tags, typical = np.array([[2, 1], [1, 0.3]])
        variances = (squares + extra_tags * typical**2) / (
            settled.reshape(2, -1) @ typical_share + extra_tags
        )
        level, rate = np.minimum(np.sqrt(variances), _WIDEST_SPREAD)
        rate = _EQUAL_RATES if estimate.rate_spread == _EQUAL_RATES else rate
        return replace(estimate, level_spread=level, rate_spread=rate)
