"""Pretrained encoders, which turn text and images into rows of numbers."""
