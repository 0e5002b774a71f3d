"""TF-IDF of a text column: its words, and perhaps also pairs of words and pieces of them.

A term is known by a 64-bit hash, so that counting and looking up need no strings. Model files hold
these keys, so the hash may not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from labelsieve.data.parts import SumsByKey
from labelsieve.runtime.jit import compiled
from labelsieve.runtime.threads import blocks, run_tasks

if TYPE_CHECKING:
    import polars as pl

MAX_TERMS = 100_000

# Below this many rows, a word that is seen once is still a fair share of what there is to learn.
FEW_ROWS = 200
_BLOCK_ROWS = 4096
_SHORTEST_PIECE, _LONGEST_PIECE = 3, 5
_SPACE, _NEWLINE = ord(" "), ord("\n")
# The lowest bit of a key says that it is a piece.
_WORD_SEED, _PIECE_SEED = np.uint64(0xCBF29CE484222325), np.uint64(0x84222325CBF29CE4)
_MIXER, _ONE = np.uint64(0x9E3779B97F4A7C15), np.uint64(1)


@dataclass
class Counts:
    """How often each of some rows has each of the terms `keys`."""

    keys: np.ndarray
    matrix: Any


def frequencies(counts: Sequence[Counts]) -> SumsByKey:
    """The number of rows with each term."""
    rows = [np.bincount(own.matrix.indices, minlength=len(own.keys)) for own in counts]
    return SumsByKey.of(np.concatenate([own.keys for own in counts]), np.concatenate(rows))


@dataclass
class Terms:
    """The terms of a text column, with each one's inverse document frequency.

    Words and pairs are weighed as by scikit-learn's TF-IDF with `sublinear_tf=True`, and so are the
    pieces beside them. Emoji, `!` and `?` count as words, and so does each character of a script
    that is written without spaces.
    """

    keys: np.ndarray
    weights: np.ndarray
    is_rich: bool = False

    @classmethod
    def choose(cls, seen: SumsByKey, n_rows: int, is_rich: bool) -> "Terms":
        """The commonest terms that are in two rows or more."""
        [n_rows_with] = seen.sums
        commonest = np.argsort(-n_rows_with, kind="stable")[:MAX_TERMS]
        repeated = commonest[n_rows_with[commonest] > 1]
        kept = repeated if n_rows >= FEW_ROWS and len(repeated) else commonest
        weights = 1 + np.log((1 + n_rows) / (1 + n_rows_with[kept]))
        return cls(seen.keys[kept], weights, is_rich)

    def weigh(self, counts: Sequence[Counts], n_jobs: int | None = 1) -> Any:
        """Rows of unit length, or of zeros where no term is known."""
        pieces = run_tasks(self._weigh, counts, n_jobs) if len(counts) > 1 else None
        return sparse.vstack(pieces, "csr") if pieces else self._weigh(counts[0])

    def weightiest(self, words: list[str]) -> np.ndarray:
        """The places of a text's distinct words, in the order of their TF-IDF."""
        counts = count_words([" ".join(words)], is_rich=False)
        weights = np.r_[self.weights, 0][self._columns_of(counts.keys)]
        return np.argsort(-weights * (1 + np.log(counts.matrix.data)), kind="stable")

    def _columns_of(self, terms: np.ndarray) -> np.ndarray:
        keys, order = self._sorted
        places = keys.searchsorted(terms)
        return np.where(keys[places] == terms, order[places], -1).astype(np.int32)

    def _weigh(self, counts: Counts) -> Any:
        own, columns = counts.matrix, self._columns_of(counts.keys)
        is_piece = (counts.keys & _ONE).astype(np.int8)
        parts = _weighted(own.indptr, own.indices, own.data, columns, is_piece, self.weights)
        rows = sparse.csr_array(parts, (own.shape[0], len(self.keys)))
        rows.sort_indices()
        return rows

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.keys)
        return np.r_[self.keys[order], ~np.uint64(0)], np.r_[order, -1]


def count_terms(column: "pl.Series", is_rich: bool, n_jobs: int | None = 1) -> list[Counts]:
    """The terms of each block of rows. Without `is_rich`, they are single words."""

    def count(rows: slice) -> Counts:
        return count_words(split_words(column[rows]).list.join(" ").to_list(), is_rich)

    return run_tasks(count, blocks(len(column), _BLOCK_ROWS), n_jobs)


def count_words(lines: Sequence[str], is_rich: bool) -> Counts:
    """`count_terms`, for rows whose words are already joined by single spaces."""
    text = " " + " \n ".join(lines) + " \n"
    keys, starts = _keys(np.frombuffer(text.encode("utf-32-le"), np.uint32), len(lines), is_rich)
    distinct, *parts = _tally(keys, starts)
    return Counts(distinct, sparse.csr_array(tuple(parts), (len(lines), len(distinct))))


def split_words(column: "pl.Series") -> "pl.Series":
    """Each text as a list of words in lower case."""
    return column.to_frame("text").select(_words())["text"]


@cache
def _words() -> "pl.Expr":
    import polars as pl

    from labelsieve.io.schema.columns import UNSPACED

    letter = rf"[\w&&[^{UNSPACED}\u200d\ufe0f]]"
    word = rf"{letter}+(?:'{letter}+)*|[{UNSPACED}\p{{Extended_Pictographic}}!?]"
    plain = pl.col("text").fill_null("").str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace_all("’", "'", literal=True).str.extract_all(word)


@compiled
def _step(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * _MIXER
    return state ^ (state >> np.uint64(29))


@compiled
def _keys(text: np.ndarray, n_rows: int, is_rich: bool) -> tuple[np.ndarray, np.ndarray]:
    """The key of every term in turn, and where each row's start. Spaces stand round each word."""
    keys = np.empty(len(text) * (2 + _LONGEST_PIECE - _SHORTEST_PIECE if is_rich else 1), np.uint64)
    starts, row, size = np.zeros(n_rows + 1, np.int64), 0, 0
    word, last_word, first = _WORD_SEED, np.uint64(0), 0
    for at in range(1, len(text)):
        if text[at] == _NEWLINE:
            row, last_word, first = row + 1, np.uint64(0), at + 1
            starts[row] = size
        elif text[at] != _SPACE:
            word = _step(word, np.uint64(text[at]))
        elif at > first + 1:
            keys[size], size = word & ~_ONE, size + 1
            if is_rich and last_word:
                keys[size], size = _step(_step(last_word, _PIECE_SEED), word) & ~_ONE, size + 1
            for start in range(first, at if is_rich else first):
                piece = _PIECE_SEED
                for end in range(start, min(start + _LONGEST_PIECE, at + 1)):
                    piece = _step(piece, np.uint64(text[end]))
                    if end - start + 1 >= _SHORTEST_PIECE:
                        keys[size], size = piece | _ONE, size + 1
            word, last_word, first = _WORD_SEED, word, at
    return keys[:size], starts


@compiled
def _tally(
    keys: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, and the parts of a CSR matrix that counts them, by open addressing."""
    mask = 1
    while mask < len(keys) + len(keys) // 4:
        mask = 2 * mask + 1
    table, distinct = np.zeros(mask + 1, np.int32), np.empty(len(keys) + 1, np.uint64)
    latest, columns = np.empty(len(keys) + 1, np.int32), np.empty(len(keys), np.int32)
    counts, ends = np.empty(len(keys), np.float32), np.zeros(len(starts), np.int32)
    n_distinct = size = 0
    for row in range(len(starts) - 1):
        for key in keys[starts[row] : starts[row + 1]]:
            slot = np.int64(key >> np.uint64(8)) & mask
            while table[slot] and distinct[table[slot]] != key:
                slot = (slot + 1) & mask
            if not table[slot]:
                n_distinct += 1
                table[slot], distinct[n_distinct], latest[n_distinct] = n_distinct, key, -1
            term = table[slot]
            if latest[term] < ends[row]:
                latest[term], columns[size], counts[size] = size, term - 1, 0
                size += 1
            counts[latest[term]] += 1
        ends[row + 1] = size
    return distinct[1 : n_distinct + 1].copy(), counts[:size].copy(), columns[:size].copy(), ends


@compiled
def _weighted(
    starts: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    columns: np.ndarray,
    is_piece: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The known terms' TF-IDF. Words and pieces each get the same share of a row's length."""
    values, kept = np.empty(len(terms), np.float32), np.empty(len(terms), np.int32)
    kinds, ends, size = np.empty(len(terms), np.int8), np.zeros(len(starts), np.int32), 0
    squares = np.empty(2)
    for row in range(len(starts) - 1):
        squares[:] = 0
        for entry in range(starts[row], starts[row + 1]):
            term, count = terms[entry], counts[entry]
            if columns[term] >= 0:
                value = weights[columns[term]] * (1 + np.log(count) if count > 1 else 1)
                values[size], kept[size], kinds[size] = value, columns[term], is_piece[term]
                squares[is_piece[term]] += value**2
                size += 1
        n_kinds = (squares[0] > 0) + (squares[1] > 0)
        for kind in range(2):
            squares[kind] = 1 / np.sqrt(squares[kind] * n_kinds)
        for entry in range(ends[row], size):
            values[entry] *= squares[kinds[entry]]
        ends[row + 1] = size
    return values[:size].copy(), kept[:size].copy(), ends
