"""Near-duplicates: sequences that share most of their runs of a few items."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from crfcore._unicode import fold, lower

LEAST_SHARE = 0.6  # as of two sentences of four words that differ in one
RUN_BITS = 14  # a run is long enough to be no coincidence: two words or Chinese characters, seven bases
LONGEST_RUN = 8

Keys = tuple[str, ...]


def keys_of(sequence: Any) -> Keys:
    """A string for each item, equal for tokens that differ only in case or width."""
    if set(map(type, sequence)) == {str}:
        return tuple(lower(fold("\0".join(sequence))).split("\0"))
    return tuple(map(_spelt, sequence))


def _spelt(item: Any) -> str:
    if sparse.issparse(item):
        row = item.tocoo()
        item = np.append(row.col, row.data)
    return item.tobytes().hex() if isinstance(item, np.ndarray) else repr(item)


class Chosen:
    """Sequences, indexed by their runs. `sample` shows how varied the items are."""

    def __init__(self, sample: Sequence[Keys]) -> None:
        counts = np.array(list(Counter(key for keys in sample for key in keys).values()))
        shares = counts / counts.sum()
        bits = float(-(shares * np.log2(shares)).sum())
        self.run = min(max(2, round(RUN_BITS / max(bits, 1))), LONGEST_RUN)
        self._holders: dict[Keys, list[int]] = {}
        self._sizes: list[int] = []

    def add_if_new(self, keys: Keys) -> bool:
        """Add a sequence, unless it is nearly one that is here."""
        padded = ("", *keys, "")
        runs = {padded[n : n + self.run] for n in range(max(1, len(padded) - self.run + 1))}
        shared = Counter(chain.from_iterable(self._holders.get(run, ()) for run in runs))
        if any(2 * n >= LEAST_SHARE * (len(runs) + self._sizes[other]) for other, n in shared.items()):
            return False
        for run in runs:
            self._holders.setdefault(run, []).append(len(self._sizes))
        self._sizes.append(len(runs))
        return True
