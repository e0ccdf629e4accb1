"""Array types and helpers used across packages."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]

# The arrays from which a stateful object is restored after a restart, by checkpoint key.
StateDict = dict[str, np.ndarray]


def stack_padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate along axis 0, zero-padding the other axes to the largest size."""
    row_shape = np.max([array.shape for array in arrays], axis=0)[1:]
    stacked = np.zeros((sum(map(len, arrays)), *row_shape), np.result_type(*arrays))
    start = 0
    for array in arrays:
        stacked[start:][tuple(map(slice, array.shape))] = array
        start += len(array)
    return stacked


def compute_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    """Equivalent to SciPy's `cdist`, whose import would slow the start of every evaluation."""
    return np.hypot(points[:, :1] - others[:, 0], points[:, 1:] - others[:, 1])


def stack_rows(rows: Sequence[Mapping[str, ArrayLike]], repeats: int = 1) -> dict[str, np.ndarray]:
    """Stack each key's values into [row, ...], zero-padded, each row `repeats` times."""
    return {
        key: stack_padded([np.atleast_1d(row[key])[None] for row in rows]).repeat(repeats, axis=0)
        for key in rows[0]
    }
