"""What several sources' votes say of a tag, by each source's hit and false rates.

The rates are learned by a few steps of EM from the majority. More steps would drift, since a
source's errors follow the features and come to look like the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from labelsieve.data import Reports
from labelsieve.data.tags import canonical, rows_of, values_at
from labelsieve.sieve.logistic import Inputs, fit_logistic, log_odds_of
from labelsieve.sieve.noise.cells import Cells
from labelsieve.sieve.rows import Block

# Sources meet the same hard cases, so their votes are never quite independent.
_INDEPENDENCE = 0.8
# At the start, a vote's lead is worth these log-odds, and a tie gives this chance.
_LEAD, _TIE = 3.0, 0.2
# A source that gives a tag this many times less often than the others does not judge that tag.
_ABSTAINING, _PRIOR_USES = 30, 1 / 30
# How many votes a tag's rate, and how much information a source's shifts, take from their priors.
_TAG_PRIOR, _SOURCE_PRIOR, _PAIR_PRIOR = 20.0, 2.0, 10.0
_MOST_COMPARED = 32
# A no in an empty report or beside a yes; a yes alone, beside one other or beside more.
_N_KINDS, _FIRST_YES = 5, 2


@dataclass
class Ballots:
    """One line for each report and cell of its row. `yes` is a confidence, and 0 for no."""

    report: np.ndarray
    cell: np.ndarray
    source: np.ndarray
    tag: np.ndarray
    yes: np.ndarray
    kind: np.ndarray

    @classmethod
    def of(cls, votes: Reports, pattern: Any) -> "Ballots":
        """The votes on the stored cells of a CSR array. A partial report votes where it speaks."""
        numbered = np.arange(pattern.nnz), pattern.indices, pattern.indptr
        own = sparse.csr_array(numbered, pattern.shape)[votes.rows]
        report = rows_of(own)
        says = values_at(votes.says, report, own.indices)
        n_given = (votes.says > 0).sum(axis=1)[report]
        kind = np.where(says > 0, _FIRST_YES + np.minimum(n_given - 1, 2), n_given > 0)
        columns = report, own.data, votes.by[report], own.indices, says.clip(0), kind
        return cls(*(column[votes.whole[report] | (says != 0)] for column in columns))


@dataclass
class Rates:
    """The log-odds of a yes: the tag's, shifted for the source and for the source on that tag."""

    by_tag: np.ndarray
    by_source: np.ndarray
    by_pair: Any
    kinds: np.ndarray

    @classmethod
    def fit(cls, ballots: Ballots, weights: np.ndarray, shape: tuple[int, int]) -> "Rates":
        """From the votes on cells that count as far as `weights`. `shape` is sources × tags."""
        places = ballots.source, ballots.tag
        seen = sparse.csr_array((weights + 1e-12, places), shape)
        said = sparse.csr_array((weights * ballots.yes, places), shape).data
        sources, tags, n = rows_of(seen), seen.indices, seen.data
        overall = (said.sum() + 0.5) / (n.sum() + 1)
        by_tag = np.bincount(tags, said, shape[1]) + _TAG_PRIOR * overall
        rates = by_tag / (np.bincount(tags, n, shape[1]) + _TAG_PRIOR)
        by_tag, by_source = logit(rates), np.zeros(shape[0])
        for _ in range(4):
            rates = expit(by_tag[tags] + by_source[sources])
            pull = np.bincount(sources, said - n * rates, shape[0]) - _SOURCE_PRIOR * by_source
            firmness = np.bincount(sources, n * rates * (1 - rates), shape[0]) + _SOURCE_PRIOR
            by_source += (pull / firmness).clip(-1.5, 1.5)
        rates = expit(by_tag[tags] + by_source[sources])
        # The prior is so many votes at the rate that tag and source suggest.
        prior = _PAIR_PRIOR / (rates * (1 - rates)) / 2
        seen.data = logit((said + prior * rates) / (n + prior)) - logit(rates)
        kinds = np.bincount(ballots.kind, weights, _N_KINDS) + 1
        shares = [own / own.sum() for own in np.split(kinds, [_FIRST_YES])]
        return cls(by_tag, by_source, seen, np.log(np.concatenate(shares)))

    def log_chances(self, ballots: Ballots, of_anyone: bool = False) -> np.ndarray:
        """The log-likelihood of each vote, from its own source or from a typical one."""
        odds = self.by_tag[ballots.tag]
        if not of_anyone:
            odds += self.by_source[ballots.source]
            odds += values_at(self.by_pair, ballots.source, ballots.tag)
        return ballots.yes * odds - np.logaddexp(0, odds) + self.kinds[ballots.kind]


@dataclass
class Sources:
    """`heard` weighs each source's silence on a tag, and `alike` says how pairs of them err."""

    heard: Any
    compared: np.ndarray
    alike: np.ndarray
    hits: Rates | None = None
    false: Rates | None = None
    link: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, votes: Reports) -> "Sources":
        """What is known before any scores: which tags each source uses."""
        n_sources, said = max(1, len(votes.names)), (votes.says > 0).astype(float)
        by = sparse.csr_array((np.ones(len(votes)), (votes.by, np.arange(len(votes)))))
        by.resize(n_sources, len(votes))
        n_reports, uses = by.sum(axis=1), canonical(by @ said)
        heard = uses, n_reports, said.sum(axis=0) / max(1, len(votes))
        compared = np.sort(np.argsort(-n_reports, kind="stable")[:_MOST_COMPARED])
        return cls(heard, compared, np.zeros((len(compared),) * 2))

    def majority(self, votes: Reports, given: Any) -> np.ndarray:
        """For each given tag, a first guess at its chance, by how far the yes votes lead."""
        ballots, (uses, n_reports, shares) = Ballots.of(votes, given), self.heard
        used = _ABSTAINING * (values_at(uses, ballots.source, ballots.tag) + _PRIOR_USES)
        heard = np.minimum(used / (n_reports[ballots.source] * shares[ballots.tag] + 1), 1)
        leads = self._weights(votes)[ballots.report] * (ballots.yes - heard * (ballots.yes == 0))
        is_opposed = np.bincount(ballots.cell, ballots.yes == 0, given.nnz) > 0
        odds = _LEAD * np.bincount(ballots.cell, leads, given.nnz) + logit(_TIE)
        return expit(np.where(is_opposed, odds, np.maximum(odds, _LEAD)))

    def with_likeness(self, votes: Reports, cells: Cells) -> "Sources":
        """Find the sources that agree with each other more than their accuracy explains.

        If two err apart, their covariance is a constant times the product of each one's covariance
        with the scorer. The pair with the least excess sets the constant.
        """
        ballots, n = Ballots.of(votes, cells.matrix(cells.foreseen)), len(self.compared)
        own = np.isin(ballots.source, self.compared)
        source, cell = self.compared.searchsorted(ballots.source[own]), ballots.cell[own]
        pair = source * cells.shape[1] + ballots.tag[own]
        means = np.bincount(pair, ballots.yes[own]) / np.bincount(pair).clip(1)
        said, seen = (
            sparse.csr_array((values, (source, cell)), (n, len(cells)))
            for values in (ballots.yes[own] - means[pair], np.ones(len(cell)))
        )
        counts = (seen @ seen.T).toarray() + 1e-9
        covariance = (said @ said.T).toarray() / counts
        skill = np.maximum(said @ cells.foreseen / counts.diagonal(), 1e-9)
        variance, explained = covariance.diagonal() + 1e-9, np.outer(skill, skill)
        noise = np.sqrt(np.outer(variance, variance) * cells.shape[1] ** 0.5 / counts)
        others = ~np.eye(n, dtype=bool)
        explained *= np.clip(
            ((covariance + noise) / explained).min(where=others, initial=1e18), 0, None
        )
        rest = np.sqrt(np.maximum(variance - explained.diagonal(), 0.05 * variance))
        likeness = ((covariance - noise - explained) / np.outer(rest, rest)).clip(0, 1)
        return replace(self, alike=likeness**2 * others)

    def refitted(
        self, votes: Reports, cells: Cells, chances: np.ndarray, weights: np.ndarray
    ) -> "Sources":
        """One step of EM, from the cells' current chances and their rows' weights."""
        ballots, weights = Ballots.of(votes, cells.matrix(chances)), weights / weights.mean()
        shape, own = (len(self.heard[1]), cells.shape[1]), weights[cells.rows]
        hits, false = (
            Rates.fit(ballots, (own * share)[ballots.cell], shape)
            for share in (chances, 1 - chances)
        )
        prior = log_odds_of(cells.foreseen, 1e-4)
        shift, slope = fit_logistic(
            Inputs.of([1.0, prior], [], cells.tags), 0, chances, own, 3
        ).shared
        return replace(self, hits=hits, false=false, link=(shift, slope))

    def weigh(self, votes: Reports, cells: Cells) -> tuple[np.ndarray, ...]:
        """Each cell's log-odds by scorer and votes, the part due to who voted, and its votes."""
        hits, false = self.hits, self.false
        assert hits is not None
        assert false is not None
        ballots = Ballots.of(votes, cells.matrix(cells.foreseen))
        weights = _INDEPENDENCE * self._weights(votes)[ballots.report]

        def total(of_anyone: bool) -> np.ndarray:
            ratios = hits.log_chances(ballots, of_anyone) - false.log_chances(ballots, of_anyone)
            return np.bincount(ballots.cell, weights * ratios, len(cells))

        said = total(False)
        prior = self.link[0] + self.link[1] * log_odds_of(cells.foreseen, 1e-4)
        return prior + said, said - total(True), np.bincount(ballots.cell, minlength=len(cells))

    def _weights(self, votes: Reports) -> np.ndarray:
        """Sources that err together, and saw the same row, share one vote."""
        own, weights = np.isin(votes.by, self.compared), np.ones(len(votes))
        rows, sources = votes.rows[own], self.compared.searchsorted(votes.by[own])
        present = np.zeros((votes.rows.max(initial=0) + 1, len(self.compared)), np.float32)
        present[rows, sources] = 1
        weights[own] = 1 / (1 + (present @ self.alike)[rows, sources])
        return weights


class Voting:
    """The sources' rates, which take one step of EM each time that there are new scores."""

    def __init__(self, sources: Sources | None, sample: Block, weights: np.ndarray) -> None:
        self.sources, self.sample, self.weights = sources, sample, weights

    def step(self, make_cells: Callable[[], Cells]) -> Sources | None:
        """The sources after one more step, on the sample's newest cells."""
        if self.sources is None:
            return None
        cells, votes = make_cells(), self.sample.evidence.votes
        if self.sources.hits is None:
            self.sources = self.sources.with_likeness(votes, cells)
            chances = np.full(len(cells), 1e-3)
            chances[cells.given] = self.sources.majority(votes, self.sample.given)
        else:
            chances = expit(self.sources.weigh(votes, cells)[0])
        truth = self.sample.evidence.truth_at(cells.rows, cells.tags)
        chances = np.where(np.isnan(truth), chances, truth)
        self.sources = self.sources.refitted(votes, cells, chances, self.weights)
        return self.sources
