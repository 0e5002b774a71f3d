"""What the page shows, in a real browser."""

import csv

import numpy as np
import polars as pl
import pytest

from labelsieve import audit
from labelsieve.auditing import read_verdicts
from labelsieve.report import write_page

MARKUP = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "<!--<script>",
    '=HYPERLINK("x","y")',
    "'=1+1",
    "@SUM(A1)",
    'say "hi", then; go',
    "{{ 7 * 7 }} &amp; ${x}",
    "שלום עולם",
    "\u202eabc",
    "two\nlines",
    "__proto__",
    "猫 🐈",
    "007",
    "7",
    "W" * 600,
]


@pytest.fixture
def window(notes, open_page, tmp_path):
    write_page(notes.checked, tmp_path / "page.html")
    return open_page(tmp_path / "page.html")


def all_lines(window):
    while not window.text("#end"):
        window.page.locator("#end").scroll_into_view_if_needed()
    return [line[:2] for line in window.lines()]


def test_the_answer_and_the_chart_are_the_audits(notes, window):
    result = notes.checked
    assert [window.text("h1"), window.text(".sureness")] == result.summary()[:2]
    tags = result.by_tag().sort("wrong", descending=True)
    assert window.texts("#chart bdi") == tags["tag"].to_list()
    assert window.texts(".worst bdi") == tags["tag"][:3].to_list()
    assert window.texts("#chart .bounds") == [
        f"{low:.0f} – {high:.0f}" for low, high in tags.select("wrong_low", "wrong_high").rows()
    ]
    axis, bar, bounds = (
        window.page.locator(part).first.bounding_box()
        for part in ("#axis", "#chart .bar", "#chart .range")
    )
    ends = np.array([bar["x"] + bar["width"], bounds["x"], bounds["x"] + bounds["width"]])
    read_off = (ends - axis["x"]) / axis["width"] * float(window.texts("#axis span")[-1])
    np.testing.assert_allclose(read_off, tags["wrong", "wrong_low", "wrong_high"].row(0), atol=0.2)
    window.click("Share")
    assert window.text("#chart .value") == f"{tags['share_wrong'].max():.0%}"


def test_suspects_come_worst_first_with_their_evidence(notes, window):
    suspects = notes.checked.suspects(checked=False)
    by_cell = {(line["id"], line["tag"]): line for line in suspects.to_dicts()}
    lines = all_lines(window)
    assert {cell for cell, line in by_cell.items() if line["p_wrong"] > 0.501} <= set(lines)
    firsts = {id: by_cell[id, tag]["p_wrong"] for id, tag in reversed(lines)}
    assert (np.diff([firsts[id] for id, _ in lines]) < 1e-4).all()
    worst = by_cell[lines[0]]
    assert window.text(".text") == worst["text"]
    tags = window.page.locator(".card").first.locator(".name, .chip bdi").all_text_contents()
    assert sorted(tags) == sorted(tag for id, tag in notes.right if id == worst["id"])
    examples = [notes.text_of[worst[s]] for s in ("similar_with", "similar_without") if worst[s]]
    assert window.page.locator(".line").first.locator(".example bdi").all_inner_texts() == examples


def test_search_filter_and_sort(notes, window):
    page = window.page
    unchecked = [cell for cell in notes.right if int(cell[0]) >= 120]
    page.get_by_label("Sort").select_option(label="File order")
    page.locator("#tag").select_option(label="fish")
    assert all_lines(window) == [cell for cell in unchecked if cell[1] == "fish"]
    page.get_by_label("Search").fill("CAFE dword3")
    found = [(id, tag) for id, tag in unchecked if tag == "fish" and "dword3" in notes.text_of[id]]
    assert all_lines(window) == found != []
    window.keys("Enter", "w")
    window.click("Clear filters")
    page.locator("#status").select_option(label="Marked wrong")
    assert all_lines(window) == found[:1]
    page.get_by_label("Search").fill("(.*")
    assert (window.lines(), window.text("#end")) == ([], "No row here fits.")


def test_a_confused_pair_leads_to_its_rows(notes, window):
    assert window.texts(".pairs bdi")[:2] == ["dog", "cat"]
    window.page.locator(".pairs button").first.click()
    both = [id for id, tag in notes.right if tag == "dog" and (id, "cat") in notes.right]
    assert sorted(all_lines(window)) == [(id, "dog") for id in both if int(id) >= 120]


def test_the_list_is_one_stop_on_the_way_to_the_download(window):
    window.page.get_by_label("Evidence").focus()
    names = []
    while "Download verdicts" not in names:
        window.keys("Tab")
        names.append(window.text(":focus"))
        assert len(names) < 12
    assert {"✓ Right", "✗ Wrong", "Undo"} <= set(names)


@pytest.mark.parametrize("width", [320, 1200])
def test_users_text_stays_text_and_is_read_back_unchanged(width, open_page, tmp_path):
    texts = [f"{text} and some more words" for text in MARKUP[:-1]] + ["x" * 100_000]
    count = len(MARKUP)
    given = np.eye(count, dtype=int) + np.roll(np.eye(count, dtype=int), 1, axis=1)
    result = audit(pl.DataFrame({"text": texts}), given, tag_names=MARKUP, ids=MARKUP)
    write_page(result, tmp_path / "page.html")
    window = open_page(tmp_path / "page.html", width=width, height=640)
    window.click(f"All {count} tags")
    assert sorted(window.texts("#chart bdi")) == sorted(MARKUP)
    assert not window.is_wider_than_window()
    window.click("Check the sample")
    assert sorted(window.texts(".id bdi")) == sorted(MARKUP)
    cut = "x" * 20_000 + " … and 80,000 more characters"
    assert sorted(window.texts(".text")) == sorted([*texts[:-1], cut])
    assert window.page.locator("img, main script").count() == 0

    expected = np.full(given.shape, np.nan)
    for key in "rww" * 10 + "rw":
        expected[tuple(map(MARKUP.index, window.cursor()))] = key == "r"
        window.keys(key)
    assert not window.is_wider_than_window()
    path = window.download()
    np.testing.assert_array_equal(read_verdicts(path, result.data), expected)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.startswith(tuple("=+-@")) for line in csv.reader(file) for cell in line)


def test_many_rows_are_drawn_as_they_come_near(write_notes, cli, open_page, tmp_path):
    notes = write_notes(tmp_path / "many.csv", n_rows=3000)
    assert cli("audit", notes.path, "--report", tmp_path / "page.html").status == 0
    window = open_page(tmp_path / "page.html")
    assert "holds the worst 1,000 of 3,000 rows" in window.text(".about")
    assert window.page.locator(".card").count() <= 40
    window.keys(*"j" * 70)
    assert 50 < window.page.locator(".card").count() < 150


def test_nothing_left_to_check(notes, open_page, tmp_path):
    data = notes.result.data
    write_page(audit(data, verified=np.where(data.Y, 1, np.nan)), tmp_path / "page.html")
    window = open_page(tmp_path / "page.html")
    window.keys("r", "j", "d")
    assert window.text("h1").startswith("All ")
    assert "nothing left to check" in window.text(".next")
    assert window.page.locator("#bar").is_hidden()
