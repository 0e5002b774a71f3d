"""Reading the files that people have, and writing tables and cleaned copies."""

from labelsieve.io.dataset import Dataset, Layout
from labelsieve.io.load import load_dataset, read_batches

__all__ = ["Dataset", "Layout", "load_dataset", "read_batches"]
