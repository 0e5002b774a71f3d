"""PAMB: partial multi-label learning by binary decomposition."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from labelsieve.base import Tagger
from labelsieve.codes import ternary
from labelsieve.codes.decoders import DECODERS, JUST_ABOVE_LAST, decode, recall_weights
from labelsieve.data import Evidence, Partitions
from labelsieve.data.tags import dense_view
from labelsieve.errors import InputError, quoted
from labelsieve.kernels.products import PANEL_WIDTH
from labelsieve.reporting import warn
from labelsieve.runtime.memory import require_memory
from labelsieve.runtime.threads import blocks, run_tasks
from labelsieve.scaling import Scaler
from labelsieve.solvers.approximate import fit_shards
from labelsieve.solvers.external import ExternalMachines, takes_kernel
from labelsieve.solvers.machines import Training
from labelsieve.solvers.svms import needs_approximation, train_svms
from labelsieve.validation import Matrix, Seed, TagMatrix, check_choice, check_number, make_rng

__all__ = ["DECODERS", "PAMB"]

# Each call to a scikit-learn classifier has a fixed cost, so they get longer blocks.
_EXTERNAL_BLOCK = 8192
# Up to here, a dense product of the tags is quicker than a sparse one.
_FEW_TAGS = 64


class PAMB(Tagger):
    """Partial multi-label learning with ternary output codes (Liu, Jia and Zhang).

    Each column of a random code book sets some tags against some others, and a binary classifier
    learns from the rows whose candidates touch only one side. A tag's score is how well the
    classifiers' margins agree with its codeword. The best tag of a row always scores 1, so PAMB
    does not predict the empty set.

    Parameters
    ----------
    n_zeros : int or "auto"
        The paper's z: how many tags each column leaves out. "auto" follows the paper up to 30 tags.
        With more, each side of a column holds about half a candidate of the average row.
    code_length : int or "auto"
        The paper's L: the number of columns. "auto" is 100 log₂(tags), rounded up.
    threshold : float
        The paper's τ: tags that score above it are predicted. May be changed after fitting.
    decoder : str
        "weighted_exp" (the paper's), "weighted_lin", "exponential", "linear", "att_euclidean" or
        "hamming". May be changed after fitting.
    kernel : {"rbf", "linear", "precomputed"}
        With "precomputed", `X` is the kernel between the given rows and the training rows.
    C : float
        The SVMs' penalty for errors.
    gamma : float, "scale" or "auto"
        The RBF width. "scale" is one over the summed variance of the scaled features, and "auto"
        one over their number.
    scale : {"auto", "standard", "range", None}
        "auto" z-scores the features, unless they look like term frequencies.
    solver : {"auto", "exact", "approximate"}
        "exact" holds the whole kernel matrix. "approximate" uses a low-rank kernel, in time and
        memory linear in the rows. "auto" chooses by size.
    estimator : scikit-learn classifier, optional
        Replaces the built-in SVM, and with it `kernel`, `C`, `gamma` and `solver`.
    random_state : int, optional
        Seeds the code book. The same seed gives the same model at any `n_jobs`.
    n_jobs : int, optional
        Threads. By default, all usable cores.
    verbose : bool
        Show progress bars on a terminal.

    Attributes
    ----------
    code_book_ : array of shape (tags, columns)
        The coding matrix M, of +1, 0 and -1.
    weights_ : array of shape (tags, columns)
        The weighted performance matrix of Eq. 4.
    n_zeros_ : int
        The z that was used, among the tags that vary.
    solver_ : str
        The solver that was used.
    """

    def __init__(
        self,
        n_zeros: int | str = "auto",
        code_length: int | str = "auto",
        threshold: float = 0.9,
        decoder: str = "weighted_exp",
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str = "scale",
        scale: str | None = "auto",
        solver: str = "auto",
        estimator: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_zeros = n_zeros
        self.code_length = code_length
        self.threshold = threshold
        self.decoder = decoder
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.scale = scale
        self.solver = solver
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def code_book_(self) -> np.ndarray:
        return self._for_all_tags(self.codes_).astype(int)

    @property
    def weights_(self) -> np.ndarray:
        return self._for_all_tags(self.code_weights_)

    def margins(self, X: Any) -> np.ndarray:
        """The binary classifiers' outputs, rows × columns of the code book."""
        return self._by_column(self.machines_.margins(self._features(X), self.n_jobs))

    def _fit_rows(self, X: Partitions[Matrix], evidence: Partitions[Evidence]) -> None:
        Y, rng = evidence.map(_candidates), make_rng(self.random_state)
        n_tagged, by_tag = Y.total(lambda own: (int(own.any(axis=1).sum()), own.sum(axis=0)))

        def count_sides(columns: np.ndarray, least_rows: int) -> np.ndarray:
            return Y.total(partial(ternary.count_sides, columns=columns, least_rows=least_rows))

        tags = ternary.Candidates(X.n_rows, n_tagged, by_tag, count_sides, len(X.spans) == 1)
        problems = self._fit_codes(tags, rng)
        targets_of = partial(_binary_targets, problems)
        svm = self.kernel, self.C, self.gamma
        if self.estimator is None and needs_approximation(X.n_rows, *svm[:2], self.solver):
            self.machines_, self.solver_ = fit_shards(X, Y, targets_of, *svm, rng)
            positives = X.total(copy(self).set_params(n_jobs=X.n_jobs)._count_positives, Y)
        else:
            features, given = X.take(), Y.take()
            training = self._train(features, targets_of(given), rng)
            self.machines_, self.solver_ = training.machines, training.solver
            positives = self._count_positives(features, given, training.margins_of)
        self.code_weights_ = recall_weights(self.codes_, positives, by_tag)
        self._warn_of_uncovered_tags()

    def _fit_codes(self, tags: ternary.Candidates, rng: np.random.Generator) -> np.ndarray:
        """Draw the code book, and return its distinct columns."""
        self._check_decoding()
        if np.count_nonzero(self.learned_tags_) == 1:
            self.codes_ = np.array([[1], [-1]], np.int8)
        else:
            self.codes_ = self._draw_codes(tags, rng)
        self.n_zeros_ = int(np.count_nonzero(self.codes_[:, 0] == 0))
        distinct, self.problem_of_column_, self.sign_of_column_ = ternary.distinct_problems(
            self.codes_
        )
        return distinct

    def _count_positives(
        self, X: Matrix, Y: TagMatrix, margins_of: Callable[[slice], np.ndarray] | None = None
    ) -> np.ndarray:
        """How many of each tag's rows, among these, each column calls positive."""

        def count(rows: slice) -> np.ndarray:
            margins = margins_of(rows) if margins_of else self.machines_.margins(X[rows], 1)
            positive = self._by_column(margins) >= 0
            tags = Y[rows] if Y.shape[1] <= _FEW_TAGS else sparse.csr_array(Y[rows])
            return tags.T.astype(np.float32) @ positive.astype(np.float32)

        positives, pieces = np.zeros(self.codes_.shape), self._blocks(len(Y))
        for batch in blocks(len(pieces), 64):
            positives += sum(run_tasks(count, pieces[batch], self.n_jobs, "Weighing classifiers"))
        return positives

    def _draw_codes(self, tags: ternary.Candidates, rng: np.random.Generator) -> np.ndarray:
        n_tags = tags.n_tags
        check_number("n_zeros", self.n_zeros, 0, len(self.classes_) - 2, whole=True, words=["auto"])
        check_number("code_length", self.code_length, 1, 10**6, whole=True, words=["auto"])
        auto_length = self.code_length == "auto"
        length = ternary.default_code_length(n_tags) if auto_length else int(self.code_length)
        # Rows on a cluster are coded a shard at a time, elsewhere.
        n_rows = tags.n_rows if tags.are_here else 1
        require_memory(2 * n_rows * length, f"coding {n_rows:,} rows in {length:,} columns")
        if self.n_zeros == "auto":
            return ternary.draw_code_book(tags, length, None, rng)
        # Tags with a constant score are zero in every column, and count towards z.
        n_constant = len(self.classes_) - n_tags
        return ternary.draw_code_book(tags, length, max(0, int(self.n_zeros) - n_constant), rng)

    def _train(self, X: Matrix, targets: np.ndarray, rng: np.random.Generator) -> Training:
        if self.estimator is None:
            settings = self.kernel, self.C, self.gamma, self.solver
            return train_svms(X, targets, *settings, rng, self.n_jobs)
        if self.kernel == "precomputed" and not takes_kernel(self.estimator):
            raise InputError("kernel='precomputed' needs an estimator that takes a kernel too")
        machines = ExternalMachines.fit(self.estimator, X, targets, rng, self.n_jobs)
        return Training(machines, lambda rows: machines.margins(X[rows]))

    def _scores(self, X: Matrix) -> np.ndarray:
        self._check_decoding()
        n_learned = np.count_nonzero(self.learned_tags_)
        scores = np.empty((X.shape[0], n_learned))

        def fill(rows: slice) -> None:
            margins = self._by_column(self.machines_.margins(X[rows], 1))
            decoded = decode(margins, self.codes_, self.code_weights_, self.decoder)
            scores[rows] = decoded[:, :n_learned]

        run_tasks(fill, self._blocks(X.shape[0]), self.n_jobs, "Scoring")
        if not self.learned_tags_.all():
            np.maximum(scores, JUST_ABOVE_LAST, out=scores, where=self.codes_[:n_learned].any(1))
        return scores - self.threshold

    def _constant_scores(self) -> tuple[float, float]:
        return -self.threshold, 1 - self.threshold

    def confidence_of(self, scores: np.ndarray) -> np.ndarray:
        return scores + self.threshold

    def _fit_scaler(self, sample: Matrix) -> Scaler:
        return Scaler(sparse_output=False) if self._takes_kernel() else super()._fit_scaler(sample)

    def _takes_kernel(self) -> bool:
        return self.kernel == "precomputed" or takes_kernel(self.estimator)

    def _check_decoding(self) -> None:
        check_choice("decoder", self.decoder, DECODERS)
        check_number("threshold", self.threshold, 0, 1)

    def _blocks(self, n_rows: int) -> list[slice]:
        return blocks(n_rows, PANEL_WIDTH if self.estimator is None else _EXTERNAL_BLOCK)

    def _by_column(self, margins: np.ndarray) -> np.ndarray:
        return margins[:, self.problem_of_column_] * self.sign_of_column_

    def _for_all_tags(self, by_learned_tag: np.ndarray) -> np.ndarray:
        n_learned = np.count_nonzero(self.learned_tags_)
        return self._with_constant_tags(by_learned_tag[:n_learned].T, 0).T

    def _warn_of_uncovered_tags(self) -> None:
        uncovered = np.flatnonzero(self.learned_tags_ & ~self.weights_.any(axis=1))
        if len(uncovered):
            names = quoted(self.tag_names_[tag] for tag in uncovered)
            message = f"no eligible column recognises these tags, so they rank last: {names}"
            warn(message)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._takes_kernel()
        return tags


def _candidates(evidence: Evidence) -> TagMatrix:
    Y = dense_view(evidence.corrected(), bool)
    # A lone tag has no rival, so it is set against its own absence.
    return np.hstack([Y, ~Y]) if Y.shape[1] == 1 else Y


def _binary_targets(problems: np.ndarray, Y: TagMatrix) -> np.ndarray:
    return ternary.binary_targets(Y, problems)
