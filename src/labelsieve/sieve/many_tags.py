"""The fit for thousands of tags: shortlists, and one logistic link from their scores to chances."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve.data import Partitions
from labelsieve.data.parts import scrambled
from labelsieve.data.tags import canonical, rows_of, values_at
from labelsieve.sieve.fitted import Fitted, MakeJudge
from labelsieve.sieve.logistic import Inputs, fit_logistic, log_odds_of
from labelsieve.sieve.noise.cells import Cells
from labelsieve.sieve.noise.hearing import Hearing
from labelsieve.sieve.noise.judge import Judgement
from labelsieve.sieve.noise.sources import Voting
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.shortlist import LENGTH, Problems, Shortlists
from labelsieve.validation import Matrix

_SWEEPS, _LINK_ROWS = 2, 5000
_TAG_SPREAD = 0.5
# Between these shares of strays, the given tags come to be doubted, and are then learned twice.
_DOUBTED_STRAYS, _MOST_DOUBT, _EVEN_LIFT = (0.15, 0.25), 0.9, 4.0


@dataclass
class Link:
    """From a row's scores to log-odds. `commonness` is the logarithm of each tag's count."""

    commonness: np.ndarray
    weights: np.ndarray
    shifts: np.ndarray

    @classmethod
    def fit(
        cls,
        scores: Any,
        goal: np.ndarray,
        weights: np.ndarray,
        commonness: np.ndarray,
        by_tag: bool,
    ) -> "Link":
        """Fit each stored score's `goal`, from rows of these `weights`."""
        rows = rows_of(scores)
        drawn = (scrambled(np.arange(len(weights))) * len(weights) < _LINK_ROWS) | by_tag
        at = np.flatnonzero(drawn[rows])
        # A given tag is scored however low it ranks, so only the top of each list is a fair sample.
        order = at[np.argsort(rows[at] - expit(scores.data[at] / 8.0, dtype=float), kind="stable")]
        ranks = np.arange(len(order)) - rows[order].searchsorted(rows[order])
        at = order[
            ranks < np.maximum(np.diff(scores.indptr)[rows[order]] - LENGTH // 2, LENGTH // 2)
        ]
        columns = [own[at] for own in _link_inputs(scores, commonness)]
        inputs = Inputs.of(columns, [1.0] * by_tag, scores.indices[at])
        own = weights[rows[at]] / weights.mean()
        fit = fit_logistic(inputs, -3.0, goal[at], own, 3.0, _TAG_SPREAD)
        return cls(
            commonness,
            fit.shared,
            fit.own[fit.lines_of(np.arange(len(commonness)))].sum(axis=1) - 3,
        )

    def __call__(self, scores: Any) -> np.ndarray:
        """The log-odds of each stored score."""
        return self.weights @ _link_inputs(scores, self.commonness) + self.shifts[scores.indices]


def _link_inputs(scores: Any, commonness: np.ndarray) -> np.ndarray:
    rows, own = rows_of(scores), scores.data
    rivals = np.log(np.bincount(rows, np.exp(own.clip(-20, 20)), scores.shape[0]) + 1e-9)[rows]
    common = commonness[scores.indices]
    return np.array(
        [np.ones(len(own)), own, np.arcsinh(own), rivals, common, common * np.arcsinh(own)],
        np.float32,
    )


@dataclass
class ShortlistPredictor:
    """Features to the log-odds of each row's shortlist. All other tags tie at the bottom."""

    scorer: Shortlists
    link: Link

    def listed(self, X: Matrix) -> Any:
        """As CSR."""
        scores = self.scorer(X)
        scores.data = self.link(scores)
        return scores

    def log_odds(self, X: Matrix) -> np.ndarray:
        """Rows × tags."""
        listed = self.listed(X)
        log_odds = np.full(listed.shape, -np.inf)
        log_odds[rows_of(listed), listed.indices] = listed.data
        return log_odds


def fit_many_tags(rows: Rows, hearing: Hearing, make_judge: MakeJudge, seed: int) -> Fitted:
    """The sources' rates and the verdicts correct the chances, and not the SVMs."""
    targets = rows.blocks.map(partial(_targets, hearing))
    counts = targets.total(lambda own: own.sum(axis=0))
    commonness = np.log(counts + 1.0) - np.log(counts + 1.0).mean()

    def fit_link(held_out: Partitions[Any]) -> tuple[Link, Any, np.ndarray]:
        scores = held_out.take(rows.sample.numbers)
        agreed = values_at(hearing.agreed(rows.sample), rows_of(scores), scores.indices)
        return Link.fit(scores, agreed, rows.weights, commonness, by_tag=False), scores, agreed

    problems = Problems.of(rows, targets, seed)
    strays = problems.strays()
    if doubt := np.interp(strays.sum() / counts.sum(), _DOUBTED_STRAYS, (0, _MOST_DOUBT)):
        rough = problems.solve(0, seed)[1]
        sift = partial(_sifted, fit_link(rough)[0], (strays + 1) / rows.n_rows, doubt)
        problems = Problems.of(rows, targets.map(sift, rough, rows.blocks), seed)
    scorer, held_out = problems.solve(_SWEEPS, seed)
    del problems
    link, scores, agreed = fit_link(held_out)
    blocks = rows.blocks.map(lambda block, own: replace(block, scores=own), held_out)
    sample = replace(rows.sample, scores=scores)
    cells, voting = _cells(link, sample), Voting(hearing.sources, sample, rows.weights)
    for _ in range(3):
        sources = voting.step(lambda: cells)
    judge, final = make_judge(lambda: cells, sources, None), link
    lessons = agreed if judge is None else judge(cells, sample).lessons
    if judge is not None and judge.knows_more:
        final = Link.fit(scores, lessons, rows.weights, link.commonness, by_tag=True)
    forecast = (
        expit(final(scores)) if final is not link or sample.guide is not None else cells.foreseen
    )
    inspect = partial(_inspect, link, final, judge)
    return Fitted(
        "shortlist", ShortlistPredictor(scorer, final), cells, lessons, forecast, blocks, inspect
    )


def _targets(hearing: Hearing, block: Block) -> Any:
    targets = hearing.corrected(block)
    return canonical(targets * (targets > 0.5))


def _sifted(
    link: Link, stray_rates: np.ndarray, doubt: float, targets: Any, scores: Any, block: Block
) -> Any:
    """Less weight for the unchecked tags that are hardly likelier on their rows than anywhere."""
    at = rows_of(targets), targets.indices
    chances = sparse.csr_array((expit(link(scores)), scores.indices, scores.indptr), scores.shape)
    lifts = values_at(chances, *at) / stray_rates[at[1]]
    losses = doubt / (1 + (lifts / _EVEN_LIFT) ** 2) * np.isnan(block.evidence.truth_at(*at))
    return sparse.csr_array((targets.data * (1 - losses), at[1], targets.indptr), targets.shape)


def _cells(link: Link, block: Block) -> Cells:
    scores = block.scores
    at = rows_of(scores), scores.indices
    sure = np.full(scores.nnz, log_odds_of(np.ones(1))[0])
    cells = Cells(
        scores.shape, *at, values_at(block.given, *at), expit(link(scores)), sure, 0 * sure
    )
    return cells if block.guide is None else cells.guided(values_at(block.guide, *at))


def _inspect(
    link: Link, final: Link, judge: Any, block: Block
) -> tuple[Cells, Judgement, np.ndarray]:
    cells = _cells(link, block)
    return cells, judge(cells, block), expit(final(block.scores))
