"""Training sequences as arrays."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.features.rows import Rows
from crfcore.models.labels import Targets


class Dataset(NamedTuple):
    rows: Rows
    targets: Targets
    weights: Floats | None  # by sequence
    dense_ids: Ints  # the attribute of each dense column

    @property
    def total_weight(self) -> float:
        """Of all tokens."""
        return float(((1 if self.weights is None else self.weights) * np.diff(self.rows.offsets)).sum())

    def simplified(self) -> "Dataset":
        """Without the values of 0. They make weights, and after that they only take time."""
        return self._replace(rows=self.rows._replace(sparse=self.rows.sparse.simplified()))

    def slice(self, first: int, last: int) -> "Dataset":
        targets = self.targets.slice(int(self.rows.offsets[first]), int(self.rows.offsets[last]))
        weights = None if self.weights is None else self.weights[first:last]
        return Dataset(self.rows.slice(first, last), targets, weights, self.dense_ids)
