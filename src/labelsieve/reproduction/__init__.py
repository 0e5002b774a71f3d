"""The experiments of the PAMB and ML2C papers, rerun on whichever of their sets are at hand."""

from labelsieve.reproduction.api import reproduce
from labelsieve.reproduction.sets import load_set, pamb_settings

__all__ = ["load_set", "pamb_settings", "reproduce"]
