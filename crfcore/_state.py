"""What a model file holds: JSON values and arrays. Both come from a file, so `from_state` checks them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Values = dict[str, Any]
Arrays = dict[str, np.ndarray]


def checked_array(arrays: Arrays, name: str, dtype: DTypeLike, *shape: int | None) -> np.ndarray:
    """The named array, if it has this type and shape (None is any size), and holds no NaN or +inf."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        n in (None, size) for n, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} has the type {array.dtype} and shape {array.shape}")
    if array.dtype.kind == "f" and not array.max(initial=0) < np.inf:
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays of a part, under names that keep them apart from those of the whole."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
