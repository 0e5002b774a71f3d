"""`train`, `predict` and `info` on files."""

import io
import json

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from labelsieve import PAMB, load_dataset, load_model, save_model
from labelsieve.io import predict_file, read_batches, write_table

N = 90
RNG = np.random.default_rng(0)
KIND = np.arange(N) % 3
TABLE = pl.DataFrame(
    {
        "id": [f"r{row}" for row in range(N)],
        "weight": KIND + RNG.normal(0, 0.1, N),
        "home": np.array(["basket", "kennel", "cage"])[KIND],
        "text": np.array(["it purrs", "it barks", "it sings"])[KIND],
        "tags": np.array(["cat|furry", "dog|furry", "bird"])[KIND],
    }
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_table(TABLE, folder / "pets.csv")
    save_model(
        PAMB(random_state=0).fit_dataset(load_dataset(folder / "pets.csv")), folder / "m.lsv"
    )
    return folder / "m.lsv"


def table_of(outcome):
    assert outcome.status == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_train_then_predict(cli, tmp_path, suffix):
    data, model = tmp_path / f"pets.{suffix}", tmp_path / "m.lsv"
    write_table(TABLE, data)
    assert "tags: 'tags'" in cli("train", data, "-o", model, "--method", "pamb").err
    assert table_of(cli("predict", model, data)).equals(TABLE["id", "tags"])


def test_columns_are_matched_by_name(cli, model, write):
    expected = table_of(cli("predict", model, write(TABLE.write_csv()), "--scores"))
    other = TABLE.select("text", extra=1, HOME="home", Weight="weight", id="id")
    assert table_of(cli("predict", model, write(other.write_csv()), "--scores")).equals(expected)
    assert expected.columns == ["id", "tags", "bird", "cat", "dog", "furry"]


def test_a_missing_column_is_named_and_the_output_is_spared(cli, model, write):
    output = write("before", "out.csv")
    outcome = cli("predict", model, write(TABLE.drop("home").write_csv()), "-o", output)
    assert (outcome.status, output.read_text()) == (2, "before")
    assert "missing: 'home'" in outcome.err


def test_one_row_with_gaps_and_news(cli, model, write):
    outcome = cli(
        "predict", model, write("weight,home,text,tags\n,igloo,IT BARKS,dog|wolf\n"), "--top", 1
    )
    assert table_of(outcome).rows() in ([(1, "dog")], [(1, "furry")])
    assert "never saw, and so cannot be predicted: 1, used 1 times in all ('wolf')" in outcome.err


def test_inputs_are_not_overwritten(cli, model, write):
    data = write(TABLE.write_csv())
    for arguments in (["predict", model, data], ["train", data]):
        assert "also an input" in cli(*arguments, "-o", data).err
    assert data.read_text() == TABLE.write_csv()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl"])
def test_batches_give_the_whole_file_in_order(model, tmp_path, small_blocks, name):
    write_table(TABLE.drop("id"), tmp_path / name)
    tagger = load_model(model)
    parts = list(predict_file(tagger, tmp_path / name))
    assert len(parts) > 5
    assert pl.concat(parts).rows() == [(str(at + 1), own) for at, own in enumerate(TABLE["tags"])]


def test_batches_are_read_only_as_they_are_needed(model, write, small_blocks):
    batches = read_batches(write(TABLE.write_csv() + "ragged\n"), load_model(model))
    assert next(batches).ids[0] == "r0"


def test_an_id_in_two_batches(cli, model, write, small_blocks):
    outcome = cli("predict", model, write(pl.concat([TABLE, TABLE[1]]).write_csv()))
    assert (outcome.status, outcome.out) == (2, "")
    assert "on both line 3 and line 92" in outcome.err


def test_units_must_be_those_of_training(cli, write, tmp_path):
    rows = "".join(f"{row % 7}.5 kg,{'ab'[row % 7 > 3]}\n" for row in range(30))
    cli("train", write(f"w,tags\n{rows}"), "-o", tmp_path / "m.lsv", "--method", "pamb")
    assert "'3 lb' is not in 'kg'" in cli("predict", tmp_path / "m.lsv", write("w\n3 lb\n")).err


def test_libsvm_files_of_other_widths(cli, write, tmp_path):
    data = write("0 1:1 3:1\n1 2:1 3:1\n" * 10, "a.svm")
    cli("train", data, "-o", tmp_path / "m.lsv", "--method", "pamb")
    tagger = load_model(tmp_path / "m.lsv")
    for text in (" 2:1\n", "0 2:1 9:1\n"):
        path = write(text, "b.svm")
        assert table_of(cli("predict", tmp_path / "m.lsv", path, "--top", 1))["tags"][0] == 1
        assert tagger.predict(load_dataset(path).X, top=1).tolist() == [[0, 1]]


def test_a_matrix_of_another_width(cli, tmp_path):
    savemat(tmp_path / "a.mat", {"data": np.eye(3)[KIND], "target": np.eye(3)[KIND]})
    savemat(tmp_path / "b.mat", {"data": np.ones((5, 4))})
    cli("train", tmp_path / "a.mat", "-o", tmp_path / "m.lsv", "--method", "pamb")
    assert (
        "4 features, but training had 3"
        in cli("predict", tmp_path / "m.lsv", tmp_path / "b.mat").err
    )


def test_constant_tags_get_one_warning(cli, write, tmp_path):
    table = TABLE.select(
        "weight", a=pl.col("weight") > 1, b=pl.col("weight") < 1, never=0, always=1
    )
    data, model = write(table.write_csv()), tmp_path / "m.lsv"
    outcome = cli("train", data, "-o", model, "--method", "pamb", "--tags", "a,b,never,always")
    [warning] = [line for line in outcome.err.splitlines() if line.startswith("warning")]
    assert "'never'" in warning
    assert "'always'" in warning
    scores = table_of(cli("predict", model, data, "--scores"))
    assert scores["never"].n_unique() == scores["always"].n_unique() == 1


@pytest.mark.parametrize("method", ["pamb", "sieve"])
def test_verdicts_change_what_is_learned(cli, write, tmp_path, method):
    data, model = write(TABLE.write_csv()), tmp_path / "m.lsv"
    verdicts = "".join(f"r{row},furry,wrong\n" for row in range(1, N, 3))
    sheet = write(f"id,tag,verdict\n{verdicts}", "verdicts.csv")
    assert cli("train", data, "-o", model, "--method", method, "--verified", sheet).status == 0
    assert table_of(cli("predict", model, data))["tags"][1] == "dog"


def test_info(cli, model, write):
    data = write(TABLE.write_csv())
    facts = json.loads(cli("info", data, "--json").out)
    assert (facts["rows"], facts["features"], facts["rows_by_tag"]["furry"]) == (90, 3, 60)
    assert "furry" in cli("info", data).out
    assert json.loads(cli("info", model, "--json").out)["text_columns"] == ["text"]
    assert "PAMB" in cli("info", model).out


def test_goemotions_needs_only_its_text_column(cli, data_folder, tmp_path):
    data, model = data_folder / "goemotions-dev.csv", tmp_path / "m.lsv"
    assert cli("train", data, "--text", "text", "-o", model).status == 0
    predicted = table_of(cli("predict", model, data, "--top", 1))
    given = pl.read_csv(data)
    assert predicted["id"].equals(given["id"])
    assert given["tags"].str.contains(predicted["tags"]).mean() > 0.5
