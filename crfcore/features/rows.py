"""The features of a batch of sequences, as flat arrays."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of
from crfcore.features.sparse import count_values, kept_offsets, number_rows, without_zeros


class SparseRows(NamedTuple):
    """Row t has the attributes ids[offsets[t]:offsets[t + 1]]. `values` is None where all are 1.

    Rows for training keep their zeros, and may have bool values. They can be scored once `simplified`.
    """

    offsets: Ints
    ids: Ints
    values: Floats | None

    def slice(self, first: int, last: int) -> "SparseRows":
        entries = slice(self.offsets[first], self.offsets[last])
        values = None if self.values is None else self.values[entries]
        return SparseRows(self.offsets[first : last + 1] - entries.start, self.ids[entries], values)

    def select(self, keep: Bools) -> "SparseRows":
        """The same rows with only the entries that a mask keeps."""
        values = None if self.values is None else self.values[keep]
        return SparseRows(kept_offsets(self.offsets, keep.view(np.uint8)), self.ids[keep], values)

    def simplified(self) -> "SparseRows":
        """Rows that score the same, with no zeros, and no values at all if the others are 1."""
        if self.values is None:
            return self
        if self.values.dtype == bool:
            return self._replace(values=None).select(self.values.astype(bool, copy=False))
        n_zeros, n_ones = count_values(self.values)
        size = len(self.ids) - n_zeros
        rows = SparseRows(*without_zeros(self.offsets, self.ids, self.values, size)) if n_zeros else self
        return rows._replace(values=None) if n_ones == size else rows

    def distinct(self) -> tuple["SparseRows", Ints]:
        """The distinct rows, and which of them each row is."""
        numbers = number_rows(*self)
        is_new = np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0
        sizes = np.diff(self.offsets)
        return self.select(np.repeat(is_new, sizes))._replace(offsets=offsets_of(sizes[is_new])), numbers


class Rows(NamedTuple):
    """Sequence i has the tokens offsets[i] to offsets[i + 1]; each has a sparse row and maybe a dense one."""

    offsets: Ints
    sparse: SparseRows
    dense: Floats | None = None  # (tokens, D), with the columns of Extractor.dense_ids

    def slice(self, first: int, last: int) -> "Rows":
        """Sequences `first` to `last`."""
        start, end = int(self.offsets[first]), int(self.offsets[last])
        dense = None if self.dense is None else self.dense[start:end]
        return Rows(self.offsets[first : last + 1] - start, self.sparse.slice(start, end), dense)
