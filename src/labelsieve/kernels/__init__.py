"""Kernel matrices in float32, from dense or sparse rows."""

from labelsieve.kernels.exact import Kernel, KernelBasis, gram_bytes

__all__ = ["Kernel", "KernelBasis", "gram_bytes"]
