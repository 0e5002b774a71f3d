"""The Sieve estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, logit

from labelsieve.base import Tagger
from labelsieve.sieve.verdicts import check_verified
from labelsieve.validation import Matrix, Seed, TagMatrix, check_choice, check_number, make_rng

if TYPE_CHECKING:
    from labelsieve.io import Layout


@dataclass
class Inspection:
    """What a fit says about its own training rows."""

    p_true: np.ndarray
    p_wrong: np.ndarray
    wrong_draws: np.ndarray
    embedding: np.ndarray


class Sieve(Tagger):
    """Learn calibrated tag probabilities from over-tagged rows."""

    def __init__(
        self,
        expected_tags: float | None = None,
        *,
        solver: str = "auto",
        scale: str | None = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.expected_tags = expected_tags
        self.solver = solver
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, Y: Any, verified: Any = None, *, tag_names: Any = None) -> Self:
        """Learn from features, candidate tags and any verdicts."""
        return super().fit(X, Y, tag_names=tag_names, verified=verified)

    def fit_inspect(
        self,
        X: Any,
        Y: Any,
        verified: Any = None,
        *,
        tag_names: Sequence[str] | None = None,
        layout: "Layout | None" = None,
    ) -> Inspection:
        """Fit, and judge each training row by what the other rows teach."""
        found: list[Inspection] = []
        self._fit_checked(X, Y, tag_names, layout, {"verified": verified, "found": found})
        own, wide = found[0], self._with_constant_tags
        return Inspection(
            wide(own.p_true, self.always_given_),
            wide(own.p_wrong, np.where(self.always_given_, 0, np.nan)),
            wide(own.wrong_draws, 0),
            own.embedding,
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance that each tag is true."""
        return self.confidence(X)

    def candidate_proba(self, X: Any) -> np.ndarray:
        """The chance that each tag would be given, rightly or not."""
        return self.noise_rate_ + (1 - self.noise_rate_) * self.predict_proba(X)

    def _fit(self, X: Matrix, Y: TagMatrix, verified: Any = None, found: Any = None) -> None:
        check_choice("solver", self.solver, ("auto", "exact", "approximate"))
        check_number("expected_tags", self.expected_tags, above=True, words=[None])
        rng = make_rng(self.random_state)
        verdicts = np.full(Y.shape, np.nan)
        if verified is not None:
            shape = (len(Y), len(self.learned_tags_))
            verdicts = check_verified(verified, shape)[:, self.learned_tags_]
        width = X.shape[1]
        basis = np.eye(width) if width <= 300 else rng.normal(size=(width, 300))
        Z = X @ basis
        mean = Z.mean(axis=0)
        Z = Z - mean
        gram = Z.T @ Z
        inverse = np.linalg.inv(gram + np.eye(len(gram)) * (np.trace(gram) / len(Z) + 1e-9))
        weights = inverse @ (Z.T @ Y)
        leverage = np.minimum(((Z @ inverse) * Z).sum(axis=1, keepdims=True) + 1 / len(Z), 0.99)
        held_out = Y - (Y - Y.mean(axis=0) - Z @ weights) / (1 - leverage)
        prior = np.clip(np.quantile(held_out, 0.1, axis=0), 0.01, 0.9)
        wrong = (Y & (verdicts == 0)).sum(axis=0)
        whole = ~(Y & np.isnan(verdicts)).any(axis=1) & ~np.isnan(verdicts).all(axis=1)
        rate = (wrong + 5 * prior) / (wrong + (~Y[whole]).sum(axis=0) + 5)
        self.coef_ = basis @ weights / (1 - rate)
        self.intercept_ = (Y.mean(axis=0) - mean @ weights - rate) / (1 - rate)
        self.noise_rate_ = self._with_constant_tags(rate, 0.0)
        if found is not None:
            p = np.clip((held_out - rate) / (1 - rate), 0.01, 0.99)
            unchecked = np.isnan(verdicts)
            odds = logit(rate * (1 - p) / (p + rate * (1 - p)))
            p_wrong = np.where(Y, np.where(unchecked, expit(odds), 1 - verdicts), np.nan)
            spread = 1 / np.sqrt(1 + (~unchecked & Y).sum(axis=0) / 4)
            shares = logit(np.nanmean(p_wrong, axis=0)) + rng.normal(size=(200, len(rate))) * spread
            found.append(Inspection(p, p_wrong, expit(shares) * Y.sum(axis=0), Z[:, :64]))

    def _scores(self, X: Matrix) -> np.ndarray:
        return logit(np.clip(X @ self.coef_ + self.intercept_, 1e-3, 1 - 1e-3))

    def _confidence(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)
