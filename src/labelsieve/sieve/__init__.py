"""Sieve: learn the true tags through a model of how false ones get added."""

from labelsieve.sieve.estimator import Inspection, Sieve
from labelsieve.sieve.verdicts import check_verified

__all__ = ["Inspection", "Sieve", "check_verified"]
