"""pandas frames and series are matched by their index, never by position."""

import numpy as np
import pandas as pd
import pytest

from labelsieve import Sieve, audit, load_dataset, metrics
from labelsieve.errors import InputError


@pytest.fixture(scope="module")
def frame(topics):
    return pd.DataFrame(topics(300, false=0.05).table.to_dict(as_series=False)).set_index("id")


@pytest.fixture(scope="module")
def expected(frame):
    return audit(frame)


@pytest.mark.parametrize(
    "form",
    [
        lambda tags: tags,
        lambda tags: tags.str.split("|"),
        lambda tags: tags[::-1],
        lambda tags: tags.str.get_dummies()[::-1],
    ],
)
def test_tags_in_any_form_and_order_give_one_result(frame, expected, form):
    result = audit(frame[["text"]], form(frame["tags"]))
    assert result.ids.tolist() == expected.ids.tolist() == frame.index.tolist()
    assert result.p_wrong == pytest.approx(expected.p_wrong, nan_ok=True)
    assert result.suspects(5)["id"].equals(expected.suspects(5)["id"])


def test_verdicts_reach_their_rows_by_id_or_by_index(frame, expected):
    tag = frame["tags"]["r7"].split("|")[0]
    lines = pd.DataFrame({"id": ["r7"], "tag": [tag], "verdict": ["wrong"]})
    for verified in lines, pd.DataFrame({tag: [0]}, ["r7"], expected.tag_names):
        result = audit(frame, verified=verified)
        assert np.argwhere(result.checked).tolist() == [[7, result.tag_names.index(tag)]]


@pytest.mark.parametrize("run", [audit, Sieve().fit])
def test_indexes_that_differ_are_refused(frame, run):
    with pytest.raises(InputError, match="different indexes"):
        run(frame[["text"]], frame["tags"].reset_index(drop=True))


def test_a_default_index_names_the_rows_in_every_call(frame):
    plain = frame.reset_index(drop=True)
    for result in audit(plain), audit(plain[["text"]], plain["tags"]):
        worst = result.suspects(1).row(0, named=True)
        assert plain.loc[int(worst["id"]), "text"] == worst["text"]


def test_a_matrix_of_verdicts_finds_its_rows_without_a_pandas_x(frame, expected):
    tags = frame["tags"].str.get_dummies()
    verified = tags[:30].astype(float)[::-1]
    X = np.random.default_rng(0).random((len(tags), 3))
    for result in audit(load_dataset(frame), verified=verified), audit(X, tags, verified):
        assert np.array_equal(result.verified[:30], tags[:30])
        assert np.isnan(result.verified[30:]).all()
    with pytest.raises(InputError, match="different indexes"):
        audit(X, tags.to_numpy(), verified.set_axis(range(5, 35)))


def test_metrics_and_scores_follow_the_index(frame, expected):
    tags, X = frame["tags"].str.get_dummies(), frame[["text"]]
    assert metrics.micro_f1(tags, tags[::-1]) == metrics.average_precision(tags, tags[::-1]) == 1
    assert expected.model.score(X, tags[::-1]) == expected.model.score(X, tags)


def test_a_row_of_a_frame_is_one_item(frame, expected):
    assert expected.model.tag(frame.iloc[0]) == expected.model.tag(frame["text"].iloc[0])
