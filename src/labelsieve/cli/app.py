"""The list of commands, and how any of them ends."""

import atexit
import gc
import io
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from labelsieve import __version__
from labelsieve.errors import InputError, MissingExtraError
from labelsieve.reporting import note, printable, show_progress

COMMANDS = ("train", "predict", "audit", "review", "evaluate", "compare", "reproduce", "info")

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"labelsieve.cli.{_name}"), _name))


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def labelsieve(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Train a tagger from over-tagged data, and find the tags that are wrong."""
    if version or context.invoked_subcommand is None:
        print(f"labelsieve {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run a command. Exits with 0, with 2 after bad input, or with 130 after Ctrl-C."""
    if arguments is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Tags may be in any script.
        # The libraries make a million lasting objects, and searching them for garbage while they
        # load, and again at exit, takes an eighth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.showwarning = _WarningPrinter()
            status = app(arguments, prog_name="labelsieve", standalone_mode=False)
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"out of memory: {error}")
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)")
    if status == 130:
        print("Interrupted.", file=sys.stderr, flush=True)
        # Output files are already cleaned up; a normal exit would wait for running threads.
        os._exit(130)
    sys.exit(status or 0)


def _fail(message: str) -> NoReturn:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(2)


class _WarningPrinter:
    """Shows each distinct warning once, on one line, without Python's file and line."""

    def __init__(self) -> None:
        self.shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in self.shown:
            self.shown.add(str(message))
            note(f"warning: {message}")
