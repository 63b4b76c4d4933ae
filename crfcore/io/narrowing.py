"""Arrays in the fewest bytes that hold them exactly: small integers, and float64 weights on the grid."""

import numpy as np

from crfcore.models.crf.row_table import GRID

NARROW_TYPES = ("|i1", "<i2", "<i4")
WIDE_TYPES = ("<i4", "<i8", "<f8")


def narrowed(array: np.ndarray) -> np.ndarray:
    """The array itself, or narrower integers that `widened` turns into it."""
    if array.dtype.str not in WIDE_TYPES or not array.size:
        return array
    unit = GRID if array.dtype.kind == "f" else 1
    least, most = array.min().item() / unit, array.max().item() / unit
    for dtype in map(np.dtype, NARROW_TYPES):
        if dtype.itemsize < array.itemsize and np.iinfo(dtype).min <= least and most <= np.iinfo(dtype).max:
            narrow = (array if unit == 1 else array / unit).astype(dtype)
            return narrow if np.array_equal(widened(narrow, array.dtype.str), array) else array
    return array


def widened(stored: np.ndarray, dtype: str) -> np.ndarray:
    """A new array of that type."""
    if stored.dtype.str == dtype:
        return stored.copy()
    if stored.dtype.str not in NARROW_TYPES or dtype not in WIDE_TYPES:
        raise ValueError(f"an array of {dtype} cannot be stored as {stored.dtype.str}")
    return stored * GRID if dtype == "<f8" else stored.astype(dtype)
