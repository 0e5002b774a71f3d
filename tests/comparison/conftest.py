import pytest

from labelsieve.noise import make_over_tagged


@pytest.fixture(scope="session")
def small():
    return make_over_tagged(91, 6, 4, random_state=0)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of the time of a small comparison."""
    monkeypatch.setattr("labelsieve.comparison.figures.panels", lambda *_: None)
