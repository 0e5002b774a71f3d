"""The PAMB paper's findings, each judged by a stated rule on the results at hand."""

from collections.abc import Iterator, Mapping

import numpy as np

from labelsieve import stats
from labelsieve.comparison.outcomes import direction
from labelsieve.comparison.result import Comparison
from labelsieve.reproduction.experiment import Verdict, findings_table, narrowed
from labelsieve.reproduction.published import PAMB_FRIEDMAN, PAMB_METHODS, PAMB_SUFFICIENT
from labelsieve.runtime.table import Table

_MEASURES = tuple(PAMB_FRIEDMAN)
_HAMMING = _MEASURES.index("hamming_loss")
_PRINTED_DIFFERENCE = 2.1595
_STABLE_WITHIN = 0.005

_Findings = Iterator[tuple[str, Verdict]]


def comparison_findings(results: Mapping[str, Comparison]) -> Table:
    """Those about the seven methods, under their own thresholds and under the fair one."""
    columns = {}
    for name, part in {"Own thresholds": "main", "Fair threshold": "fair"}.items():
        if part in results and _is_complete(seven := narrowed(results[part], PAMB_METHODS)):
            columns[name] = dict(_against_rivals(seven))
    note = (
        "Significant means Bonferroni-Dunn's test at 0.05. Figures in brackets use the critical "
        f"difference that the paper prints, {_PRINTED_DIFFERENCE}, which is too large."
    )
    return findings_table("Findings on the seven methods", columns, note)


def study_findings(results: Mapping[str, Comparison]) -> Table:
    """Those of the ablation, the resampling and the sensitivity studies."""
    found: dict[str, Verdict] = {}
    if "decoders" in results and _is_complete(results["decoders"]):
        best = best_counts(results["decoders"])
        found["WeightedExp is best in most cases (33 of 54)"] = _majority(best[:, 0])
    for part, claim, is_first in (
        ("main", "PAMB is not first on reference", False),
        ("resampled", "PAMB is first on resampled reference", True),
    ):
        if part in results:
            own = narrowed(results[part], PAMB_METHODS, ["reference"])
            if _is_complete(own):
                firsts = _is_lowest(_ranks(own), 0).sum()
                found[claim] = (firsts > 3) == is_first, f"first on {firsts} of 6 metrics"
    if "zeros" in results:
        found |= _on_zeros(results["zeros"])
    if "length" in results and _is_complete(results["length"]):
        found |= _on_length(results["length"])
    return findings_table("Findings on PAMB's design", {"Here": found})


def best_counts(result: Comparison) -> np.ndarray:
    """Cases (problem and metric) × methods: which are best, with ties at three decimals."""
    losses = np.vstack([direction(m) * result.means(m).round(3) for m in _MEASURES])
    losses = losses[np.isfinite(losses).any(axis=1)]
    return losses == np.nanmin(losses, axis=1, keepdims=True)


def curve(result: Comparison, row: int, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """One problem's means against the number in names such as `z=4`, where all folds ran."""
    x = np.array([int(name.partition("=")[2]) for name in result.methods])
    folds = np.isfinite(result.values(measure)[row]).sum(axis=1)
    done = [j for j in np.argsort(x) if folds[j] == max(1, folds.max())]
    return x[done], result.means(measure)[row, done]


def _against_rivals(result: Comparison) -> _Findings:
    ranks, column = _ranks(result), result.methods.index
    n_rejected = sum(result.friedman(m).p_value < result.alpha for m in _MEASURES)
    yield "Friedman's test rejects on all six metrics", (n_rejected == 6, f"on {n_rejected}")
    yield "PAMB is best in most cases (98 of 156, 63%)", _majority(best_counts(result)[:, 0])
    firsts = _is_lowest(ranks, 0).sum()
    yield "PAMB has the best average rank on all six", (firsts == 6, f"on {firsts}")

    n_problems = len(result.ranked(_MEASURES[0]).problems)  # type: ignore[union-attr]
    difference = stats.critical_difference(len(result.methods), n_problems, result.alpha)
    leads = ranks - ranks[:, :1]
    ahead, as_printed = leads >= difference, leads >= _PRINTED_DIFFERENCE
    beaten = ahead.any(axis=0).sum(), as_printed.any(axis=0).sum()
    claim = "It is significantly better than each rival on some metric"
    yield claim, (beaten[0] == 6, "{} ({}) of 6 rivals".format(*beaten))
    fpml = column("fPML")
    claim = "It is significantly better than fPML on Hamming loss"
    yield claim, (ahead[_HAMMING, fpml], f"by {leads[_HAMMING, fpml]:.2f} ranks")
    gaps = np.abs(np.delete(leads[:, fpml], _HAMMING))
    close = (gaps < difference).sum(), (gaps < _PRINTED_DIFFERENCE).sum()
    yield "fPML is comparable on the other five", (close[0] == 5, "on {} ({})".format(*close))
    lasts = np.delete(_is_lowest(-ranks, column("PML-LRS")), _HAMMING).sum()
    yield "PML-LRS ranks last on those five", (lasts == 5, f"on {lasts}")
    for rival in "ML-kNN", "LIFT":
        wins = ahead[:, column(rival)].sum(), as_printed[:, column(rival)].sum()
        claim = f"PAMB is usually significantly better than {rival}"
        yield claim, (wins[0] > 3, "on {} ({}) of 6".format(*wins))


def _on_zeros(result: Comparison) -> _Findings:
    """A set prefers the half of 0 to q − 2 in which its ranking loss is least. A tie is neither."""
    held: dict[bool, list[bool]] = {True: [], False: []}
    for row, (name, _) in enumerate(result.problems):
        z, losses = curve(result, row, "ranking_loss")
        if len(z) > 1:
            is_expected = (z < z[-1] / 2) == (name in PAMB_SUFFICIENT)
            ours, other = (losses[own].min(initial=1) for own in (is_expected, ~is_expected))
            held[name in PAMB_SUFFICIENT].append(ours < other - 1e-9)
    if held[True]:
        yield "Sets with enough rows prefer a small z", _majority(np.array(held[True]))
    if held[False]:
        yield "The other sets prefer a large z", _majority(np.array(held[False]))


def _on_length(result: Comparison) -> _Findings:
    stable = []
    for row, (name, _) in enumerate(result.problems):
        k, losses = curve(result, row, "ranking_loss")
        stable.append(
            np.ptp(losses[k >= (50 if name in PAMB_SUFFICIENT else 100)]) <= _STABLE_WITHIN
        )
    claim = f"Ranking loss is stable (within {_STABLE_WITHIN}) from 50 log₂ q columns with enough "
    yield claim + "rows, and from 100 log₂ q without", _majority(np.array(stable))


def _is_complete(result: Comparison) -> bool:
    """Whether every method has a result on two problems or more."""
    if not result.measures:
        return False
    return bool(np.isfinite(result.values(_MEASURES[0])).all(axis=1).any(axis=1).sum() > 1)


def _ranks(result: Comparison) -> np.ndarray:
    """Average ranks, as metrics × methods."""
    return np.array([result.friedman(measure).average_ranks for measure in _MEASURES])


def _is_lowest(ranks: np.ndarray, method: int) -> np.ndarray:
    return ranks[:, method] == ranks.min(axis=1)


def _majority(cases: np.ndarray) -> Verdict:
    return cases.mean() > 0.5, f"{cases.sum()} of {len(cases)}, {cases.mean():.0%}"
