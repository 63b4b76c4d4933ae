"""Array types, and operations on flat arrays with offsets."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def offsets_of(lengths: Iterable[int]) -> Ints:
    """The n + 1 boundaries of n consecutive runs."""
    sizes = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners(offsets: Ints) -> Ints:
    """For each element, the run that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int64), np.diff(offsets))


def firsts(offsets: Ints) -> Ints:
    """The first element of each run that has one."""
    return offsets[:-1][offsets[:-1] < offsets[1:]]


def lasts(offsets: Ints) -> Ints:
    """The last element of each run that has one."""
    return offsets[1:][offsets[:-1] < offsets[1:]] - 1


def followers(offsets: Ints) -> Ints:
    """The elements that are not the first of their run."""
    return np.delete(np.arange(offsets[-1]), firsts(offsets))


def spread(starts: Ints, sizes: Ints) -> Ints:
    """The elements of the runs with these starts and sizes, run after run."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def tally(keys: Ints, weights: Floats | None) -> tuple[Ints, Floats]:
    """The distinct keys, which are not negative, in order; and how often each occurs, or its total weight."""
    if keys.max(initial=0) < len(keys):  # counting is quicker than sorting
        distinct = np.flatnonzero(np.bincount(keys))
        totals = np.bincount(keys, weights)[distinct]
    else:
        distinct, inverse = np.unique(keys, return_inverse=True)
        totals = np.bincount(inverse, weights)
    return distinct.astype(np.int64, copy=False), totals.astype(np.float64, copy=False)


def column_squares(matrix: Floats) -> Floats:
    """The sum of the squares in each column. A large matrix is sampled if it is of float16, which is slow."""
    stride = 1 + len(matrix) // 10_000 if matrix.dtype == np.float16 else 1
    return stride * np.einsum("td,td->d", matrix[::stride], matrix[::stride], dtype=np.float64)


def locate(offsets: Ints, token: int, first_sequence: int = 0) -> str:
    """Where a token is, for an error message."""
    sequence = int(np.searchsorted(offsets, token, side="right")) - 1
    return f"sequence {first_sequence + sequence}, position {token - offsets[sequence]}"


def split(flat: list[T], offsets: Ints) -> list[list[T]]:
    return [flat[start:end] for start, end in pairwise(offsets.tolist())]


def partition(offsets: Ints, n_parts: int) -> list[tuple[int, int]]:
    """Divide runs into at most `n_parts` ranges (first, last) with about as many elements each."""
    cuts = np.searchsorted(offsets, np.arange(1, n_parts) * (offsets[-1] / n_parts))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))
