"""How much PAMB's ranking loss owes to how false tags are drawn, which its paper leaves open.

Each setting is run with exactly K candidates a row, and with false tags drawn independently at the
rate that gives K on average.
"""

import argparse

from common import data_folder, print_table

from labelsieve import PAMB, compare
from labelsieve.reproduction import load_set
from labelsieve.reproduction.published import PAMB_MEANS

SETTINGS = [("emotions", 5), ("yeast", 13), ("arts", 13), ("recreation", 19)]


def measure(name, candidates, n_seeds):
    data = load_set(data_folder(), name)
    n_true = data.Y.sum(axis=1).mean()
    rate = (candidates - n_true) / (data.Y.shape[1] - n_true)
    levels = {"candidates": candidates, "false_rates": rate}
    runs = [compare(data, PAMB(), **levels, random_state=seed, n_jobs=1) for seed in range(n_seeds)]
    fixed, varying = zip(*(run.means("ranking_loss")[:, 0] for run in runs), strict=True)
    spans = [f"{min(losses):.3f}–{max(losses):.3f}" for losses in (fixed, varying)]
    return [
        f"{name} {candidates}",
        *spans,
        f"{PAMB_MEANS['ranking_loss'][name, candidates][0]:.3f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    n_seeds = parser.parse_args().seeds
    header = ["Setting", "Exactly K a row", "K on average", "Paper"]
    print_table(header, (measure(*setting, n_seeds) for setting in SETTINGS))


if __name__ == "__main__":
    main()
