"""Embeddings, tag maps and probabilities, and choosing the features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from labelsieve import Sieve, load_dataset, load_model
from labelsieve.errors import InputError
from labelsieve.io import read_batches, read_probabilities, renamed, tags_of_series, write_cleaned

N = 40
KIND = np.arange(N) % 2
TABLE = pl.DataFrame(
    {
        "id": [f"r{row}" for row in range(N)],
        "text": [f"pet number {row // 2} is here" for row in range(N)],
        "tags": np.array(["cat|furry", "dog"])[KIND],
    }
).write_csv()
VECTORS = (KIND[:, None] + np.random.default_rng(0).normal(0, 0.1, (N, 3))).astype(np.float32)


@pytest.fixture
def npy(tmp_path):
    def save(values, name="e.npy"):
        np.save(tmp_path / name, values)
        return tmp_path / name

    return save


def test_embeddings_stand_beside_the_text(load, npy):
    for given in (npy(VECTORS), VECTORS):
        data = load(TABLE, embeddings=given)
        assert data.layout.features == {"text": "text", "embeddings": "vector"}
        assert np.array_equal(data.X["embeddings"].to_numpy(), VECTORS)
        assert data.texts[2] == "pet number 1 is here"
    assert np.array_equal(load(TABLE, embeddings=VECTORS, ignore="text").X, VECTORS)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (VECTORS[1:], "have 39 rows, and the table 40"),
        (np.r_[VECTORS, VECTORS], "have 80 rows, and the table 40"),
        (VECTORS[:, 0], "must be a matrix"),
        (VECTORS.astype(object), "not a .npy file of numbers"),
        (VECTORS * np.inf, "line 2, column 'embeddings': a feature is infinite"),
    ],
)
def test_bad_embeddings(load, npy, values, expected):
    with pytest.raises(InputError, match=expected):
        load(TABLE, embeddings=npy(values))


def test_a_model_asks_for_embeddings_again(cli, write, npy, tmp_path, small_blocks):
    data, model, vectors = write(TABLE), tmp_path / "m.lsv", npy(VECTORS)
    assert cli("train", data, "--embeddings", vectors, "-o", model, "--method", "br").status == 0
    assert "training had --embeddings" in cli("predict", model, data).err
    assert cli("predict", model, data, "--embeddings", vectors).out.endswith("cat|furry\nr39,dog\n")
    batches = read_batches(data, load_model(model), embeddings=vectors)
    assert np.array_equal(np.vstack([own.X["embeddings"].to_numpy() for own in batches]), VECTORS)
    for other in (VECTORS[1:], np.r_[VECTORS, VECTORS], VECTORS[:, 1:]):
        outcome = cli("predict", model, data, "--embeddings", npy(other))
        assert (outcome.status, outcome.out) == (2, "")


def test_features_keeps_only_those_named(load):
    table = "id,a1,a2,b,shop_id,text,tags\n1,1.5,2,x,7,some words,p\n2,2.5,?!,y,8,more words,q\n"
    assert list(load(table, features="a1,shop_id", text="text").layout.features.items()) == [
        ("a1", "number"),
        ("shop_id", "category"),
        ("text", "text"),
    ]
    assert list(load(table, features="a*", ignore="a2").layout.features) == ["a1"]
    assert list(load(table, tags="tags", text="text", ignore="*").layout.features) == ["text"]
    with pytest.raises(InputError, match="holds tags"):
        load(table, tags="tags", features="tags,a1")


PETS = "x,tags,truth\n1,Kitten|dog,kitten\n2,puss|misc,puss\n3,cat,cat\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", "old,new\nkitten,cat\npuss,kitten\nmisc,\n"),
        ("m.csv", "kitten;cat\npuss;cat\nmisc;\n"),
        ("m.csv", "new name,old name\ncat,kitten\ncat,puss\n,misc\n"),
        ("m.txt", "kitten -> cat\npuss -> cat\nmisc ->\n"),
        ("m.json", '{"cat": ["kitten", "puss"], "misc": null}'),
    ],
)
def test_a_tag_map_renames_merges_and_drops(load, write, named, name, content):
    data = load(PETS, tag_map=write(content, name))
    assert named(data) == [["cat", "dog"], ["cat"], ["cat"]]
    assert (data.tag_names, data.true_tags.nnz) == (["cat", "dog"], 3)
    assert [renamed(own, data.layout.tag_map) for own in ("PUSS", "cat", "misc")] == [
        "cat",
        "cat",
        "",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [("a,b\nb,a\n", "circle"), ("a,b\nA,c\n", "both 'b' and 'c'"), ("a\nb\n", "two columns")],
)
def test_bad_tag_maps(load, write, content, expected):
    with pytest.raises(InputError, match=f"m.csv: .*{expected}"):
        load(PETS, tag_map=write(content, "m.csv"))


def test_the_tag_map_lasts(cli, load, write, tmp_path):
    data, model = write(TABLE), tmp_path / "m.lsv"
    tag_map = write("furry,cat\ndog,hound\n", "m.csv")
    assert cli("train", data, "--tag-map", tag_map, "-o", model, "--method", "br").status == 0
    for like in (load_model(model), load_dataset(data, tag_map=tag_map)):
        again = load_dataset(data, like=like)
        assert (again.tag_names, again.unseen_tags) == (["cat", "hound"], {})
    flags = load("x,a,b,c\n1,1,0,0\n2,0,1,1\n", tags="a,b,c", tag_map={"b": "a"})
    assert (flags.tag_names, flags.Y.tolist()) == (["a", "c"], [[1, 0], [1, 1]])


def test_a_cleaned_copy_has_the_new_names(load, tmp_path):
    data = load(PETS, tag_map={"kitten": "cat", "puss": "cat", "misc": None})
    write_cleaned(data, data.tags, tmp_path / "b.csv")
    assert pl.read_csv(tmp_path / "b.csv")["tags"].to_list() == ["dog|cat", "cat", "cat"]


@pytest.fixture
def pets(load):
    return load("id,x,tags\na,1,cat\nb,2,dog\n", tag_map={"puss": "cat"})


P = [[0.75, 0.0], [0.25, 1.0]]


@pytest.mark.parametrize(
    "content",
    [
        "id,tags,cat,dog\nb,dog,0.25,1\na,cat,0.75,0\n",
        "id,tags,1: cat,2: dog\nb,dog,0.25,1\na,cat,0.75,0\n",
        "ID;p_dog;p_cat\na;0;0,75\nb;1;0,25\n",
        "Dog,puss,cat,wolf\n0,0.75,0.5,1\n1,0,0.25,1\n",
        "id,tag,probability\nb,dog,1\na,Cat,0.75\nb,puss,0.25\nb,wolf,1\n",
    ],
)
def test_probabilities_are_matched_by_id_and_name(pets, write, content):
    assert (
        sparse.csr_array(read_probabilities(write(content, "p.csv"), pets)).toarray().tolist() == P
    )


def test_probabilities_from_python(pets, npy):
    frame = pd.DataFrame(P, index=["a", "b"], columns=["cat", "dog"]).iloc[::-1, ::-1]
    for source in (P, npy(np.array(P)), frame, pl.DataFrame(P, ["cat", "dog"], orient="row")):
        assert read_probabilities(source, pets).tolist() == P


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (np.zeros((2, 3)), r"shape \(2, 3\), but the data has 2 rows and 2 tags"),
        (np.full((2, 2), np.nan), "hold nan, which is not from 0 to 1"),
        ("id,cat,dog\na,0,0\nb,0,1.5\n", "line 3, column 'dog': '1.5' is not a probability"),
        ("id,cat,dog\na,0,0\nb,0,\n", "line 3, column 'dog': an empty cell"),
        ("id,cat,dog\na,0,0\nz,0,0\n", "ids that are not in the data: 'z'"),
        ("id,cat,dog\na,0,0\n", "no line for the ids 'b'"),
        ("id,cat,dog\na,0,0\na,0,0\nb,0,0\n", "the id 'a' on both"),
        ("id,cat\na,0\nb,0\n", "no column for the tags 'dog'"),
        ("cat,dog\n0.5,0.5\n", "no id column, and 1 rows for 2"),
        ("id,tag,probability\na,wolf,1\n", "none of its tags"),
    ],
)
def test_bad_probabilities(pets, write, source, expected):
    with pytest.raises(InputError, match=expected):
        read_probabilities(write(source, "p.csv") if isinstance(source, str) else source, pets)


@pytest.mark.parametrize("make", [pd.Series, pl.Series])
@pytest.mark.parametrize(
    "cells", [["b|a", None, "B", "b"], ["b, a", "", "b", "b"], [["b", "a"], [], ["b"], ["b"]]]
)
def test_tags_of_a_series(make, cells):
    tags, names = tags_of_series(make(cells))
    assert (names, tags.toarray().tolist()) == (["a", "b"], [[1, 1], [0, 0], [0, 1], [0, 1]])


def test_no_output_replaces_a_file_beside_the_table(cli, write):
    tag_map = write("furry,cat\n", "m.csv")
    outcome = cli("audit", write(TABLE), "--tag-map", tag_map, "-o", tag_map)
    assert (outcome.status, tag_map.read_text()) == (2, "furry,cat\n")


def test_a_test_file_has_embeddings_of_its_own(cli, write, npy, tmp_path):
    (test := tmp_path / "test.csv").write_text(TABLE)
    command = "evaluate", write(TABLE), "--clean", "--test", test, "--embeddings", npy(VECTORS)
    assert "--test-embeddings" in cli(*command).err
    assert cli(*command, "--test-embeddings", npy(VECTORS)).status == 0


def test_rare_words_do_not_drown_an_embedding():
    rng, sides = np.random.default_rng(0), np.arange(60) % 2
    vectors = rng.normal(size=(60, 200)) + 0.25 * (2 * sides[:, None] - 1)
    words = ["".join(own) for own in rng.choice(list("abcde"), (60, 7))]
    frame = pl.DataFrame({"text": words, "tags": np.array(["cat", "dog"])[sides]})
    data = load_dataset(frame, text="text", embeddings=vectors)
    model = Sieve(random_state=0).fit_dataset(data.take(slice(30)))
    assert model.scaler_.factor is None
    assert np.array_equal(model.predict(data.X[30:], top=1), data.Y[30:])
