"""Files that a release has written keep opening, and keep giving the same answers."""

from pathlib import Path

import numpy as np
import pytest

from labelsieve import load_dataset, load_model
from labelsieve.auditing import read_verdicts
from labelsieve.registry import METHODS

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.lsv"))


def test_every_method_has_a_stored_model():
    assert {path.name.split(".")[2] for path in MODELS} == set(METHODS)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_the_scores_that_it_gave(path, cli):
    model, source = load_model(path), HERE / ".".join(path.name.split(".")[:2])
    scores = model.decision_function(load_dataset(source, like=model).X[:8])
    np.testing.assert_allclose(scores, np.loadtxt(path.with_suffix(".txt")), atol=2e-3)
    assert cli("info", path).status == 0
    assert len(cli("predict", path, source).out.splitlines()) == 91


def test_a_stored_verdict_file_is_read_whole():
    data = load_dataset(HERE / "numbers.csv")
    verdicts = read_verdicts(HERE / "verdicts.csv", data)
    lines = (HERE / "verdicts.csv").read_text().splitlines()[1:]
    assert np.count_nonzero(~np.isnan(verdicts)) == len(lines)
    for row, tag, verdict in (line.split(",") for line in lines):
        assert verdicts[int(row[1:]), data.tag_names.index(tag)] == (verdict == "right")
