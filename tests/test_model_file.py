import dataclasses
import io
import json
import pickle
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from labelsieve import PAMB, load_model, save_model, scaling
from labelsieve.errors import InputError, TooLargeError
from labelsieve.model_file import archive as model_archive
from labelsieve.model_file import fields, migrations
from labelsieve.noise import make_over_tagged

X, Y, _ = make_over_tagged(120, 4, 4)


@pytest.fixture
def saved(tmp_path):
    save_model(PAMB(code_length=10, random_state=0).fit(X, Y), tmp_path / "tagger.lsv")
    return tmp_path / "tagger.lsv"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[name] = change(entries[name])
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)


def test_it_is_an_npz_without_pickles_and_the_same_model_gives_the_same_bytes(saved):
    with np.load(saved, allow_pickle=False) as archive:
        assert json.loads(archive["manifest.json"])["format_version"] == 2
        assert all(archive[name].dtype != object for name in archive.files[1:])
    before = saved.read_bytes()
    save_model(load_model(saved), saved)
    assert saved.read_bytes() == before


def test_a_file_cut_short_or_with_a_flipped_byte_never_gives_other_scores(saved):
    whole, expected = saved.read_bytes(), load_model(saved).decision_function(X)
    for length in range(0, len(whole), 199):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"tagger\.lsv is not a labelsieve model"):
            load_model(saved)
    for place in range(0, len(whole), 23):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            model = load_model(saved)
        except InputError:
            continue
        np.testing.assert_array_equal(model.decision_function(X), expected)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", X=X)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(PAMB()))
    for name in "arrays.npz", "model.pkl":
        with pytest.raises(InputError, match=f"{name} is not a labelsieve model"):
            load_model(tmp_path / name)


def test_a_pickled_array_or_an_unknown_class_is_refused(saved):
    whole, pickled = saved.read_bytes(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    changes = {
        "0.npy": lambda _: pickled.getvalue(),
        "manifest.json": lambda text: text.replace(b'"Scaler"', b'"pathlib.Path"'),
    }
    for name, change in changes.items():
        saved.write_bytes(whole)
        rewrite(saved, name, change)
        with pytest.raises(InputError, match="damaged"):
            load_model(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "manifest.json", lambda text: text.replace(b'_version": 2', b'_version": 3'))
    with pytest.raises(InputError, match="upgrade labelsieve"):
        load_model(saved)


def test_a_model_past_the_limit_is_refused_before_unpacking(saved, monkeypatch):
    monkeypatch.setattr(model_archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TooLargeError, match=r"tagger\.lsv: its contents would unpack"):
        load_model(saved)


class OwnLearner(DummyClassifier):
    pass


@pytest.mark.filterwarnings("ignore:no eligible column")
def test_what_could_not_be_opened_again_is_not_saved(saved):
    before = saved.read_bytes()
    with pytest.raises(InputError, match="OwnLearner"):
        save_model(PAMB(estimator=OwnLearner(), code_length=8).fit(X, Y), saved)
    with pytest.raises(InputError, match="not fitted"):
        save_model(PAMB(), saved)
    assert saved.read_bytes() == before


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    before, model = saved.read_bytes(), load_model(saved)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@dataclass
class Rescaler:
    """`Scaler`, after its class and two of its attributes have been renamed."""

    sparse_output: bool
    offset: np.ndarray
    gain: np.ndarray
    bounds: None

    def transform(self, X):
        return scaling.Scaler(self.sparse_output, self.offset, self.gain).transform(X)


def test_a_renamed_class_and_attribute_read_and_write_the_same_file(saved, monkeypatch):
    before, expected = saved.read_bytes(), load_model(saved).decision_function(X)
    monkeypatch.setattr(scaling, "Rescaler", Rescaler, raising=False)
    renamed = "scaling:Rescaler", "sparse_output shift=offset factor=gain bounds"
    monkeypatch.setitem(fields._STORED, "Scaler", renamed)
    model = load_model(saved)
    assert isinstance(model.scaler_, Rescaler)
    np.testing.assert_array_equal(model.decision_function(X), expected)
    save_model(model, saved)
    assert saved.read_bytes() == before


def test_only_an_older_file_takes_the_steps_and_parts_take_theirs_first(saved, monkeypatch):
    def scaler_step(stored):
        stored.name, stored.state["factor"] = "Scaler", stored.state.pop("old_factor")

    def method_step(stored):
        stored.state["tag_names_"] = [stored.state["scaler_"].name, *"bcd"]

    def as_older(text):
        text = text.replace(b'_version": 2', b'_version": 1').replace(b'"Scaler"', b'"OldScaler"')
        return text.replace(b'"factor"', b'"old_factor"')

    monkeypatch.setitem(migrations.STEPS, 1, {"OldScaler": scaler_step, "PAMB": method_step})
    current = load_model(saved)
    assert current.tag_names_ == list("0123")
    rewrite(saved, "manifest.json", as_older)
    older = load_model(saved)
    assert older.tag_names_ == ["Scaler", *"bcd"]
    np.testing.assert_array_equal(older.decision_function(X), current.decision_function(X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(SimpleImputer(), SelectKBest(k=2), GaussianNB()),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2, scoring="f1"),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=KFold(2)),
        GaussianProcessClassifier(),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_base_learner_of_scikit_learns_parts_is_saved(tmp_path, learner):
    model = PAMB(estimator=learner, code_length=4, random_state=0).fit(X, Y)
    save_model(model, tmp_path / "m.lsv")
    loaded = load_model(tmp_path / "m.lsv")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.filterwarnings("ignore")
def test_a_learner_that_another_scikit_learn_saved_is_refused_with_both_versions(saved):
    def from_another_release(entry):
        packed = io.BytesIO(np.load(io.BytesIO(entry)).tobytes())
        rewrite(packed, "schema.json", renamed)
        np.save(entry := io.BytesIO(), np.frombuffer(packed.getvalue(), np.uint8))
        return entry.getvalue()

    def renamed(schema):
        schema = schema.replace(b"sklearn.naive_bayes", b"sklearn._moved")
        return schema.replace(sklearn.__version__.encode(), b"0.9.9")

    save_model(PAMB(estimator=GaussianNB(), code_length=4).fit(X, Y), saved)
    with np.load(saved) as archive:
        name = next(n for n in archive.files[1:] if archive[n].tobytes().startswith(b"PK"))
    rewrite(saved, f"{name}.npy", from_another_release)
    with pytest.raises(InputError, match=f"scikit-learn 0.9.9.* {sklearn.__version__}"):
        load_model(saved)


@pytest.mark.parametrize("name", fields._PARTS)
def test_every_field_of_a_stored_dataclass_is_declared(name):
    kind = fields.stored_class(name)
    declared = set(fields.attributes_of(name, None).values())
    assert (
        not dataclasses.is_dataclass(kind)
        or {own.name for own in dataclasses.fields(kind)} <= declared
    )
