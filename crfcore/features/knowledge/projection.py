"""Vectors made fit for a linear model: centred, rotated, and set beside those of the neighbours."""

from typing import NamedTuple, Self

import numpy as np

from crfcore._arrays import Floats, Ints, firsts, lasts

STEP = 1 << 14  # tokens that are worked on at a time
SAMPLE = 20_000  # vectors that a projection is learned from
SCALE = 0.05  # the root mean square of the components, which the trainers' settings suit
WHITENING = 0.25  # a component is divided by its variance to this power; 0.5 would make them all equal
DAMPING = 0.02  # added to each variance, as a share of their mean


class Projection(NamedTuple):
    """Principal components, the largest first."""

    mean: Floats
    matrix: Floats

    @classmethod
    def learn(cls, vectors: Floats, n_components: int) -> Self:
        sample = vectors[:: 1 + len(vectors) // SAMPLE].astype(np.float64)
        mean = sample.mean(axis=0)
        deviations = sample.std(axis=0)
        if not deviations.any():  # one vector, or copies of it: only its presence tells anything
            mean = np.zeros_like(mean)
            deviations = np.abs(sample[0])
        deviations = np.maximum(deviations, 0.1 * deviations.mean() or 1)
        sample -= mean
        sample /= deviations
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        variances = np.maximum(variances[::-1][:n_components], 0)
        gains = (variances + DAMPING * variances.mean() + 1e-12) ** -WHITENING
        gains *= SCALE / (np.sqrt(np.mean(variances * gains**2)) or gains[0])
        matrix = axes[:, ::-1][:, :n_components] * gains / deviations[:, None]
        return cls(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix


def add_neighbours(block: np.ndarray, columns: np.ndarray, offsets: Ints) -> None:
    """Fill the end of each row with `columns` of the token before, and then of the token after."""
    size = columns.shape[1]
    end = block.shape[1]
    before = block[:, end - 2 * size : end - size]
    after = block[:, end - size :]
    for start in range(0, len(block) - 1, STEP):  # NumPy copies what overlaps, so a part at a time
        stop = min(start + STEP, len(block) - 1)
        before[start + 1 : stop + 1] = columns[start:stop]
        after[start:stop] = columns[start + 1 : stop + 1]
    before[firsts(offsets)] = 0
    after[lasts(offsets)] = 0
