import numpy as np
import pytest

from labelsieve.errors import InputError, TooLargeError
from labelsieve.io import join_tags, write_cleaned
from labelsieve.runtime import memory


def table(*cells):
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    return "x,tags\n" + "".join(f"{at}.5,{cell}\n" for at, cell in enumerate(quoted))


@pytest.mark.parametrize(
    "cell",
    [
        *("cat|big dog", "cat;big dog", "cat, big dog", "cat\nbig dog", " cat || big  dog |"),
        *('["cat", "big dog"]', "['cat', 'big dog']", "['cat' 'big dog']", "[cat, big dog]"),
        *("('cat', 'big dog')", "{'cat', 'big dog'}", '{cat,"big dog"}', '{"big dog",cat}'),
        "cat|cat|big\xa0dog",
    ],
)
def test_forms_of_a_cell(load, named, cell):
    data = load(table(cell, "cat", "", "[]"))
    assert named(data) == [["big dog", "cat"], ["cat"], [], []]
    assert data.Y.dtype == np.int32


def test_spellings_merge_into_the_commonest(load, named, caplog):
    data = load(table(" Cat ", "cat|dog", "cat", "CAT.", "DOG", "DOG"))
    assert data.tag_names == ["DOG", "cat"]
    assert named(data)[0] == named(data)[3] == ["cat"]
    assert "'Cat' as 'cat'" in caplog.text


@pytest.mark.parametrize("word", ["None", "NA", "nan", "-", "(no genres listed)", "\\N", "<none>"])
def test_a_word_for_nothing_is_a_tag_only_if_it_stands_beside_others(load, named, word):
    assert named(load(table("a|b", word))) == [["a", "b"], []]
    if word.isalpha():
        assert named(load(table(f"a|{word}", word)))[1] == [word]
        assert named(load(table("a|b", word), tag_map={word: word}))[1] == [word]


def test_beside_empty_cells_none_is_a_name(load, named):
    assert named(load(table("None", "NA", "null|nan", "", "-"))) == [
        ["None"],
        ["NA"],
        ["nan", "null"],
        [],
        [],
    ]


def test_names_that_differ_by_a_sign_stay_apart(load):
    assert load(table("c|c++", "c#|.net", "net")).tag_names == [".net", "c", "c#", "c++", "net"]


def test_numbers_are_names(load, named):
    assert load(table("10,2", "2", "1,10")).tag_names == ["1", "2", "10"]
    assert named(load(table("[3 12]", "[12]", "[0, 1]"))) == [["12", "3"], ["12"], ["0", "1"]]


def test_a_comma_beside_a_bar_is_part_of_a_name(load):
    assert load(table("Food, Drink|Travel", "Food, Drink")).tag_names == ["Food, Drink", "Travel"]


def test_one_cell_typed_with_another_separator(load, named):
    data = load(table("a, b", "b, c", "a, c", "a;b"))
    assert named(data)[3] == ["a", "b"]


def test_spaces_are_ambiguous_only_if_the_words_recur(load, refusal):
    assert len(load(table("New York", "Los Angeles", "Paris")).tag_names) == 3
    cells = table("haze primary", "primary", "haze", "clear primary", "clear haze")
    assert "--tag-separator ' '" in refusal(cells)
    assert load(cells, tag_separator=" ").tag_names == ["clear", "haze", "primary"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['cat', 'dog'", "is not one"),
        ('["cat", NaN]', "missing value"),
        ('["cat", null]', "missing value"),
        ("[" * 40 + '"cat"' + "]" * 40, "nested past the limit"),
        ("[" * 100_000, "nested too deeply"),
        ('{"species": "cat"}', "a path, such as 'tags.species'"),
        ("[0, 1, 0]", "list of 0 and 1"),
        ("#N/A", "spreadsheet's error"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_cells(refusal, cell, expected):
    message = refusal(table("cat", cell))
    assert "line 3, column 'tags'" in message
    assert expected in message


@pytest.mark.parametrize(
    ("yes", "no"),
    [("1", "0"), ("1.0", "0.0"), ("TRUE", "false"), ("1", "-1"), ("x", ""), ("yes", "No")],
)
@pytest.mark.parametrize("tags", [None, "tag_*", "tag_b,tag_a", ["tag_b", "tag_a"]])
def test_a_column_for_each_tag(load, yes, no, tags):
    data = load(f"tag_b,x,tag_a\n{yes},1.5,{no}\n{no},2,{no}\n{yes},3,{yes}\n", tags=tags)
    assert data.tag_names == ["tag_b", "tag_a"]
    assert data.Y.tolist() == [[1, 0], [0, 0], [1, 1]]
    assert data.X.shape == (3, 1)


@pytest.mark.parametrize("cell", ["2", "often", "-1", "-0.5"])
def test_a_bad_flag_is_located(refusal, cell):
    assert "line 3, column 'b'" in refusal(f"x,a,b\n1,1,0\n2,0,{cell}\n3,1,1\n", tags="a,b")


def test_names_spread_over_columns(load, named):
    data = load("x,tag1,tag2\n1,cat,dog\n2,dog,\n")
    assert named(data) == [["cat", "dog"], ["dog"]]


def test_tags_stay_sparse(load, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    data = load(table(*(f"t{number}" for number in range(10_000))), tag_separator="|")
    write_cleaned(data, data.tags[::-1], tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text().splitlines()[1] == '0.5,"t9999"'
    assert join_tags(data.tags, data.tag_names)[-1] == "t9999"
    with pytest.raises(TooLargeError, match="10,000 rows × 10,000 tags"):
        data.Y.sum()


def test_too_many_tags(load, monkeypatch):
    monkeypatch.setattr("labelsieve.io.schema.vocabulary.MAX_TAGS", 1000)
    with pytest.raises(TooLargeError, match="3,000 different tags, and the limit is 1,000"):
        load(table(*(f"t{number}" for number in range(3000))), tag_separator="|")


@pytest.mark.parametrize("words", [(":0", ":1"), ("=false", "=True")])
def test_a_flag_after_each_name(load, named, words):
    cells = [f"cat{words[cat]};dog{words[dog]}" for cat, dog in [(1, 0), (0, 1), (1, 1)]]
    assert named(load(table(*cells))) == [["cat"], ["dog"], ["cat", "dog"]]


def test_numbers_beside_looked_up_names_are_not_taken_for_tags(load):
    with pytest.raises(InputError, match="a number beside each name"):
        load(table("cat;#5;#dog;#2", "cat;#5"))


def test_lines_that_add_and_remove_a_tag(load, named):
    lines = "a,it purrs,cat,add\na,it purrs,dog,remove\nb,it barks,dog,add\n"
    assert named(load(f"id,text,tag,action\n{lines}")) == [["cat"], ["dog"]]


@pytest.mark.parametrize(
    "code",
    [
        lambda row: str(row @ 2 ** np.arange(6)),
        lambda row: "".join(map(str, row * 1)),
        lambda row: '"' + ",".join(map(str, 100 + np.flatnonzero(row))) + '"',
    ],
)
def test_a_number_for_the_whole_set_of_tags_is_no_feature(load, topics, code):
    made = topics(300)
    lines = (
        f"{x / 7},{code(row)},{tags}"
        for x, (row, tags) in enumerate(zip(made.Y, made.table["tags"], strict=True))
    )
    assert list(load("\n".join(["x,code,tags", *lines]), decimal=".").layout.features) == ["x"]
