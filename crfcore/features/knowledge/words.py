"""Helpers for the sources' tables of words."""

import zlib
from collections.abc import Iterable

import numpy as np

from crfcore._arrays import Ints
from crfcore._state import Arrays, checked_array
from crfcore.features.strings import StringTable


def numbered(texts: Iterable[str]) -> tuple[StringTable, Ints]:
    """The distinct texts, and the number of each one given."""
    table = StringTable()
    return table, table.ids(texts, add=True)


def first_places(numbers: Ints) -> Ints:
    """Where each distinct text of `numbered` first came."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def checksum(*arrays: np.ndarray) -> str:
    return "".join(f"{zlib.crc32(array.tobytes()):08x}" for array in arrays)


def checked_table(arrays: Arrays, name: str) -> StringTable:
    packed = checked_array(arrays, name, np.uint8, None)
    packed.tobytes().decode()  # the templates' macros trust their text to be UTF-8
    return StringTable(packed)


def checked_numbers(arrays: Arrays, name: str, count: int, *shape: int | None) -> Ints:
    """An array of numbers from 0 to below `count`."""
    numbers = checked_array(arrays, name, np.int32, *shape)
    if numbers.size and not 0 <= numbers.min() <= numbers.max() < count:
        raise ValueError(f"{name} holds a number out of range")
    return numbers
