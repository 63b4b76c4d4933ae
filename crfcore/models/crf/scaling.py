"""How far L-BFGS should move each weight at first: less for frequent features, and for large values.

Left unscaled, one feature with values in the thousands takes up every step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, owners
from crfcore.features.sparse import sum_values
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout

ORDINARY = 2  # values up to this size need no scaling
SMALL = 0.1  # nor do those down to this
LARGEST = 1e150  # its square is still a float64
N_FREQUENT = 32  # indicators that a survey keeps
DENSE_ROWS = 2000  # that stand for all in a sum of logarithms


class Survey(NamedTuple):
    """Sums over the values other than 0, for the real-valued attributes and the most frequent indicators."""

    attributes: Ints
    counts: Floats
    n_real: Floats  # values other than 1
    n_dense: Floats
    squares: Floats
    logs: Floats  # of their sizes

    @classmethod
    def of(cls, data: Dataset, n_attributes: int) -> "Survey":
        (_, ids, values), dense = data.rows.sparse, data.rows.dense
        n_ones, n_real, squares, logs = sum_values(ids, values, n_attributes)
        counts, n_dense = n_ones + n_real, np.zeros(n_attributes)
        squares += n_ones
        with np.errstate(over="ignore"):
            if dense is not None:
                some = dense[:: 1 + len(dense) // DENSE_ROWS]
                factor = len(dense) / len(some)
                n_dense[data.dense_ids] = len(dense)
                counts[data.dense_ids] += factor * np.count_nonzero(some, axis=0)
                squares[data.dense_ids] += np.einsum("td,td->d", dense, dense, dtype=np.float64)
                logs[data.dense_ids] += factor * np.log(np.abs(some) + (some == 0)).sum(0, dtype=np.float64)
                n_real[data.dense_ids] += factor * np.count_nonzero((some != 0) & (some != 1), axis=0)
                n_real[data.dense_ids] += (dense.max(0) > 1) | (dense.min(0) < 0)  # for what `some` missed
        keep = (n_real > 0) | (n_dense > 0)
        n_frequent = min(N_FREQUENT, n_attributes)
        keep[np.argpartition(-counts * ~keep, n_frequent - 1)[:n_frequent]] = True
        return cls(np.flatnonzero(keep), counts[keep], n_real[keep], n_dense[keep], squares[keep], logs[keep])

    @classmethod
    def total(cls, surveys: Sequence["Survey"]) -> "Survey":
        ids, *fields = map(np.concatenate, zip(*surveys, strict=True))
        attributes, places = np.unique(ids, return_inverse=True)
        totals = [np.bincount(places, field, len(attributes)).astype(np.float64) for field in fields]
        return cls(attributes, *totals)

    @property
    def sizes(self) -> Floats:
        """Root mean squares."""
        return np.sqrt(self.squares / self.counts.clip(1)).clip(0, LARGEST)

    @property
    def typical_sizes(self) -> Floats:
        """Geometric means, which a few outliers hardly move."""
        return np.exp(self.logs / self.counts.clip(1))


def has_values(data: Dataset) -> bool:
    """For data that is `simplified`, as that of a survey must be too."""
    return data.rows.dense is not None or data.rows.sparse.values is not None


def units_and_scales(
    survey: Survey | None, layout: Layout, frequencies: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """For each weight: the unit in which its values are of ordinary size, and that less for frequent ones.

    Small values count as no smaller than the root of `ridge`, since the penalties then decide their weights.
    """
    units: Floats = np.broadcast_to(np.float32(1), layout.size)
    if survey is not None:
        sizes = survey.sizes
        small = np.hypot(sizes / SMALL, ridge**0.5).clip(1 / LARGEST, 1)
        factors = np.where(sizes > ORDINARY, sizes / ORDINARY, np.where(sizes > 0, small, 1))
        if (factors != 1).any():
            by_attribute = np.ones((2, len(layout.state.offsets) - 1))
            by_attribute[0, survey.attributes] = factors
            # The frequencies of dense features are sums of squares.
            by_attribute[1, survey.attributes] = factors ** np.where(survey.n_dense > 0, 2, 1)
            attributes = np.concatenate([owners(layout.state.offsets), owners(layout.edge.offsets)])
            by_weight = np.ones((2, layout.size))
            by_weight[:, : len(attributes)] = by_attribute[:, attributes]
            units, frequencies = 1 / by_weight[0], frequencies / by_weight[1]
    return units, (0.1 * frequencies + 2) ** -0.22 * units
