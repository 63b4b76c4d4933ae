"""Label sequences as one flat array of ids plus sequence offsets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crfcore._arrays import Bools, Ints, offsets_of
from crfcore.schemes._lookup import look_up

UNLABELLED = -1


class LabelIds:
    """Numbers labels as they first appear. ``None`` and collections of labels are `UNLABELLED`."""

    def __init__(self) -> None:
        self.labels: list[Any] = []
        self._ids: dict[Any, int] = {}

    def encode(self, sequences: Iterable[Any], name: str = "sequences") -> tuple[Ints, Ints]:
        """The ids of all tokens, and the n + 1 boundaries of the sequences."""
        rows = as_rows(sequences, name)
        offsets = offsets_of(map(len, rows))
        ids = np.empty(offsets[-1], np.int32)
        look_up(rows, offsets, self._ids, self._number, ids)
        return ids, offsets

    def _number(self, label: Any) -> int:
        if label is None or label.__hash__ is None or isinstance(label, frozenset | tuple):
            return UNLABELLED
        if label not in self._ids:
            label = label.item() if isinstance(label, np.generic) else label
            self._ids[label] = len(self.labels)
            self.labels.append(label)
        return self._ids[label]


def as_rows(sequences: Iterable[Any], name: str) -> list[Any]:
    """A list of label sequences, from any iterable or from the arrays that ``predict`` returns."""
    rows = sequences.tolist() if isinstance(sequences, np.ndarray) else list(sequences)
    for kind in dict.fromkeys(map(type, rows)):
        if issubclass(kind, str | bytes) or not hasattr(kind, "__len__"):
            n = next(n for n, row in enumerate(rows) if type(row) is kind)
            raise ValueError(
                f"{name} must hold one list of labels for each sequence, but item {n} is {rows[n]!r}: "
                "a level of nesting is missing"
            )
    return rows


def boundaries(offsets: Ints) -> Bools:
    """For each of the tokens + 1 gaps around the tokens, whether a sequence starts or ends there."""
    edge = np.zeros(offsets[-1] + 1, np.bool_)
    edge[offsets] = True
    return edge
