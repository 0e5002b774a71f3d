"""How quality rises with checked rows, chosen by `review` and at random.

python benchmarks/audit_review.py [SET ...] [--rows 6000] [--repeats 5] [--read KEY=VALUE]

`--read` passes an option to `load_dataset`, so that the same rows can be run with other features.
Each repeat draws new rows and false tags, and holds out a quarter of the rows to test the tagger.
"""

import argparse

import numpy as np
from audit_cases import CASES, draw_case, false_rates, load_case, verdicts_on
from common import print_table
from sklearn.metrics import roc_auc_score

from labelsieve import audit
from labelsieve.metrics import micro_f1, ranking_loss

BUDGETS = (50, 100, 300)
FIGURES = ("Ranking loss", "Micro-F1", "Audit 1 − AUC", "Rate error", "Rate bias", "Tags checked")


def figures(result, train, test, unchecked):
    scores = result.model.decision_function(test.X)
    errors = result.by_tag()["false_rate"].to_numpy() - false_rates(train)
    return [
        ranking_loss(test.truth, scores),
        micro_f1(test.truth, scores > 0),
        1 - roc_auc_score(train.truth[unchecked] == 0, result.p_wrong[unchecked]),
        np.abs(errors).mean(),
        errors.mean(),
        result.n_checked,
    ]


def one_repeat(data, seed):
    cut = len(data) * 3 // 4
    train, test = data.take(slice(cut)), data.take(slice(cut, None))
    first = audit(train, random_state=seed)
    shuffled, chosen = np.random.default_rng([seed, 1]).permutation(cut), {}
    for n in BUDGETS:
        chosen[n, "random"], chosen[n, "review"] = shuffled[:n], first.rows_to_check(n, seed)
    # All audits are scored on the same tags: those that no choice checks.
    unchecked = train.Y == 1
    unchecked[np.concatenate(list(chosen.values()))] = False
    found = {(0, "none"): figures(first, train, test, unchecked)}
    for key, rows in chosen.items():
        result = audit(train, verified=verdicts_on(train, rows), random_state=seed)
        found[key] = figures(result, train, test, unchecked)
    return found


def lines(name, options):
    data = load_case(name, **dict(pair.split("=", 1) for pair in options.read))
    runs = [one_repeat(draw_case(name, data, options.rows, s), s) for s in range(options.repeats)]
    table = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    for (n, choice), values in table.items():
        *means, n_tags = values.mean(axis=0)
        yield [name, n, choice, *(f"{mean:.4f}" for mean in means), f"{n_tags:.0f}"]
    gaps = np.mean([table[n, "review"] - table[n, "random"] for n in BUDGETS], axis=0)[:, :-1]
    errors = gaps.std(axis=0, ddof=1) / np.sqrt(len(gaps))
    cells = (
        f"{gap:+.4f} ± {error:.4f}" for gap, error in zip(gaps.mean(axis=0), errors, strict=True)
    )
    yield [name, "all", "review − random", *cells, ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--read", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    names = options.sets or ["goemotions", "yeast", "mirflickr"]
    header = ["Set", "Rows checked", "Choice", *FIGURES]
    print_table(header, (line for name in names for line in lines(name, options)))


if __name__ == "__main__":
    main()
