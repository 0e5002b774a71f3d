"""A file's format, and its bytes and text whatever the compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

from labelsieve.errors import InputError, TooLargeError
from labelsieve.io.limits import MAX_ROW_BYTES

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_BYTES = 2**23
PARQUET_SUFFIXES = (".parquet", ".pq")

# One accent in a tag is too little to tell code pages apart, and a guess that changed between the
# training file and the next would split every word in two. Other code pages must be named.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab"),
    "excel": (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    "parquet": PARQUET_SUFFIXES,
    "json": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
    "matlab": (".mat",),
    "libsvm": (".svm", ".libsvm", ".svmlight"),
}


def format_of(path: Path) -> str:
    """Name the format by the file's suffix. Plain text is told apart by its first lines."""
    if path.is_dir():
        return "folder"
    suffix = plain_suffix(path)
    for name, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            if is_compressed(path) and name in ("excel", "parquet", "matlab"):
                raise InputError(
                    f"unpack it first: {suffix} files are not read through {path.suffix}"
                )
            return name
    if suffix not in ("", ".txt", ".dat", ".data"):
        known = ", ".join(suffixes[0] for suffixes in _SUFFIXES.values())
        raise InputError(f"{suffix} is not a known kind of data file; use one of {known}")
    with open_bytes(path) as file:
        lines = file.read(2**16).splitlines()[:5]
    pairs = [word.split(b":") for line in lines for word in line.split()[1:3]]
    n_indexed = sum(len(pair) == 2 and pair[0].isdigit() for pair in pairs)
    return "libsvm" if n_indexed > len(pairs) / 2 else "csv"


def plain_suffix(path: Path) -> str:
    """The suffix in lower case, looking past that of a compression."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    """Whether the suffix names a compression."""
    return path.suffix.lower() in _OPENERS


def open_bytes(path: Path, mode: str = "rb") -> Any:
    """Open a file through the compression that its suffix names."""
    return _OPENERS.get(path.suffix.lower(), open)(path, mode)


@contextmanager
def naming(path: Path, name: Path | None = None) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong in reading it."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError("it is a pipe or a device; name a file")
        if not (path.is_dir() or path.stat().st_size):
            raise InputError("the file is empty")
        yield
    except InputError as error:
        raise type(error)(f"{name or path}: {error}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({first_line(error)})"
        raise InputError(f"{name or path}: {cause}") from error


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit in ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def mark_last(items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether it is the last."""
    end: Any = object()
    return ((item, following is end) for item, following in pairwise(chain(items, [end])))


def work_ahead(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, while two threads work on those that follow."""
    with ThreadPoolExecutor(2) as pool:
        waiting: deque[tuple[Item, Future[Result]]] = deque()
        for item, is_last in mark_last(items):
            waiting.append((item, pool.submit(work, item)))
            while len(waiting) > (0 if is_last else 2):
                done, result = waiting.popleft()
                yield done, result.result()


class TextFile:
    """A text file, read in blocks. `encoding` stays None for as long as all of it is ASCII."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, encoding

    def lines(self) -> list[str]:
        """All the lines, with their line ends as they are."""
        return [line.decode() for line in b"".join(self.blocks()).splitlines(keepends=True)]

    def write_like(self, text: str, target: Path) -> None:
        """Write text to another file, in this one's encoding."""
        with open_bytes(target, "wb") as file, self._decoding():
            file.write(text.encode(self.encoding or "utf-8"))

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8, without a byte-order mark."""
        decoder, at_start = None, True
        with open_bytes(self.path) as file:
            while block := _read_block(file):
                if self.encoding or not block.isascii():
                    self.encoding = self.encoding or _guess_encoding(block)
                    with self._decoding():
                        decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                        block = decoder.decode(block, final=not file.peek(1)).encode()
                yield block.removeprefix(codecs.BOM_UTF8) if at_start else block
                at_start = False

    def line_blocks(self) -> Iterator[bytes]:
        """Blocks of whole lines, each line ending in a line feed alone."""
        rest = b""
        for block, is_last in mark_last(self.blocks()):
            if is_last:
                block += b"" if block.endswith(b"\n") else b"\n"
            # A carriage return at the very end may be half of a Windows line end.
            size = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if size:
                yield _with_line_feeds(rest + block[:size])
            rest = block[size:] if size else rest + block
            if len(rest) > MAX_ROW_BYTES:
                raise TooLargeError(f"it has a line past the limit of {MAX_ROW_BYTES:,} bytes")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is not a known encoding") from error
        except UnicodeError as error:
            raise InputError(
                f"it is not {self.encoding} text throughout ({first_line(error)}); "
                "save it as UTF-8, or give --encoding"
            ) from error


def _read_block(file: Any) -> bytes:
    """Where seeking is free, end the block at a line end, which saves copying it later."""
    if not isinstance(file, io.BufferedReader):
        return file.read(BLOCK_BYTES)
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    size = BLOCK_BYTES + len(file.readline(BLOCK_BYTES))
    file.seek(start)
    return file.read(size)


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _guess_encoding(sample: bytes) -> str:
    import chardet

    guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    return guess["encoding"] or "utf-8"
