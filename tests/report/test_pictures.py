"""Pictures on the page, which are synthetic, and whose colour gives away their row."""

from base64 import b64decode
from importlib.util import find_spec
from io import BytesIO
from urllib.request import urlopen

import numpy as np
import polars as pl
import pytest
from PIL import Image

from labelsieve import audit, load_dataset
from labelsieve.report import thumbnails, write_page

N_ROWS = 60
SHOWN = "all => Promise.all(all.map(own => own.decode().then(() => [own.alt, own.src])))"


@pytest.fixture
def paths(tmp_path):
    paths = {row: tmp_path / f"photo & {row}.png" for row in range(N_ROWS)}
    for row, path in paths.items():
        Image.new("RGB", (800, 400), (4 * row, 0, 0)).save(path)
    return paths


@pytest.fixture
def table(paths):
    tags = ["dark" if row < N_ROWS / 2 else "red" for row in paths]
    sizes = np.random.default_rng(0).normal(size=N_ROWS)
    return pl.DataFrame({"file": [own.name for own in paths.values()], "size": sizes, "tags": tags})


def decode(picture):
    image = Image.open(BytesIO(b64decode(picture) if isinstance(picture, str) else picture))
    return image.size, round(image.getpixel((5, 5))[0] / 4)


def test_each_card_shows_its_own_picture_without_an_encoder(
    paths, table, open_page, tmp_path, caplog
):
    table.write_csv(tmp_path / "photos.csv")
    result = audit(load_dataset(tmp_path / "photos.csv"))
    paths[7].write_text("broken since the audit")
    write_page(result, tmp_path / "page.html", [30, 7, 2])
    assert "no thumbnail for 1 of its rows" in caplog.text
    source = (tmp_path / "page.html").read_text("utf-8")
    assert (source.count('"picture"'), str(tmp_path) in source) == (2, False)

    window = open_page(tmp_path / "page.html", width=320)
    shown = window.page.locator(".shown img").evaluate_all(SHOWN)
    assert [(name, decode(source.partition(",")[2])) for name, source in shown] == [
        (f"photo & {row}.png", ((800, 400), row)) for row in (30, 2)
    ]
    assert "photo & 7.png · no picture" in window.page.locator("#cards").text_content()
    assert not window.is_wider_than_window()
    window.page.set_viewport_size({"width": 1200, "height": 800})
    window.page.locator(".enlarge").last.click()
    assert window.page.locator("#large img").evaluate_all(SHOWN) == shown[1:]
    assert window.page.locator("#large img").bounding_box()["height"] == 800
    window.keys("z")
    assert window.page.locator("#large").is_hidden()


def test_the_budget_goes_to_the_first_rows(paths, monkeypatch, caplog):
    monkeypatch.setattr(thumbnails, "BUDGET_BYTES", 20_000)
    found = thumbnails.embed_thumbnails(paths, list(paths), n_jobs=1)
    assert list(found) == list(range(len(found)))
    assert 0 < sum(map(len, found.values())) <= 20_000
    assert f"no thumbnail for {N_ROWS - len(found)} of its rows" in caplog.text


def test_rows_that_are_only_evidence_are_smaller(paths):
    found = thumbnails.embed_thumbnails(paths, [0], n_jobs=1)
    assert [decode(found[row]) for row in (0, 9)] == [((800, 400), 0), ((128, 64), 9)]


@pytest.mark.encoders
@pytest.mark.skipif(not find_spec("timm"), reason="needs the 'encoders' extra")
def test_pictures_that_a_real_encoder_reads(table, serve, open_page, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELSIEVE_ENCODER_CACHE", str(tmp_path / "cache"))
    data, marks = tmp_path / "photos.csv", tmp_path / "marks.csv"
    table.drop("size").write_csv(data)
    reading = "--image", "file", "--encoder", "timm/resnet18.a1_in1k"
    window = open_page(serve(data, marks, *reading).address)
    window.page.get_by_label("Your name").fill("Ann")
    window.click("Start")
    window.click("Check the picked rows")
    row = int(window.cursor()[0]) - 1
    window.keys("z")
    [(name, address)] = window.page.locator("#large img").evaluate_all(SHOWN)
    assert (name, decode(urlopen(address).read())) == (f"photo & {row}.png", ((800, 400), row))
    window.keys("z", "w", "n")
    window.wait("#kept", "All saved")

    table.drop("size").reverse().write_csv(data)
    run = cli("audit", data, *reading, "--verified", marks, "--report", tmp_path / "page.html")
    assert f"\n{N_ROWS - row},{table['tags'][row]},1.0,wrong" in run.out
    window = open_page(tmp_path / "page.html")
    name, source = window.page.locator(".shown img").first.evaluate("own => [own.alt, own.src]")
    assert name == f"photo & {decode(source.partition(',')[2])[1]}.png"
    assert window.page.locator(".example img").count()
