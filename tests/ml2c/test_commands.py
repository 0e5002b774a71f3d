import gzip
import json

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from labelsieve import load_dataset, load_model


@pytest.fixture
def documents(tmp_path):
    """A compressed LIBSVM file in which word k means tag k. Some rows have no tags."""
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((200, 30)) < 0.15)
    X[:, -1] = 1
    path = tmp_path / "documents.svm.gz"
    with gzip.open(path, "wb") as file:
        dump_svmlight_file(X, X[:, :3], file, multilabel=True, zero_based=False)
    return path


@pytest.mark.parametrize("training", ["balanced", "per_label"])
def test_train_and_predict(cli, documents, tmp_path, training):
    path = tmp_path / "model.lsv"
    cli("train", documents, "-o", path, "--method", "ml2c", "--set", f"training={training}")
    data = load_dataset(documents)
    assert load_model(path).training == training
    predicted = [line.split(",")[1] for line in cli("predict", path, documents).out.splitlines()]
    expected = ["|".join(np.array(data.tag_names)[row == 1]) for row in data.Y]
    assert [cell.strip('"') for cell in predicted[1:]] == expected


def test_evaluate(cli, documents):
    outcome = cli("evaluate", documents, "--method", "ml2c", "--folds", "2", "--json")
    assert json.loads(outcome.out)["metrics"]["predicted_in_candidates"]["mean"] > 0.95
