import importlib
import socket
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import labelsieve
from labelsieve import Sieve, distributed, load_dataset, save_model
from labelsieve.errors import MissingExtraError


@pytest.fixture
def there(cluster):
    return "--scheduler", cluster.scheduler_address


@pytest.fixture(scope="module")
def model_file(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.lsv"
    X, tags = table[:200].select(pl.selectors.float()), table[:200]["tags"].str.split("|").to_list()
    save_model(Sieve(random_state=0).fit(X, tags), path)
    return path


@pytest.mark.parametrize("with_ids", [True, False])
def test_predictions_come_in_order(with_ids, table, write_folder, model_file, there, cli):
    rows = table if with_ids else table.drop("id", "tags", "truth")
    command = "predict", model_file, write_folder(*rows.iter_slices(190)), "--top", 2, "--scores"
    local, spread = (pl.read_csv(cli(*command, *more).out.encode()) for more in ((), there))
    assert spread["id"].to_list() == (table["id"].to_list() if with_ids else [*range(1, 2401)])
    assert_frame_equal(spread, local, abs_tol=1e-4)


def test_a_late_error_leaves_the_old_predictions(
    table, write_folder, model_file, there, cli, tmp_path
):
    output = tmp_path / "tags.csv"
    output.write_text("old")
    outcome = cli("predict", model_file, write_folder(table, table[5:6]), "-o", output, *there)
    assert outcome.status == 2
    assert "row 6 and row 2401" in outcome.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("folder", ["numbers", "texts"])
def test_the_audit_equals_the_local_one(folder, verdicts, client, request):
    folder = request.getfixturevalue(folder)
    local = labelsieve.audit(load_dataset(folder), verified=verdicts)
    spread = distributed.audit(folder, client, verified=verdicts)
    runs = list(spread.suspects(evidence=5000))
    found, expected = pl.concat(runs), local.suspects(evidence=5000)
    assert len(runs) > 2
    assert found.equals(found.sort("p_wrong", "row", "tag", descending=[True, False, False]))
    exact = ["id", "tag", "row", "checked"]
    assert_frame_equal(found.select(exact), expected.select(exact), check_row_order=False)
    both = found.join(expected, on=exact, nulls_equal=True)
    assert found.schema == expected.schema
    assert (both["p_wrong"] - both["p_wrong_right"]).abs().max() < 2e-3
    # Rounding may swap two suspects at the end of those that get evidence.
    for name in found.columns[5:]:
        assert name == "row" or both[name].eq_missing(both[f"{name}_right"]).mean() > 0.995
    assert_frame_equal(spread.by_tag(), local.by_tag(), rel_tol=0.02)
    assert spread.confusions()["tag"].equals(local.confusions()["tag"])
    assert (spread.n_given, spread.n_checked_rows) == (local.n_given, local.n_checked_rows)
    unchecked = found.filter(pl.col("checked").is_null())
    assert pl.concat(spread.suspects(7, checked=False)).equals(unchecked.head(7))


def test_the_audit_command_cleans_a_folder(uneven, there, cli, tmp_path):
    outputs = {}
    for name, more in ("local", ()), ("spread", there):
        outcome = cli(
            "audit",
            uneven,
            "--cleaned",
            tmp_path / name,
            "--threshold",
            0.5,
            "--evidence",
            0,
            *more,
        )
        assert outcome.status == 0, outcome.err
        assert "rows are left without tags" in outcome.err
        outputs[name] = pl.read_csv(outcome.out.encode())
        kept = outputs[name].filter(pl.col("p_wrong") <= 0.5)
        cleaned = load_dataset(tmp_path / name, like=load_dataset(uneven))
        assert len(kept) < len(outputs[name])
        pairs = [(row + 1, cleaned.tag_names[tag]) for row, tag in np.argwhere(cleaned.Y).tolist()]
        assert pairs == sorted(kept.select("row", "tag").rows())
        for file in uneven.iterdir():
            before, after = pl.read_parquet(file), pl.read_parquet(tmp_path / name / file.name)
            assert after.schema == before.schema
            assert after.drop("tags").equals(before.drop("tags"))
    assert outputs["spread"]["p_wrong"].is_sorted(descending=True)
    np.testing.assert_allclose(outputs["spread"]["p_wrong"], outputs["local"]["p_wrong"], atol=2e-3)


def test_compare_runs_its_cells_on_the_workers(table, there, client, cli, tmp_path):
    table[:150].write_csv(tmp_path / "data.csv")
    methods = ["pamb", "sieve"]
    local = labelsieve.compare(tmp_path / "data.csv", methods, folds=2, n_jobs=1)
    with pytest.MonkeyPatch.context() as patch:
        # Nothing can be fitted in this process now.
        patch.setattr("labelsieve.base.Tagger.fit_partitions", None)
        spread = labelsieve.compare(tmp_path / "data.csv", methods, folds=2, client=client)
        arguments = "--method", "pamb", "--folds", 2, "-o", tmp_path / "out"
        assert cli("compare", tmp_path / "data.csv", *arguments, *there).status == 0
    assert len(spread.cells) == len(local.cells) == 4
    for cell, outcome in local.cells.items():
        measures = {name: value for name, value in outcome.values.items() if "seconds" not in name}
        assert {name: spread.cells[cell].values[name] for name in measures} == pytest.approx(
            measures
        )


def test_an_address_where_nothing_listens_is_one_line(numbers, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(distributed.cluster, "CONNECT_SECONDS", 0.3)
    # The port is held without listening, so that it can be nobody else's.
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        outcome = cli("train", numbers, "-o", tmp_path / "model.lsv", "--scheduler", address)
    assert outcome.status == 2
    [line] = outcome.err.splitlines()
    assert line.startswith(f"error: cannot reach a Dask scheduler at {address}")
    assert not list(tmp_path.iterdir())


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "labelsieve.distributed")
    with pytest.raises(MissingExtraError, match="'dask' extra"):
        importlib.import_module("labelsieve.distributed")


@pytest.mark.parametrize("solver", ["approximate", "shortlist"])
def test_votes_verdicts_and_a_user_s_model_count_as_locally(
    solver, topics, write_folder, client, tmp_path
):
    made = topics(1800, 50)
    folder = write_folder(*made.table.drop("tags").iter_slices(700))
    votes, chances = tmp_path / "votes.csv", tmp_path / "chances.csv"
    made.votes({own: made.tagged(0.01, 0.2) for own in "abc"}).write_csv(votes)
    guesses = pl.DataFrame(0.1 + 0.5 * made.tagged(0.02, 0.3), made.names)
    guesses.with_columns(id=made.table["id"]).write_csv(chances)
    verdicts = pl.DataFrame({"id": ["r3", "r1500"], "tag": "t7", "verdict": "missing"})
    for own in {}, {"pred_probs": chances}:
        own["verified"] = verdicts
        local = labelsieve.audit(load_dataset(folder, votes=votes), solver=solver, **own)
        spread = distributed.audit(folder, client, votes=votes, settings={"solver": solver}, **own)
        found = pl.concat(spread.suspects(evidence=0))
        both = found.join(local.suspects(evidence=0), on=["id", "tag"])
        assert len(both) == local.n_given
        assert (both["p_wrong"] - both["p_wrong_right"]).abs().max() < 0.01
        assert_frame_equal(spread.by_source(), local.by_source(), rel_tol=0.01)
