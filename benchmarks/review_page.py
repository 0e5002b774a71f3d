"""Time the review page in Chromium, on GoEmotions (Demszky et al., 2020) with planted false tags.

With `--picture FILE`, take the manual's screenshot instead.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import best_time, data_folder, print_table
from PIL import Image
from playwright.sync_api import sync_playwright

from labelsieve import audit, io
from labelsieve.report import write_page

CONFUSED = {"anger": "annoyance", "gratitude": "joy", "admiration": "approval"}
# Script, style and layout, which is all that the page's size can slow down.
TIMED = """action => {
    const start = performance.now();
    (%s)(action);
    document.body.getBoundingClientRect();
    return performance.now() - start;
}"""
PRESS = "key => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
SEARCH = """words => {
    const box = document.getElementById('search');
    box.value = words;
    box.dispatchEvent(new Event('input'));
}"""


def planted_audit(folder):
    """An audit in which the original labels stand in for a person's verdicts on 300 rows."""
    source = io.load_dataset(data_folder() / "goemotions-train.csv")
    rng, names, truth = np.random.default_rng(0), source.tag_names, source.Y > 0
    given = truth | (rng.random(truth.shape) < rng.gamma(1, 0.004, len(names)))
    for true, false in CONFUSED.items():
        given[:, names.index(false)] |= truth[:, names.index(true)] & (rng.random(len(truth)) < 0.3)
    table = {"id": source.ids.tolist(), "text": source.texts, "tags": io.join_tags(given, names)}
    io.write_table(pl.DataFrame(table), folder / "comments.csv")
    data = io.load_dataset(folder / "comments.csv")
    rows, verified = audit(data).rows_to_check(300), np.full(truth.shape, np.nan)
    verified[rows] = np.where(given[rows], truth[rows], np.nan)
    return audit(data, verified=verified)


def measure(result, page, path):
    yield "Writing the page, s", best_time(lambda: write_page(result, path))
    yield "Its size, MB", path.stat().st_size / 1e6
    yield "Opening it, ms", 1000 * best_time(lambda: page.goto(path.as_uri()))
    searches = [page.evaluate(TIMED % SEARCH, words) for words in ("t", "th", "thank", "")]
    yield "Slowest key of a search, ms", max(searches)
    page.keyboard.press("j")
    marks = [page.evaluate(TIMED % PRESS, "w") for _ in range(1000)]
    yield "A mark, median of the first 100, ms", float(np.median(marks[:100]))
    yield "A mark, median of the tenth 100, ms", float(np.median(marks[-100:]))
    yield "Reloading after 1,000 marks, ms", 1000 * best_time(page.reload)


def take_picture(result, page, path, picture):
    write_page(result, path)
    page.set_viewport_size({"width": 1200, "height": 1260})
    page.goto(path.as_uri())
    page.keyboard.press("w")
    page.evaluate("scrollTo(0, 0)")
    page.screenshot(path=picture)
    Image.open(picture).quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        result, path = planted_audit(Path(folder)), Path(folder, "page.html")
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        if picture:
            take_picture(result, page, path, picture)
        else:
            print_table(["Step", "Measured"], measure(result, page, path))
