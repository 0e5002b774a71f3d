"""The list of commands, and how any of them ends."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand
from typer.main import get_command

from labelsieve import __version__
from labelsieve.errors import InputError, MissingExtraError
from labelsieve.reporting import note, printable, show_progress, verbosely

COMMANDS = (
    "train",
    "predict",
    "audit",
    "review",
    "evaluate",
    "check",
    "compare",
    "reproduce",
    "info",
)


_shared = typer.Typer(add_completion=False)


def _be_verbose(context: typer.Context, verbose: bool) -> None:
    context.with_resource(verbosely(verbose))


@_shared.command()
def _options(
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            help="Also say how the work is done.",
            callback=_be_verbose,
            expose_value=False,
        ),
    ] = False,
) -> None:
    """The options of every command."""


class _Command(TyperCommand):
    """What all commands share."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += get_command(_shared).params

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one: the parser would drop the first."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or option.is_flag):
                raise InputError(f"{option.opts[0]} is given more than once, but takes one value")
        return super().parse_args(ctx, args)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command(cls=_Command)(getattr(import_module(f"labelsieve.cli.{_name}"), _name))


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def labelsieve(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Find wrong and missing tags, check them, and train a tagger from badly tagged data."""
    if version or context.invoked_subcommand is None:
        print(f"labelsieve {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run a command. Exits with 0, with 2 after bad input, or with 128 plus a signal."""
    stopped_by = [signal.SIGINT]
    if arguments is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Tags may be in any script.
        # The libraries make a million lasting objects, and searching them for garbage while they
        # load, and again at exit, takes an eighth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        _stop_as_on_ctrl_c(stopped_by)
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.showwarning = _WarningPrinter()
            # On Windows, Typer would match `--tags tag_*` against files instead of columns.
            status = app(
                arguments, prog_name="labelsieve", standalone_mode=False, windows_expand_args=False
            )
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"out of memory: {error}")
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)")
    if status == 130:
        _exit_at_once(128 + stopped_by[-1])
    sys.exit(status or 0)


def _stop_as_on_ctrl_c(stopped_by: list[signal.Signals]) -> None:
    """Make `kill` and a closed terminal unwind the command, so that it cleans up."""

    def stop(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_IGN)  # A second one must not cut the cleaning short.
        stopped_by.append(signal.Signals(number))
        raise KeyboardInterrupt

    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, stop)


def _exit_at_once(status: int) -> NoReturn:
    """Output files are already cleaned up; a normal exit would wait for running threads."""
    import multiprocessing

    for worker in multiprocessing.active_children():
        worker.terminate()
    with suppress(OSError):  # The terminal may be gone.
        print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(status)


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
