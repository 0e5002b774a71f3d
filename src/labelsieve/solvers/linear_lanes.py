"""Sixteen float32 values that compiled code keeps in vector registers.

numba vectorises long loops only, and sends their sums through memory. A sparse row meets each
feature's weights for a moment, so it needs the short, explicit form. LLVM lowers these operations
to whatever the processor has.

After editing this file, touch `linear_sweeps.py`, or numba keeps its cached code.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

N_LANES = 16
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), N_LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="labelsieve.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def zero_lanes(n_rows: int) -> np.ndarray:
    """A (rows, N_LANES) float32 array of zeros, in which each row is one cache line."""
    spare = np.zeros((n_rows + 1) * N_LANES, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + n_rows * N_LANES].reshape(n_rows, N_LANES)


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[1]])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """`array[row]`, for an array from `zero_lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, values), align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """`array[row] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row_pointer(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[1], ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), N_LANES)(None))
        product = builder.fmul(spread, values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _LANES(_LANES, types.float32, _LANES), generate
