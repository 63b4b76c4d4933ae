"""How far L-BFGS should move each weight at first: less for frequent features, and for large values.

Left unscaled, one feature with values in the thousands takes up every step, and progress on the others is so
slow that the stop rule ends training far from the optimum.
"""

import numpy as np

from crfcore._arrays import Floats, owners
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.parameters import Layout

ORDINARY = 2  # values up to this size need no scaling
LARGEST = 1e150  # its square is still a float64


def scales(frequencies: Floats, sizes: Floats | None) -> Floats:
    """A scale for each weight: the one that would suit it if its values were of ordinary size."""
    size, divisor = (1, 1) if sizes is None else sizes
    return (0.1 * frequencies / divisor + 2) ** -0.22 / size


def units(sizes: Floats | None, n_weights: int) -> Floats:
    """The scales for the size of the values alone."""
    return np.broadcast_to(np.float32(1), n_weights) if sizes is None else 1 / sizes[0]


def value_sizes(data: Dataset, layout: Layout) -> Floats | None:
    """Two rows: by what factor each weight's values, and its frequency, exceed the ordinary; or None."""
    (_, ids, values), dense = data.rows.sparse.simplified(), data.rows.dense
    if all(x is None or max(x.max(initial=0), -x.min(initial=0)) <= ORDINARY for x in (values, dense)):
        return None
    n_attributes = len(layout.state.offsets) - 1
    squares, powers = np.zeros(n_attributes), np.ones(n_attributes)
    with np.errstate(over="ignore"):
        if values is not None:
            counts = np.bincount(ids, None, n_attributes).clip(1)
            squares += np.bincount(ids, values**2, n_attributes) / counts
        if dense is not None:  # whose frequencies are sums of squares
            squares[data.dense_ids] += np.einsum("td,td->d", dense, dense) / len(dense)
            powers[data.dense_ids] = 2
    attributes = np.concatenate([owners(layout.state.offsets), owners(layout.edge.offsets)])
    sizes = np.ones((2, layout.size))
    sizes[:, : len(attributes)] = (np.sqrt(squares) / ORDINARY).clip(1, LARGEST)[attributes]
    sizes[1, : len(attributes)] **= powers[attributes]
    return sizes
