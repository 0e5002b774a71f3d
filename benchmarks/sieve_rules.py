"""What each of Sieve's special rules earns: the change in seven figures when it is switched off.

    python benchmarks/sieve_rules.py [RULE ...]

Each figure is a mean over sets, and higher is better. Only the first three are of real noise.
"""

import sys
import warnings
from functools import cache
from unittest.mock import patch

import numpy as np
from audit_safety import clean_set, planted, with_tags
from common import print_table
from real_sets import SETS, WITH_VOTES, checked, real_set
from sklearn.metrics import roc_auc_score

from labelsieve import audit
from labelsieve.metrics import micro_f1
from labelsieve.noise import fill_candidates

# What to put in each place, below `labelsieve.sieve`, to switch a rule off.
RULES = {
    "more rounds": ("rounds._SETTLED", np.inf),
    "uneven scores": ("rounds._EVENNESS", 1.0),
    "knee": ("noise.sets._KNEE", 1e6),
    "rare tags apart": ("noise.sets._FEWEST_ROWS", 0),
    "floor": ("noise.sets_fit._FLOOR_SCORE", -20.0),
    "tagless rows": ("noise.sets_fit._EMPTY_BY_TAGLESS", 0.0),
    "rare tags' freedom": ("noise.sets_fit._RARE_COUNT", 0.0),
    "equal rates": ("noise.sets_fit._EQUAL_RATES", 0.5),
    "benefit of doubt": ("noise.beliefs.benefit_of_doubt", lambda *_: 0.0),
    "solidity": ("noise.cells._FEW_ROWS", 1e-6),
    "co-occurrence": ("noise.cooccurrence.Cooccurrence.shifts", lambda _, own: 0 * own),
    "trust in the set model": ("noise.prior._HALF_TRUSTED", 1e6),
    "undecided": ("noise.judge.undecided", lambda _, log_odds: log_odds),
    "clues": ("noise.correction._CLUE", 0.0),
    "rival": ("noise.correction._RIVAL", 0.0),
    "tails": ("noise.correction._TAIL", 1e6),
    "context": ("noise.correction._CONTEXT", 0.0),
    "components": ("noise.correction._COMPONENT", 0.0),
    "leads": ("predictor._OWN_SPREADS", np.full(3, 1e-3)),
    "dependent votes": ("noise.sources._INDEPENDENCE", 1.0),
    "abstaining": ("noise.sources._ABSTAINING", 1e9),
    "alike sources": ("noise.sources.Sources.with_likeness", lambda self, *_: self),
}
FIGURES = (
    "Real: AUC",
    "Real, 100 checked: tagger F1",
    "Votes: cleaned F1",
    "Planted: AUC",
    "Planted: tagger F1",
    "Planted, 100 checked: AUC",
    "Clean: tagger F1",
)


@cache
def noisy_sets():
    names = "emotions.arff", "yeast.arff", "arts.mat", "medical.arff", "goemotions-dev.csv"
    rng, sets = np.random.default_rng(1), []
    for data in map(clean_set, names):
        n_tags, usual = data.Y.shape[1], data.Y.mean()
        sets.append(with_tags(data, fill_candidates(data.Y, round(usual * n_tags) + 2, 0), data.Y))
        sets.append(planted(names[len(sets) // 2], rng.uniform(0.2, 2, n_tags) * min(usual, 0.3)))
    return sets, [clean_set(name) for name in (*names, "cal500.arff", "birds.mat")]


def measure(data, n_checked=0):
    """The AUC on the unchecked rows, the tagger's F1 on new ones, and the F1 after cleaning."""
    train, test = (data.take((np.arange(len(data)) % 4 == 0) == own) for own in (False, True))
    found = audit(train, verified=checked(train, np.arange(n_checked)) if n_checked else None)
    unchecked = found.given & ~found.checked
    wrong = train.truth[unchecked] == 0
    return (
        roc_auc_score(wrong, found.p_wrong[unchecked]) if wrong.any() else np.nan,
        micro_f1(test.truth, found.model.predict(test.X)),
        micro_f1(train.truth, found.cleaned()),
    )


def figures():
    def mean(sets, n_checked=0):
        return np.mean([measure(data, n_checked) for data in sets], axis=0)

    real, (noisy, clean) = [real_set(name) for name in SETS], noisy_sets()
    voted = mean(real_set(name, votes=True) for name in WITH_VOTES)[2]
    found = mean(real)[0], mean(real, 100)[1], voted, *mean(noisy)[:2]
    return np.array([*found, mean(noisy, 100)[0], mean(clean)[1]])


def rows():
    yield "With all", *(usual := figures())
    for name in sys.argv[1:] or RULES:
        with patch(f"labelsieve.sieve.{RULES[name][0]}", RULES[name][1]):
            yield name, *(f"{own:+.3f}" for own in figures() - usual)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(["Without", *FIGURES], rows())
