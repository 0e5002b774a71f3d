"""Turning a table's columns into the matrix that methods learn from."""

from labelsieve.features.encoder import FeatureEncoder

__all__ = ["FeatureEncoder"]
