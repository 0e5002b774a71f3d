"""The package as users get it: built, and installed away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return ended


def pip(action, *arguments):
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    run(sys.executable, "-m", "pip", action, *offline, *arguments)


def install(source, site):
    pip("install", "--no-compile", "--target", site, source)
    # Permissions do not stop root, but a file where numba wants its cache folder does.
    for package in site.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()


def test_a_read_only_install_from_a_wheel_trains_and_compiles_once(tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT)
    install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    for source in (ROOT / "src").rglob("*.*"):
        if "__pycache__" not in source.parts:
            assert (tmp_path / "site" / source.relative_to(ROOT / "src")).exists()
    run(sys.executable, ROOT / "examples/make_tickets.py", tmp_path)

    def labelsieve(*arguments, cache):
        place = {"PYTHONPATH": str(tmp_path / "site"), "XDG_CACHE_HOME": str(tmp_path / cache)}
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | place
        return run(tmp_path / "site/bin/labelsieve", *arguments, cwd=tmp_path, env=environment)

    train = "train", "tickets.csv", "--text", "text", "--method", "pamb", "-o", "tagger.lsv"
    assert "Compiling" in labelsieve(*train, cache="cache").stderr
    assert "Compiling" not in labelsieve(*train, cache="cache").stderr
    nowhere_to_cache = labelsieve("predict", "tagger.lsv", "new-tickets.csv", cache="tickets.csv")
    assert nowhere_to_cache.stdout.startswith("id,tags\nN1,")


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a clone")
def test_an_install_from_a_git_url_has_the_command(tmp_path):
    install(f"git+{ROOT.as_uri()}", tmp_path)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "train" in run(tmp_path / "bin/labelsieve", "--help", env=environment).stdout
