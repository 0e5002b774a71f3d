"""How commands start and end, mostly as real processes."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from labelsieve import __version__
from labelsieve.cli.app import COMMANDS
from labelsieve.cli.options import parse_settings
from labelsieve.noise import make_over_tagged

COMMAND = [sys.executable, "-m", "labelsieve"]


def write_table(path, n_rows):
    X, Y, _ = make_over_tagged(n_rows, 3, 8)
    tags = ("|".join(f"t{tag}" for tag in np.flatnonzero(row)) for row in Y)
    lines = (f"{a:.3f},{b:.3f},{c:.3f},{names}" for (a, b, c), names in zip(X, tags, strict=True))
    path.write_text("\n".join(["a,b,c,tags", *lines]))
    return path


def test_help_lists_every_command_and_imports_nothing_heavy():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert all(command in ended.stdout for command in COMMANDS)
    assert "numpy" not in ended.stderr


def test_version(cli):
    assert cli("--version").out == f"labelsieve {__version__}\n"


def test_settings_are_read_as_people_type_them():
    pairs = ["C=.5", "n_zeros=4", "scale=None", "kernel = linear", "verbose=TRUE", "order=[1,0]"]
    expected = [0.5, 4, None, "linear", True, [1, 0]]
    assert list(parse_settings(pairs).values()) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "nope"], "unknown method 'nope'"),
        (["--method", "pamb", "--set", "c=1"], "pamb has no setting 'c'"),
        (["--method", "pamb", "--set", "C=high"], "C must be a number above 0"),
        (["--set", "C"], "KEY=VALUE"),
        (["--seed", "x"], "--seed"),
        (["--colour"], "No such option"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(cli, tmp_path, arguments, message):
    table = write_table(tmp_path / "rows.csv", 100)
    ended = cli("train", table, "-o", tmp_path / "tagger.lsv", *arguments)
    assert ended.status == 2
    assert ended.err.splitlines()[-1].startswith("error: ")
    assert message in ended.err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing_behind(tmp_path, jobs):
    table = write_table(tmp_path / "rows.csv", 6000)
    arguments = ["train", table, "-o", tmp_path / "tagger.lsv", "--method", "pamb", "--jobs", jobs]
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [*COMMAND, *arguments, "--set", "C=1000"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        # A shell makes its background jobs, and so perhaps this test run, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"Training SVMs" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"Interrupted." not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 130
    assert b"Traceback" not in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l"), "the cursor is left hidden"
    assert list(tmp_path.iterdir()) == [table]
