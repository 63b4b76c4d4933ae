"""Sequences of similar length, padded into rectangles."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Ints


class Rectangle(NamedTuple):
    """Some sequences, padded on the right. Each array is (sequence, position)."""

    tokens: Ints  # places in the flat arrays; padding repeats the last token
    mask: Bools

    @classmethod
    def of(cls, offsets: Ints, sequences: Ints) -> "Rectangle":
        starts, ends = offsets[sequences, None], offsets[sequences + 1, None]
        places = starts + np.arange((ends - starts).max())
        return cls(np.minimum(places, ends - 1), places < ends)

    def mirror(self) -> Ints:
        """The permutation of the cells that reverses each sequence and leaves its padding at the end."""
        n_sequences, width = self.mask.shape
        positions = np.arange(width)
        mirrored = np.where(self.mask, self.mask.sum(axis=1, keepdims=True) - 1 - positions, positions)
        return (mirrored + width * np.arange(n_sequences)[:, None]).ravel()
