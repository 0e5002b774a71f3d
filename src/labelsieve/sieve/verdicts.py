"""What checked tags add to the candidates."""

from typing import Any

import numpy as np

from labelsieve.errors import InputError
from labelsieve.validation import is_frame


def check_verified(verified: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return verdicts as floats: 1 for right, 0 for wrong and NaN for unchecked."""
    wanted = "1 (right), 0 (wrong) or NaN (unchecked)"
    try:
        values = np.asarray(verified.to_numpy() if is_frame(verified) else verified, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"verified must be a dense matrix of {wanted}") from error
    if values.shape != shape:
        raise InputError(f"verified must have the shape of Y, {shape}, not {values.shape}")
    invalid = (values != 0) & (values != 1) & ~np.isnan(values)
    if invalid.any():
        row, column = np.argwhere(invalid)[0]
        raise InputError(f"verified[{row}, {column}] is {values[row, column]:g}, not {wanted}")
    return values
