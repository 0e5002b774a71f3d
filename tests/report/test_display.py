"""What the page shows, in a real browser."""

import csv
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from labelsieve import audit, load_dataset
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
def show(open_page, tmp_path):
    def show(result, rows=None, **window):
        write_page(result, tmp_path / "page.html", rows)
        return open_page(tmp_path / "page.html", **window)

    return show


@pytest.fixture
def window(notes, show):
    return show(notes.checked)


def summary_of(window):
    return window.texts("h1, #summary li")


def test_the_summary_and_the_chart_are_the_audits(notes, window):
    result = notes.checked
    assert summary_of(window) == [line.replace("`", "") for line in result.summary()]
    assert "The next 100 rows" in summary_of(window)[-1]
    tags = result.by_tag().sort("wrong", descending=True)
    assert window.texts("#by-tag bdi") == tags["tag"].to_list()
    assert window.texts("#by-tag td.bounds") == [
        f"{low + 1e-6:.0f} – {high + 1e-6:.0f}"
        for low, high in tags["wrong_low", "wrong_high"].rows()
    ]
    axis, bar, bounds = (
        window.page.locator(f"#by-tag {part}").first.bounding_box()
        for part in (".axis", "tbody .bar", "tbody .range")
    )
    ends = np.array([bar["x"] + bar["width"], bounds["x"], bounds["x"] + bounds["width"]])
    read_off = (ends - axis["x"]) / axis["width"] * float(window.texts("#by-tag .axis span")[-1])
    np.testing.assert_allclose(read_off, tags["wrong", "wrong_low", "wrong_high"].row(0), atol=0.2)
    window.click("Share")
    assert window.text("#by-tag td.value") == f"{tags['share_wrong'].max():.0%}"
    window.click("Missing")
    assert window.text("#by-tag td.value") == f"{tags['missing'].max():.0f}"
    assert window.page.locator("#by-source").is_hidden()


def test_after_verdicts_on_suspects_alone_the_page_advises_what_the_terminal_does(notes, show):
    suspects = notes.result.suspects(120).unique("id", keep="first")
    is_right = [notes.right[cell] for cell in suspects.select("id", "tag").rows()]
    verdicts = suspects.with_columns(verdict=pl.Series(is_right)).filter(~pl.col("verdict"))
    window = show(audit(notes.result.data, verified=verdicts))
    assert window.text("h1").startswith("Check 100 rows that review picks")
    assert window.texts(".next button") == ["Check the picked rows"]
    assert window.text("#by-tag h2") == "Most doubted tags"
    assert window.page.locator("#by-tag td.bounds").first.is_hidden()
    assert "likely wrong" not in window.text("#cards")


def test_suspects_come_worst_first_with_their_reasons(notes, window):
    suspects = notes.checked.suspects(checked=False)
    by_cell = {(line["id"], line["tag"]): line for line in suspects.to_dicts()}
    lines = window.all_lines()
    assert {cell for cell, line in by_cell.items() if line["p_wrong"] > 0.501} <= set(lines)
    firsts = {id: by_cell[id, tag]["p_wrong"] for id, tag in reversed(lines)}
    assert (np.diff([firsts[id] for id, _ in lines]) < 1e-4).all()
    worst = by_cell[lines[0]]
    assert window.text(".text") == worst["text"]
    tags = window.page.locator(".card").first.locator(".name, .chip bdi").all_text_contents()
    assert sorted(tags) == sorted(tag for id, tag in notes.given if id == worst["id"])
    reasons = [worst["weighs_for"], worst["weighs_against"]]
    reasons += [notes.text_of.get(worst[side]) for side in ("similar_with", "similar_without")]
    shown = window.page.locator(".line").first.locator(".reason bdi").all_text_contents()
    assert shown == list(filter(None, reasons))

    window.page.locator("#lists [value=missing]").click()
    likeliest = notes.checked.missing(1).row(0, named=True)
    assert window.cursor() == (likeliest["id"], likeliest["tag"])
    assert "likely missing" in window.text(".odds")


def test_sources_are_shown_with_intervals_and_their_votes(notes, show):
    rng, ids = np.random.default_rng(0), list(notes.text_of)
    votes = [
        (
            id,
            name,
            "|".join(
                t for t in notes.result.tag_names if notes.right[id, t] != (rng.random() < rate)
            ),
        )
        for name, rate in {"<careful>": 0.02, "fair": 0.1, "hasty": 0.3}.items()
        for id in ids
    ]
    table = pl.DataFrame({"id": ids, "text": list(notes.text_of.values())})
    result = audit(
        load_dataset(table, votes=pl.DataFrame(votes, ["id", "source", "tags"], orient="row"))
    )
    window, sources = show(result), result.by_source().sort("precision")
    assert window.texts("#by-source bdi") == ["hasty", "fair", "<careful>"]
    low, high = sources["precision_low", "precision_high"].row(0)
    assert window.text("#by-source td.bounds") == f"{low:.0%} – {high:.0%}"
    assert "Voted against" in window.text(".evidence")


def test_filters_and_sorting_outlast_a_reload(notes, window):
    page = window.page
    unchecked = [cell for cell in notes.given if int(cell[0]) >= 120]
    page.get_by_label("Sort").select_option(label="File order")
    page.locator("#tag").click()
    window.keys("i", "s", "Enter")
    assert window.all_lines() == [cell for cell in unchecked if cell[1] == "fish"]
    page.get_by_label("Search").fill("CAFE dword3")
    found = [
        (id, tag)
        for id, tag in unchecked
        if tag == "fish" and "dword3" in notes.text_of[id] and (id, "café") in unchecked
    ]
    assert window.all_lines() == found != []
    window.reload()
    assert window.all_lines() == found
    window.keys("/", "Enter", "w")
    window.click("Clear filters")
    page.locator("#status").select_option(label="Marked wrong")
    assert window.all_lines() == found[:1]
    page.get_by_label("Search").fill("(.*")
    assert (window.lines(), window.text("#end")) == ([], "No row here fits.")


def test_search_knows_quotes_phrases_and_scripts_and_an_empty_row_says_so(show):
    texts = [
        "I don’t like  the soup",
        "the like I don't",
        "かぎ をなくした",
        "かき を食べた",
        "Straße",
        "",
    ]
    table = pl.DataFrame({"text": texts, "tags": ["a", "b"] * 3})
    window = show(audit(load_dataset(table, text="text")), range(6))
    assert "This row is empty" in window.texts(".shown")[5]
    found = {
        "don't": "12",
        "DON’T": "12",
        '"like the"': "1",
        "“the like": "2",
        "かぎ": "3",
        "かき": "4",
    }
    for words, ids in (found | {"strasse": "5"}).items():
        window.page.get_by_label("Search").fill(words)
        assert "".join(window.texts(".id bdi")) == ids, words


def test_a_confused_pair_is_named_the_right_way_round_and_leads_to_its_rows(notes, window):
    assert window.text(".pairs .names").split() == ["dog", "wrong", "beside", "cat"]
    window.page.locator(".pairs button").first.click()
    both = [id for id, tag in notes.given if tag == "dog" and (id, "cat") in notes.given]
    assert sorted(window.all_lines()) == [(id, "dog") for id in both if int(id) >= 120]


def test_thousands_of_tags(show):
    rng, names = np.random.default_rng(0), [f"subject {number}" for number in range(2000)]
    tags = [[names[row % 500], names[500 + row]] for row in range(1500)]
    texts = [f"w{row % 500} w{row % 500}x v{rng.integers(50)} and so on" for row in range(1500)]
    result = audit(pl.DataFrame({"text": texts}), tags, n_jobs=1)
    window = show(result, result.rows_to_check(20))
    assert not {"p_wrong", "p_missing", "given", "checked", "verified"} & set(vars(result))
    window.click("More of 2,000 tags")
    assert len(window.texts("#by-tag bdi")) == 56
    held = {tag for _, tag in window.all_lines()}
    assert set(window.texts("#by-tag tbody button")) == held & set(window.texts("#by-tag bdi"))
    window.click("Check the picked rows")
    window.keys("a")
    assert window.page.get_by_role("dialog").get_by_role("option").count() == 50
    window.page.keyboard.type("ject 1999")
    window.keys("Enter")
    assert ",subject 1999,missing," in window.download().read_text().replace('"', "")


def test_the_list_is_one_stop_on_the_way_to_the_download(window):
    window.page.get_by_label("Evidence").focus()
    names = []
    while "Download verdicts" not in names:
        window.keys("Tab")
        names.append(window.text(":focus"))
        assert len(names) < 12
    assert {"✓ Right", "✗ Wrong", "Undo"} <= set(names)


def test_on_a_phone_the_bar_stays_on_top_and_cut_text_says_so(show):
    texts = [f"row {row} " + "has many words " * (4 + 24 * (row % 2)) for row in range(12)]
    result = audit(
        load_dataset(pl.DataFrame({"text": texts, "tags": ["a|b", "c"] * 6}), text="text")
    )
    window = show(result, range(12), width=390, height=700)
    covered = window.page.evaluate(
        """() => Array.from({length: 100}, (_, step) => {
            scrollTo(0, 37 * step);
            const {x, y} = document.getElementById("undo").getBoundingClientRect();
            return document.elementFromPoint(x + 9, y + 9).id;
        })"""
    )
    assert set(covered) == {"undo"}
    for number, card in enumerate(window.page.locator(".card").all()):
        card.scroll_into_view_if_needed()
        card.locator(".more").wait_for(state="visible" if number % 2 else "hidden")
    window.click("Show all")
    assert window.page.locator(".open .text").evaluate(
        "own => own.scrollHeight == own.clientHeight"
    )
    heights = window.page.locator(".chip:visible, .verdicts button").evaluate_all(
        "all => all.map(own => own.offsetHeight)"
    )
    assert min(heights) >= 44


@pytest.mark.parametrize("width", [320, 1200])
def test_users_text_stays_text_and_is_read_back_unchanged(width, show):
    texts = [f"{text} and some more words" for text in MARKUP[:-1]] + ["x" * 100_000]
    count = len(MARKUP)
    given = np.eye(count, dtype=int) + np.roll(np.eye(count, dtype=int), 1, axis=1)
    result = audit(pl.DataFrame({"text": texts}), given, tag_names=MARKUP, ids=MARKUP)
    window = show(result, width=width, height=640)
    window.click(f"More of {count} tags")
    assert sorted(window.texts("#by-tag bdi")) == sorted(MARKUP)
    assert not window.is_wider_than_window()
    window.click("Check the picked rows")
    assert sorted(window.texts(".id bdi")) == sorted(MARKUP)
    cut = "x" * 20_000 + " … and 80,000 more characters"
    assert sorted(window.texts(".text")) == sorted([*texts[:-1], cut])
    assert window.page.locator("img, main script").count() == 0

    expected = np.full(given.shape, np.nan)
    for key in "rwj" * count:
        if key != "j":
            expected[tuple(map(MARKUP.index, window.cursor()))] = key == "r"
        window.keys(key)
    assert not window.is_wider_than_window()
    path = window.download()
    np.testing.assert_array_equal(read_verdicts(path, result.data), expected)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.startswith(tuple("=+-@")) for line in csv.reader(file) for cell in line)


def test_many_rows_are_drawn_as_they_come_near(window):
    counts = [window.page.locator(".card").count()]
    window.keys(*"j" * 50)
    counts += [window.page.locator(".card").count(), len({id for id, _ in window.all_lines()})]
    assert all(fewer < more for fewer, more in pairwise(counts))


def test_nothing_left_to_check(notes, show):
    window = show(audit(notes.result.data, verified=notes.result.data.Y))
    window.keys("r", "j", "n", "a")
    assert window.text("h1").startswith("All ")
    assert "nothing left to check" in window.text(".next")
    window.click("Checked")
    assert window.text("#found") == "240 rows"
