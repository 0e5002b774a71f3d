"""How often the 95% intervals of `audit` and `evaluate` hold the truth, and how wide they are.

python benchmarks/audit_intervals.py [SET ...] [--rows 1500] [--repeats 20]
"""

import argparse

import numpy as np
from audit_cases import CASES, draw_case, load_case, verdicts_on
from common import print_table

from labelsieve import audit, evaluate


def choices(first, seed):
    """Ways in which a person may come to check some tags."""
    worst = np.zeros(first.given.size, dtype=bool)
    worst[np.argsort(-first.p_wrong, axis=None)[:300]] = True
    return {
        "nothing": [],
        "100 random rows": np.random.default_rng([seed, 1]).permutation(len(first.data))[:100],
        "100 `review` rows": first.rows_to_check(100, seed),
        "the worst 300 tags": worst.reshape(first.given.shape),
    }


def judge_audit(result, data):
    wrong, tags = (data.truth < data.Y).sum(axis=0), result.by_tag()
    value, low, high = result.n_wrong
    held = (tags["wrong_low"].to_numpy() <= wrong) & (wrong <= tags["wrong_high"].to_numpy())
    error, width = (value - wrong.sum()) / result.n_given, (high - low) / result.n_given
    return [error, width, low <= wrong.sum() <= high, held.mean()]


def judge_evaluation(data, verified, seed):
    """The share of estimates that hold, for a method that knows nothing of the noise."""
    options = {"verified": verified, "folds": 2, "random_state": seed}
    estimates = evaluate("ml-knn", data.X, data.Y, **options).estimates
    actual = evaluate("ml-knn", data, **options).mean
    shared = estimates.keys() & actual.keys()
    # Where nothing is in doubt, pooled and averaged folds still differ in the fourth digit.
    return np.mean(
        [estimates[n].low - 5e-4 <= actual[n] <= estimates[n].high + 5e-4 for n in shared]
    )


def lines(name, options):
    whole, runs = load_case(name), {}
    for seed in range(options.repeats):
        data = draw_case(name, whole, options.rows, seed)
        first = audit(data, random_state=seed)
        for choice, cells in choices(first, seed).items():
            verified = verdicts_on(data, cells)
            result = audit(data, verified=verified, random_state=seed) if len(cells) else first
            held = judge_evaluation(data, verified, seed) if "review" in choice else np.nan
            runs.setdefault(choice, []).append([*judge_audit(result, data), held])
    for choice, values in runs.items():
        error, width, *shares = np.mean(values, axis=0)
        spread = np.std(values, axis=0, ddof=1)[0]
        held = ("" if np.isnan(share) else f"{share:.0%}" for share in shares)
        yield [name, choice, f"{error:+.3f} ± {spread:.3f}", f"{width:.2f}", *held]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    header = ["Set", "Checked", "Error", "Width", "Total held", "Tags held", "Metrics held"]
    print_table(header, (line for name in options.sets or CASES for line in lines(name, options)))


if __name__ == "__main__":
    main()
