import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from labelsieve.cli import main


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("LABELSIEVE_DATA")
    if not folder:
        pytest.skip("set LABELSIEVE_DATA to a folder of the public benchmark sets")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, caplog):
    """Run a command in this process. `err` holds notes, warnings and errors."""

    def run(*arguments):
        capfd.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return Outcome(ended.value.code, out, "".join(f"{m}\n" for m in caplog.messages) + err)

    return run
