"""Notes, warnings and progress bars, all on stderr."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import takewhile
from traceback import walk_stack
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from labelsieve.errors import DataWarning

if TYPE_CHECKING:
    from rich.progress import Progress

Listeners: TypeAlias = tuple[Callable[["Message"], None], ...]

logger = logging.getLogger("labelsieve")
_listeners: ContextVar[Listeners] = ContextVar("listeners", default=())
_is_verbose = ContextVar("is_verbose", default=False)
_bars: "ContextVar[Progress | None]" = ContextVar("bars", default=None)


def printable(text: object) -> str:
    """Escape the characters that a terminal would obey instead of showing."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


class Message(NamedTuple):
    """A note, or with a category, a warning."""

    text: str
    category: type[Warning] | None = None


def note(message: str) -> None:
    """Tell the user of a choice made for them."""
    tell(Message(message))


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn of something that limits the result. Unlike `warnings.warn`, a listener can hear it."""
    tell(Message(message, category))


def tell(message: Message) -> None:
    """Hand a message to the innermost listener, or else show it."""
    if listeners := _listeners.get():
        with heard_by(listeners[:-1]):
            listeners[-1](message)
    elif message.category is None:
        # Python prints this level on stderr even when the program has not set up logging.
        logger.warning(printable(message.text))
    else:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
        own_frames = takewhile(lambda name: name.startswith("labelsieve."), modules)
        warnings.warn(message.text, message.category, stacklevel=1 + len(list(own_frames)))


def listeners() -> Listeners:
    """Those who hear this thread's messages, for `heard_by` in a thread that works for it."""
    return _listeners.get()


@contextmanager
def heard_by(listeners: Listeners) -> Iterator[None]:
    """Send this thread's messages to the last of `listeners`, and its own to the one before."""
    token = _listeners.set(listeners)
    try:
        yield
    finally:
        _listeners.reset(token)


def listening(listener: Callable[[Message], None]) -> AbstractContextManager[None]:
    """Hand the messages of a block to `listener`, which may `tell` them on."""
    return heard_by((*listeners(), listener))


def messages_once() -> AbstractContextManager[None]:
    """Pass on only the first of the messages that differ just in their numbers and names."""
    seen: set[str] = set()

    def tell_if_new(message: Message) -> None:
        kind = re.sub(r"('[^']*'|[\d.,\s]| and \d+ more)+", " ", message.text)
        if kind not in seen:
            seen.add(kind)
            tell(message)

    return listening(tell_if_new)


def detail(message: str) -> None:
    """Say how the work is done, for those who asked."""
    if _is_verbose.get():
        note(message)


@contextmanager
def verbosely(enabled: bool = True) -> Iterator[None]:
    """Show the details and the progress of a block."""
    token = _is_verbose.set(enabled or _is_verbose.get())
    try:
        with show_progress(enabled):
            yield
    finally:
        _is_verbose.reset(token)


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Draw the bars of every `progress` block inside this one, if stderr is a terminal."""
    if not enabled or _bars.get() is not None or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    token = _bars.set(bars)
    try:
        yield
    finally:
        _bars.reset(token)
        # Ctrl-C can land between hiding the cursor and any promise to show it again.
        bars.console.show_cursor()


@contextmanager
def progress(description: str | None, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`, which any thread may call. No description means no bar."""
    bars = _bars.get()
    if bars is None or description is None:
        yield lambda steps=1: None
        return
    bar = bars.add_task(printable(description), total=total)
    try:
        bars.start()
        yield lambda steps=1: bars.advance(bar, steps)
    finally:
        bars.remove_task(bar)
        # Results are printed between bars, and must not be drawn over.
        if not bars.tasks:
            bars.stop()
