"""Checks on what a model file gives back. The kernels trust their indices, so nothing else may."""

from typing import Any

import numpy as np

from crfcore.features.inputs import DESCRIPTIONS, Input


def checked_array(arrays: dict[str, np.ndarray], name: str, dtype: Any, *shape: int | None) -> np.ndarray:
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


def checked_input(fields: list[Any]) -> Input:
    input = Input(*fields)
    if input.kind not in DESCRIPTIONS or not all(type(n) is int and 0 <= n < 2**31 for n in input[1:]):
        raise ValueError(f"{input} is no kind of input")
    return input
