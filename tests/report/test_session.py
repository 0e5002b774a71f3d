"""The live loop without its server: the verdict file, the queue and the refits."""

import json
import threading
from functools import partial

import numpy as np
import polars as pl
import pytest

from labelsieve import audit
from labelsieve.errors import InputError
from labelsieve.report.live import ledger, queue, refits, session
from labelsieve.report.live.ledger import Ledger
from labelsieve.report.live.session import Session


class Reviewer:
    """Speaks to a session as the page does, and judges truthfully."""

    def __init__(self, live, name, right):
        self.live, self.name, self.right = live, name, right
        self.seen, self.rows, self.said = None, {}, {}

    def sync(self, marks=(), want=0):
        asked = {"reviewer": self.name, "marks": list(marks), "want": want, "seen": self.seen}
        self.last = answer = self.live.sync(asked)
        self.seen = answer["version"]
        self.rows |= answer["rows"]
        self.said |= answer["said"]
        return answer["picked"]

    def mark(self, row, tag, word, final=0):
        own = {name: self.rows[row][name] for name in ("id", "key")}
        return own | {"row": row, "tag": tag, "word": word, "final": final}

    def check(self, n_rows):
        rows = []
        for _ in range(n_rows):
            [row] = self.sync(want=1)
            marks, own = [self.mark(row, None, "complete")], self.rows[row]
            for at, tag in enumerate(self.live.data.tag_names):
                words = ("wrong", "right") if at in own["given"] else (None, "missing")
                marks.append(self.mark(row, tag, words[self.right[own["id"], tag]]))
            self.sync(marks)
            rows.append(row)
        return rows


@pytest.fixture(scope="module")
def first_fit(notes):
    return refits.fit(notes.result.data, {"n_jobs": 1}, pl.DataFrame(schema=ledger.SAID))


@pytest.fixture
def start(notes, first_fit, tmp_path):
    """Starts a session whose order never changes, and returns a way to join it."""

    def start(*earlier, refit=lambda _: first_fit):
        data = notes.result.data
        live = Session(data, Ledger(data, [*earlier, tmp_path / "marks.csv"]), refit)
        return live, partial(Reviewer, live, right=notes.right)

    return start


def test_a_refit_is_the_audit_of_the_file_and_reorders_the_queue(notes, start, tmp_path):
    live, join = start(refit=partial(refits.fit, notes.result.data, {"n_jobs": 1}))
    first = join("Ann").check(25)
    assert first == notes.result.rows_to_check(25).tolist()
    live.refit()
    result = audit(notes.result.data, verified=tmp_path / "marks.csv")
    assert json.loads(live.fit.state)["findings"]["summary"] == result.summary()
    assert join("Bo").sync(want=5) == result.rows_to_check(5).tolist()
    assert result.rows_to_check(5).tolist() != notes.result.rows_to_check(30)[25:].tolist()


def test_reviewers_get_different_rows_but_for_a_blind_overlap(start):
    _, join = start()
    ann, bo = join("Ann"), join("Bo")
    first, second = ann.check(20), bo.check(queue.OVERLAP - 1)
    assert not set(first) & set(second)
    [shared] = bo.sync(want=1)
    assert shared in first
    assert bo.said[shared] == []
    bo.sync([bo.mark(shared, None, "complete")])
    assert {voice[2] for voice in bo.said[shared]} == {"Ann", "Bo"}


def test_rows_go_back_to_the_queue_when_someone_has_left(start, monkeypatch):
    _, join = start()
    held = join("Ann").sync(want=3)
    assert join("Ann").sync(want=3) == held
    assert not set(join("Bo").sync(want=3)) & set(held)
    monkeypatch.setattr(queue, "AWAY_SECONDS", 0)
    assert join("Cy").sync(want=3) == held


def test_a_restart_carries_on_with_the_row_that_was_open(start):
    ann = start()[1]("Ann")
    ann.check(2)
    [row] = ann.sync(want=1)
    ann.sync([ann.mark(row, "cat", "wrong")])
    again = start()[1]("Ann")
    assert again.sync(want=1) == [row]
    assert again.said == ann.said


def test_a_final_mark_lies_beside_the_first_and_can_be_withdrawn(start, verdicts_in, tmp_path):
    live, join = start()
    ann, bo = join("Ann"), join("Bo")
    [row] = ann.sync(want=1)
    tag = live.data.tag_names[ann.rows[row]["given"][0]]
    ann.sync([ann.mark(row, tag, "wrong"), ann.mark(row, tag, "right")])
    bo.sync([ann.mark(row, tag, "wrong")])
    states = []
    for word in ("wrong", None):
        ann.sync([ann.mark(row, tag, word, final=5)])
        evidence = audit(live.data, verified=tmp_path / "marks.csv").data.evidence
        states.append((len(ann.said[row]), evidence.disputed.nnz, evidence.verdicts.data.tolist()))
    assert states == [(3, 0, [-1]), (2, 1, [])]


@pytest.mark.filterwarnings("ignore:.*set aside")
def test_other_lines_columns_and_edits_of_the_file_are_kept(notes, start, tmp_path):
    (id, tag), path = notes.given[0], tmp_path / "marks.csv"
    old = f"ID,Tag,Verdict,Reviewer,text\n{id},{tag},no,Ann,'=my note\ngone,cat,yes,,\n"
    path.write_text(old, "utf-8")
    (tmp_path / "earlier.csv").write_text("id,tag,verdict\n0007,cat,wrong\n")
    ann = start(tmp_path / "earlier.csv")[1]("Ann")
    ann.sync()
    assert [voice[-1] for row in (0, 7) for voice in ann.said[row]] == [False, False]
    ann.sync([ann.mark(0, tag, None), ann.mark(0, None, "complete")])
    with path.open("a") as file:
        file.write("0009,dog,right,Bo,,,,\n")
    ann.sync([ann.mark(7, None, "complete")])
    assert ann.said[9][0][2] == "Bo"
    lines = path.read_text("utf-8-sig").splitlines()
    assert all(new.startswith(kept) for new, kept in zip(lines, old.splitlines(), strict=False))
    assert [line[:4] for line in lines[3:]] == [id, "0009", "0007"]
    assert len(start()[0].ledger.said) == 4


def test_a_mark_that_cannot_be_written_is_not_taken(start, tmp_path, monkeypatch):
    live, join = start()
    [row] = (ann := join("Ann")).sync(want=1)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("labelsieve.runtime.atomic.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        ann.sync([ann.mark(row, None, "complete")])
    assert live.ledger.said.is_empty()
    assert start()[0].ledger.said.is_empty()


def test_marks_on_other_rows_are_dropped_and_bad_requests_refused(start):
    live, join = start()
    [row] = (ann := join("Ann")).sync(want=1)
    good = ann.mark(row, "cat", "right")
    ann.sync(good | change for change in ({"key": "k0"}, {"id": "x"}, {"row": 999}, {"tag": "cow"}))
    assert ann.last["n_refused"] == 4
    asked = {"reviewer": "Ann", "marks": [good], "want": 0, "seen": None}
    bad = [{"reviewer": name} for name in (" ", "x" * 81, "\x1b[2J", "\ud800", 7)]
    bad += [{"want": 10**6}, {"seen": "0"}, {"marks": 3}, {"marks": [{}]}]
    for change in ({"row": -1}, {"word": "maybe"}, {"tag": None}, {"tag": []}, {"final": 1e30}):
        bad.append({"marks": [good | change]})
    for request in [[], None, *(asked | own for own in bad)]:
        with pytest.raises(InputError):
            live.sync(request)
    assert live.ledger.said.is_empty()


def test_marking_goes_on_during_a_refit_and_after_one_that_failed(start, first_fit):
    has_begun, may_end, stop = (threading.Event() for _ in range(3))

    def refit(said):
        if said.is_empty():
            return first_fit
        has_begun.set()
        may_end.wait()
        raise InputError("out of luck")

    live, join = start(refit=refit)
    (worker := threading.Thread(target=live.keep_fitting, args=[stop], daemon=True)).start()
    rows = (ann := join("Ann")).check(session.REFIT_ROWS)
    assert has_begun.wait(60)
    rows += ann.check(2)
    assert ann.last["is_fitting"]
    may_end.set()
    while not ann.last["trouble"] and worker.is_alive():
        ann.sync()
    stop.set()
    assert "out of luck" in ann.last["trouble"]
    np.testing.assert_array_equal(rows + ann.check(1), first_fit.order[: len(rows) + 1])


def test_a_new_page_gets_the_rows_of_the_marks_that_waited(start):
    ann = start()[1]("Ann")
    [row] = ann.sync(want=1)
    marks = [ann.mark(row, None, "complete")]
    marks += [ann.mark(row, ann.live.data.tag_names[at], "right") for at in ann.rows[row]["given"]]
    again = start()[1]("Ann")
    again.sync(marks)
    assert row in again.rows
