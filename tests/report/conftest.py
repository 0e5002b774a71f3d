import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from labelsieve import audit, load_dataset

TAGS = ["cat", "dog", "fish", "café"]


@pytest.fixture(scope="session")
def write_notes():
    """Writes a synthetic table of short texts with planted false tags, and returns its truth."""

    def write(path, seed=0, n_rows=240):
        rng = np.random.default_rng(seed)
        truth = np.eye(4, dtype=bool)[rng.integers(4, size=n_rows)]
        given = truth | (rng.random(truth.shape) < [0.02, 0.05, 0.1, 0.2])
        given[:, 1] |= truth[:, 0] & (rng.random(n_rows) < 0.6)
        ids = [f"{number:04}" for number in range(n_rows)]
        texts = [
            " ".join(f"{'abcd'[tag]}word{word}" for word in rng.integers(12, size=5))
            for tag in truth.argmax(axis=1)
        ]
        tags = ("|".join(np.array(TAGS)[row]) for row in given)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [("id", "text", "tags"), *zip(ids, texts, tags, strict=True)]
            )
        right = {(ids[row], TAGS[tag]): bool(truth[row, tag]) for row, tag in np.argwhere(given)}
        return SimpleNamespace(path=path, right=right, text_of=dict(zip(ids, texts, strict=True)))

    return write


@pytest.fixture(scope="session")
def notes(write_notes, tmp_path_factory):
    """Also has `result`, an audit without verdicts, and `checked`, one with 120 rows of them."""
    notes = write_notes(tmp_path_factory.mktemp("notes") / "notes.csv")
    data = load_dataset(notes.path)
    verified = np.full(data.Y.shape, np.nan)
    for row, tag in np.argwhere(data.Y[:120]):
        verified[row, tag] = notes.right[data.ids[row], data.tag_names[tag]]
    notes.result, notes.checked = audit(data, n_jobs=1), audit(data, verified=verified, n_jobs=1)
    return notes


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (executable := next(found, None)):
        pytest.skip("no chromium on PATH; on Debian, apt-get install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )


class Window:
    """A page in the browser, as a person uses it."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def cursor(self):
        """The id and the tag under the cursor."""
        return tuple(self.texts(".card.current .id bdi, .line.current .name"))

    def lines(self):
        """The id, tag and mark of each line that has been drawn."""
        found = self.page.locator(".line").evaluate_all(
            """lines => lines.map(line => [
                line.closest(".card").querySelector(".id bdi").textContent,
                line.querySelector(".name").textContent,
                line.querySelector("[aria-pressed=true]")?.value ?? null])"""
        )
        return [tuple(line) for line in found]

    def marked(self):
        return {(id, tag): mark for id, tag, mark in self.lines() if mark}

    def download(self):
        with self.page.expect_download() as started:
            self.keys("d")
        path = self.folder / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def is_wider_than_window(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens files in one new profile. Any error, pop-up or request fails the test."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(60_000)
    problems = []

    def open_page(path, width=1200, height=800, before=None):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda message: problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.type), dialog.dismiss()))
        if before:
            page.add_init_script(before)
        page.goto(path.as_uri())
        return Window(page, tmp_path)

    yield open_page
    context.close()
    assert problems == []
