"""One live review: what each page is told, and when the model is fitted again."""

import threading
import time
from collections.abc import Callable
from typing import Any

import polars as pl

from labelsieve.data import Dataset
from labelsieve.errors import InputError
from labelsieve.io.names import tidy
from labelsieve.report import content
from labelsieve.report.live.ledger import Ledger, Mark
from labelsieve.report.live.queue import Queue
from labelsieve.report.live.refits import Fit
from labelsieve.reporting import note, tell
from labelsieve.validation import check_number
from labelsieve.verdicts.standing import WHOLE

# A fit starts once this many rows have new verdicts, or a while after the last mark.
REFIT_ROWS, REFIT_SECONDS = 10, 15.0

_MOST_WANTED, _LONGEST_NAME = 20, 80
# Persian and Indian names have these, though Python does not count them as printable.
_JOINERS = str.maketrans("", "", "\u200c\u200d")


class Session:
    """The state that all pages share. Any thread may call `sync`.

    Each change counts as a version, so that a page gets only the rows that changed since its last.
    """

    def __init__(self, data: Dataset, ledger: Ledger, refit: Callable[[pl.DataFrame], Fit]) -> None:
        self.data, self.ledger, self._refit = data, ledger, refit
        self._tags = {name: at for at, name in enumerate(data.tag_names)} | {None: WHOLE}
        self._lock, self._queue = threading.Lock(), Queue()
        self._changes: list[set[int]] = []
        self._changed_at, self._n_fits, self._fitted_version = 0.0, 0, 0
        self._is_fitting, self._trouble = False, ""
        self.refit()
        for message in self.fit.messages:
            tell(message)

    def sync(self, asked: dict[str, Any]) -> dict[str, Any]:
        """Save a page's `marks`, give it the rows that it would `want`, and tell it what is new."""
        reviewer, marks, want, seen = self._checked(asked)
        with self._lock:
            self._note_change(self.ledger.refresh())
            if marks:
                self.ledger.save(reviewer, marks)
                self._note_change({mark.row for mark in marks})
            said, queue = self.ledger.said, self._queue
            picked = queue.resume(reviewer, said) if seen is None else []
            n = max(0, want - len(picked))
            picked += queue.hand_out(reviewer, n, said, self._stale(), time.monotonic())
            news = {*picked, *(said["row"] if seen is None else ())}
            news = news.union(*self._changes[seen:]) if seen is not None else news
            is_own = (pl.col("reviewer") == reviewer) & pl.col("line").is_not_null()
            is_seen = is_own | ~pl.col("row").is_in(queue.blind_rows(reviewer, said))
            voices = content.voices(said.filter(pl.col("row").is_in(list(news)), is_seen), is_own)
            # A page that was just opened may bring waiting marks on rows that it does not hold.
            held = {mark.row for mark in marks if seen is not None}
            rows = content.shown_rows(self.data, {*picked, *(news - held)})
            for row in picked:
                rows[row]["cells"] = self.fit.cells.get(row, [])
            return {
                "version": len(self._changes),
                "n_fits": self._n_fits,
                "is_fitting": self._is_fitting,
                "trouble": self._trouble,
                "n_refused": len(asked["marks"]) - len(marks),
                "picked": picked,
                "rows": rows,
                "said": {row: voices.get(row, []) for row in news},
            }

    def refit(self) -> None:
        """Fit to the verdicts so far, while others go on marking."""
        with self._lock:
            said, version, self._is_fitting = self.ledger.said, len(self._changes), True
        try:
            fit = self._refit(said)
        finally:
            self._is_fitting = False
        with self._lock:
            self.fit, self._queue.order, self._fitted_version = fit, fit.order, version
            self._n_fits, self._trouble = self._n_fits + 1, ""

    def keep_fitting(self, stop: threading.Event) -> None:
        """Refit whenever that is due. If it fails, marking goes on in the last order."""
        while not stop.wait(0.2):
            with self._lock:
                n_stale, idle = len(self._stale()), time.monotonic() - self._changed_at
            if n_stale >= REFIT_ROWS or (n_stale and idle > REFIT_SECONDS):
                try:
                    self.refit()
                except (InputError, MemoryError) as error:
                    if not stop.is_set():
                        self._trouble = f"Marks are saved, but the model was not refitted: {error}"
                        note(self._trouble)
                        stop.wait(4 * REFIT_SECONDS)

    def _stale(self) -> set[int]:
        return set().union(*self._changes[self._fitted_version :])

    def _note_change(self, rows: set[int]) -> None:
        if rows:
            self._changes.append(rows)
            self._changed_at = time.monotonic()

    def _checked(self, asked: Any) -> tuple[str, list[Mark], int, int | None]:
        try:
            reviewer, want, seen = tidy(asked["reviewer"]), asked["want"], asked["seen"]
            marks = [self._mark_of(**own) for own in asked["marks"]]
        except (KeyError, TypeError):
            raise InputError("the request is not one that the page makes") from None
        letters = reviewer.translate(_JOINERS)
        if not (letters and letters.isprintable() and len(reviewer) <= _LONGEST_NAME):
            raise InputError(f"a reviewer's name has 1 to {_LONGEST_NAME} letters")
        check_number("want", want, 0, _MOST_WANTED, whole=True)
        check_number("seen", seen, 0, whole=True, words=[None])
        # A page may bring marks from before a restart, since when the data may have changed.
        rows = content.shown_rows(self.data, {mark.row for mark in marks if mark}, 0)
        fitting = [
            mark
            for mark, own in zip(marks, asked["marks"], strict=True)
            if mark and (rows[mark.row]["id"], rows[mark.row]["key"]) == (own["id"], mark.key)
        ]
        return reviewer, fitting, want, seen

    def _mark_of(
        self, id: str, key: str, row: int, tag: str | None, word: str | None, final: int
    ) -> Mark | None:
        check_number("row", row, 0, whole=True)
        check_number("final", final, 0, 10**14, whole=True)
        words = ("complete",) if tag is None else ("right", "wrong", "missing", "absent")
        if word not in (*words, None):
            raise InputError(f"{word!r} is no verdict")
        is_here = row < len(self.data) and tag in self._tags
        return Mark(row, self._tags[tag], word, final, key) if is_here else None
