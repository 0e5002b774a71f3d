"""The fit for up to some hundred tags: rounds of ridge regression and the model of whole sets.

If the judge then knows more than the set model, one last regression learns its chances.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelsieve.reporting import detail
from labelsieve.runtime.memory import require_memory
from labelsieve.sieve.fitted import Fitted, MakeJudge
from labelsieve.sieve.noise.beliefs import Beliefs
from labelsieve.sieve.noise.cells import Cells
from labelsieve.sieve.noise.hearing import Hearing
from labelsieve.sieve.noise.judge import Judge, Judgement
from labelsieve.sieve.noise.sets import tag_groups
from labelsieve.sieve.predictor import Predictor
from labelsieve.sieve.rounds import (
    Rounds,
    Standardiser,
    Start,
    run_rounds,
    set_fits,
)
from labelsieve.sieve.rows import Block, Rows
from labelsieve.sieve.scorers.kernel import KernelRidge
from labelsieve.sieve.scorers.linear import LinearRidge
from labelsieve.sieve.scorers.ridge import Design, Ridge, RidgeFit

MAX_RANK = 1024
# Text has no good low rank, and gains from leave-one-out scores, so it stays exact for longer.
MOST_EXACT_TEXTS = 3072

_MIN_RANK, _ROWS_PER_RANK = 512, 5
_COMPONENTS = 32
# Each row's best absent tags are judged: so many over all rows, but no fewer than this for each.
_JUDGED_CELLS, _FEWEST_ABSENT = 4_000_000, 12


@dataclass
class Reader:
    """Makes the cells of training rows from their held-out scores, or from the user's own."""

    start: Start
    beliefs: Beliefs

    def __call__(self, scores: np.ndarray, block: Block) -> Cells:
        own, *rest = self.beliefs(scores, (self.start.hearing.agreed(block) > 0.5).toarray())
        foreseen = own if block.guide is None else block.guide.toarray()
        cells = self.start.cells(block, foreseen)
        own, believed, company = (values[cells.rows, cells.tags] for values in (own, *rest))
        cells = replace(cells, foreseen=own, believed=believed, company=company)
        return cells if block.guide is None else cells.guided(foreseen[cells.rows, cells.tags])


def fit_few_tags(
    rows: Rows,
    hearing: Hearing,
    make_judge: MakeJudge,
    solver: str,
    doubt: float | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Fitted:
    """`doubt` is 1 if the tags are declared clean, 0 if their number is, and else None."""
    sample, weights, n_tags = rows.sample, rows.weights, rows.sample.evidence.shape[1]
    require_memory(n_tags * (100 * len(sample) + 80 * n_tags), f"learning {n_tags:,} tags")
    groups = tag_groups(rows.tag_counts)
    solver, ridge = _choose_ridge(rows, solver, groups, rng, n_jobs)
    start = Start(hearing, max(_JUDGED_CELLS // rows.n_rows, _FEWEST_ABSENT))
    fits = set_fits(hearing, rows, groups)
    rounds, scores = run_rounds(rows, ridge, start, fits, 1 if doubt == 1 else 3)
    last = rounds.rounds[-1]
    reader = Reader(
        start, Beliefs.fit(last.sets, fits[0].share_by_tag, scores, rows, hearing, doubt)
    )
    predictor, witness = Predictor(last.scorer, reader.beliefs.lenient()), None

    def judged_cells() -> Cells:
        agreed = (hearing.agreed(sample) > 0.5).toarray()
        reader.beliefs = reader.beliefs.with_company(scores, agreed, weights)
        return reader(scores, sample)

    judge = make_judge(judged_cells, last.sources, partial(ridge.leading, _COMPONENTS))
    cells, leads, lead = reader(scores, sample), np.empty((len(sample), 0)), None
    lessons = cells.given * expit(cells.believed) if judge is None else judge(cells, sample).lessons
    if judge is not None and judge.knows_more:
        targets = cells.matrix(lessons).toarray()
        scale = Standardiser.fit(targets, weights, groups)
        fit = ridge.fit(rows, partial(_lessons, rounds, reader, judge, scale), scale(targets))
        leads, lead = fit.held_out(ridge.sample_design, scale(targets)), (fit, scale)
        predictor = predictor.with_leads(fit.scorer, scores, leads, targets, rows.evidence_weights)
        first = rounds.rounds[0]
        foreseen = first.sets.expect(Rounds(start, [first]).scores(sample, ridge.sample_design))[0]
        witness = Predictor(first.scorer, first.sets), sparse.csr_array(foreseen)
    forecast = expit(predictor.of_scores(scores, leads)[cells.rows, cells.tags])
    held_out = partial(_replayed, ridge.design, rounds)
    if rows.is_whole:
        held_out, lead = partial(_looked_up, scores, leads), None
    inspect = partial(_inspect, held_out, reader, judge, lead, replace(predictor, scorer=None))  # type: ignore[arg-type]
    return Fitted(solver, predictor, cells, lessons, forecast, rows.blocks, inspect, witness)


def _choose_ridge(
    rows: Rows, solver: str, groups: list[np.ndarray], rng: np.random.Generator, n_jobs: int | None
) -> tuple[str, Ridge]:
    X, n_rows = rows.sample.X, rows.n_rows
    # Landmarks could not even span the linear functions of such rows.
    is_wide = sparse.issparse(X) and bool(np.count_nonzero(np.bincount(X.indices)) > MAX_RANK)
    most_exact = MOST_EXACT_TEXTS if is_wide else MAX_RANK
    if solver == "exact" or (solver == "auto" and n_rows <= most_exact):
        require_memory(24 * n_rows**2, f"the exact kernel of {n_rows:,} rows", 'use solver="auto"')
        return "exact", KernelRidge(rows, n_rows, groups, rng, n_jobs, is_wide)
    if is_wide:
        detail(f"Sieve uses a linear model for {n_rows:,} rows of wide, sparse features.")
        return "linear", LinearRidge(rows, rng, n_jobs)
    rank = min(max(_MIN_RANK, n_rows // _ROWS_PER_RANK, X.shape[1]), MAX_RANK, n_rows - 1)
    detail(f"Sieve uses a kernel of rank {rank:,} for {n_rows:,} rows.")
    return "low-rank", KernelRidge(rows, rank, groups, rng, n_jobs)


def _lessons(
    rounds: Rounds, reader: Reader, judge: Judge, scale: Standardiser, block: Block, design: Design
) -> np.ndarray:
    cells = reader(rounds.scores(block, design), block)
    return scale(cells.matrix(judge(cells, block).lessons).toarray())


def _replayed(make_design: Callable[[Block], Design], rounds: Rounds, block: Block) -> tuple:
    design = make_design(block)
    return rounds.scores(block, design), np.empty((len(block), 0)), design


def _looked_up(scores: np.ndarray, leads: np.ndarray, block: Block) -> tuple:
    return scores[block.numbers], leads[block.numbers], None


def _inspect(
    held_out: Callable[[Block], tuple],
    reader: Reader,
    judge: Judge,
    lead: tuple[RidgeFit, Standardiser] | None,
    predictor: Predictor,
    block: Block,
) -> tuple[Cells, Judgement, np.ndarray]:
    scores, leads, design = held_out(block)
    cells = reader(scores, block)
    judgement = judge(cells, block)
    if lead is not None:
        fit, scale = lead
        leads = fit.held_out(design, scale(cells.matrix(judgement.lessons).toarray()))
    return cells, judgement, expit(predictor.of_scores(scores, leads)[cells.rows, cells.tags])
