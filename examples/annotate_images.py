"""Learn to tag pictures from over-tagged ones, and show right, wrong and missed tags.

python examples/annotate_images.py FOLDER [--rows 300] [--encoder NAME]

Draws scenes into FOLDER, lists them in photos.csv with false tags added, trains four methods on
those tags, and tags scenes that none has seen. Needs the `encoders` extra.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, HPacker, TextArea, VPacker
from PIL import Image
from scenes import TAGS, draw_scene

from labelsieve import ML2C, PAMB, Sieve, load_dataset, metrics, save_model
from labelsieve.baselines import BinaryRelevance
from labelsieve.reporting import show_progress

FALSE_RATE = 0.3
N_SHOWN, TAGS_A_LINE = 4, 3
STYLES = {
    "right": ("{}", {"color": "#222222"}),
    "wrong": ("✗{}", {"color": "#c04a00", "fontweight": "bold"}),
    "missed": ("({})", {"color": "#0072b2", "fontstyle": "italic"}),
}


def write_scenes(table, n_rows, false_rate, seed):
    """Each tag that a scene lacks is given to it anyway with the chance `false_rate`."""
    rng = np.random.default_rng(seed)
    (table.parent / table.stem).mkdir(parents=True, exist_ok=True)
    with table.open("w", newline="") as file:
        lines = csv.writer(file)
        lines.writerow(["image", "tags", "true_tags"])
        for number in range(1, n_rows + 1):
            picture, true = draw_scene(rng)
            given = [tag for tag in TAGS if tag in true or rng.random() < false_rate]
            name = f"{table.stem}/{number:04}.png"
            picture.save(table.parent / name)
            lines.writerow([name, "|".join(given), "|".join(sorted(true))])


def tag_line(verdicts, size=9.5):
    """(tag, "right" or "wrong" or "missed") pairs, told apart by shape as well as colour."""
    words = [
        TextArea(STYLES[how][0].format(tag), textprops={"size": size, **STYLES[how][1]})
        for tag, how in verdicts
    ]
    return HPacker(children=words, sep=7, pad=0, align="baseline")


def place(ax, box):
    ax.add_artist(AnchoredOffsetbox("upper left", child=box, frameon=False, pad=0, borderpad=0.4))


def varied_rows(truth):
    """Scenes that differ from each other, picked with no regard to any method's result."""
    rows = [0]
    while len(rows) < N_SHOWN:
        differences = (truth[:, None] != truth[rows]).sum(axis=2)
        rows.append(differences.min(axis=1).argmax())
    return rows


def draw_figure(test, predictions):
    """A few test scenes, each above its true tags and every method's."""
    shown = varied_rows(test.truth)
    test = test.take(shown)
    rows = {"Truth": test.truth} | {name: chosen[shown] for name, chosen in predictions.items()}
    heights = [2.75] + [1] * len(rows)
    figure = Figure(figsize=(10.5, 0.6 * sum(heights)), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.02, hspace=0)
    grid = figure.subplots(
        len(heights), 1 + N_SHOWN, height_ratios=heights, width_ratios=[0.65] + [1] * N_SHOWN
    )
    for ax in grid.flat:
        ax.set_axis_off()
    key = [TextArea("Key", textprops={"size": 9.5, "color": "#767676"})]
    key += [tag_line([(how, how)]) for how in STYLES]
    place(grid[0, 0], VPacker(children=key, sep=4, pad=0))
    for ax, path in zip(grid[0, 1:], test.images, strict=True):
        ax.imshow(Image.open(path))
        ax.set_anchor("W")
    for axes, (name, chosen) in zip(grid[1:], rows.items(), strict=True):
        place(axes[0], TextArea(name, textprops={"size": 9.5, "fontweight": "bold"}))
        for ax, true, given in zip(axes[1:], test.truth, chosen, strict=True):
            verdicts = [
                (tag, "right" if is_true and is_given else "missed" if is_true else "wrong")
                for tag, is_true, is_given in zip(test.tag_names, true, given, strict=True)
                if is_true or is_given
            ]
            verdicts.sort(key=lambda pair: pair[1] == "wrong")
            starts = range(0, max(1, len(verdicts)), TAGS_A_LINE)
            lines = [tag_line(verdicts[at : at + TAGS_A_LINE]) for at in starts]
            place(ax, VPacker(children=lines, sep=2, pad=0))
        if name != "Truth":
            for ax in axes:
                ax.axhline(
                    1,
                    color="#cccccc",
                    lw=0.8,
                    clip_on=False,
                    xmax=1.15 if ax is not axes[-1] else 1,
                )
                ax.set_ylim(0, 1)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=300, help="training scenes")
    parser.add_argument("--encoder", help="an image model on Hugging Face, or a folder")
    options = parser.parse_args()
    folder = options.folder
    if folder.exists() and any(folder.iterdir()):
        parser.error(f"{folder} is not empty; name a new folder")
    write_scenes(folder / "photos.csv", options.rows, FALSE_RATE, seed=0)
    write_scenes(folder / "new.csv", options.rows // 4, 0, seed=1)

    # The true tags are loaded only to score the result. No method sees them.
    columns = {"image": "image", "tags": "tags", "truth": "true_tags"}
    with show_progress():
        train = load_dataset(folder / "photos.csv", **columns, encoder=options.encoder)
        test = load_dataset(folder / "new.csv", **columns, like=train)
    models = {
        "Sieve": Sieve(random_state=0),
        "PAMB": PAMB(random_state=0),
        "ML2C": ML2C(random_state=0),
        "Binary relevance": BinaryRelevance(),
    }
    predictions = {name: model.fit_dataset(train).predict(test.X) for name, model in models.items()}

    print(f"{'':18}{'wrong':>7}{'missed':>8}{'micro-F1':>10}")
    for name, chosen in predictions.items():
        wrong, missed = (chosen > test.truth).sum(), (chosen < test.truth).sum()
        print(f"{name:18}{wrong:7}{missed:8}{metrics.micro_f1(test.truth, chosen):10.3f}")
    draw_figure(test, predictions).savefig(folder / "annotation.png", dpi=120)
    save_model(models["Sieve"], folder / "tagger.lsv")
    print(f"Wrote {folder / 'annotation.png'} and {folder / 'tagger.lsv'}")


if __name__ == "__main__":
    main()
