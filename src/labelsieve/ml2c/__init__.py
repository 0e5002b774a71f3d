"""Multi-label learning via codewords."""

from labelsieve.ml2c.estimator import ML2C

__all__ = ["ML2C"]
