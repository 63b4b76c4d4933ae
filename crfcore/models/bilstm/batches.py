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


def buckets(lengths: Ints, size: int, random: np.random.Generator | None = None) -> list[Ints]:
    """Groups of non-empty sequences that pad to at most `size` cells; a longer sequence goes alone.

    With `random`, the groups and their order differ from call to call.
    """
    order = np.argsort(lengths if random is None else lengths * random.uniform(0.85, 1.15, len(lengths)))
    order = order[lengths[order] > 0]
    groups: list[Ints] = []
    first, width = 0, 0
    for index, length in enumerate(lengths[order].tolist()):
        width = max(width, length)
        if index > first and (index - first + 1) * width > size:
            groups.append(order[first:index])
            first, width = index, length
    if len(order):
        groups.append(order[first:])
    return groups if random is None else [groups[index] for index in random.permutation(len(groups))]
