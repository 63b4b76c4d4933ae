"""How far L-BFGS should move each weight at first: less for frequent features, and for large values.

Left unscaled, one feature with values in the thousands takes up every step, and progress on the others is so
slow that the stop rule ends training far from the optimum.
"""

import numpy as np

from crfcore._arrays import Floats, owners
from crfcore.models.crf.likelihood import Dataset
from crfcore.models.crf.parameters import Layout

ORDINARY = 2  # values up to this size need no scaling
LARGEST = 1e15  # its inverse square is still a float32


def by_frequency(frequencies: Floats) -> Floats:
    return (0.1 * frequencies + 2) ** -0.22


def by_frequency_and_size(frequencies: Floats, data: Dataset, layout: Layout) -> Floats:
    """The scales that would suit each attribute if its values were divided down to ordinary size."""
    (_, ids, values), dense = data.rows.sparse, data.rows.dense
    if all(x is None or max(x.max(initial=0), -x.min(initial=0)) <= ORDINARY for x in (values, dense)):
        return by_frequency(frequencies)
    n_attributes = len(layout.state.offsets) - 1
    squares, powers = np.zeros(n_attributes), np.ones(n_attributes)
    with np.errstate(over="ignore"):
        if values is not None:
            squares += np.bincount(ids, values**2, n_attributes) / np.bincount(ids, None, n_attributes).clip(
                1
            )
        if dense is not None:  # whose frequencies are sums of squares
            squares[data.dense_ids] += np.einsum("td,td->d", dense, dense) / len(dense)
            powers[data.dense_ids] = 2
    attributes = np.concatenate([owners(layout.state.offsets), owners(layout.edge.offsets)])
    sizes, divisors = np.ones((2, layout.size))
    sizes[: len(attributes)] = (np.sqrt(squares) / ORDINARY).clip(1, LARGEST)[attributes]
    divisors[: len(attributes)] = sizes[: len(attributes)] ** powers[attributes]
    return by_frequency(frequencies / divisors) / sizes
