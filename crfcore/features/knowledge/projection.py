"""Vectors made fit for a linear model: centred, rotated, and set beside those of the neighbours."""

from typing import NamedTuple, Self

import numpy as np

from crfcore._arrays import Floats, Ints, firsts, lasts

SAMPLE = 20_000  # vectors that a projection is learned from
WHITENING = 0.25  # a component is divided by its variance to this power; 0.5 would make them all equal
DAMPING = 0.02  # added to each variance, as a share of their mean


class Projection(NamedTuple):
    """Principal components, the largest first."""

    mean: Floats
    matrix: Floats

    @classmethod
    def learn(cls, vectors: Floats, n_components: int, scale: float) -> Self:
        """`scale` is the root mean square of the components that it gives."""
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
        gains *= scale / (np.sqrt(np.mean(variances * gains**2)) or gains[0])
        matrix = axes[:, ::-1][:, :n_components] * gains / deviations[:, None]
        return cls(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix


def add_neighbours(block: np.ndarray, offsets: Ints, side: int) -> None:
    """Fill the last 2 * side columns with the first `side` of the token before, and of the token after."""
    own = block.shape[1] - 2 * side
    before = block[:, own : own + side]
    after = block[:, own + side :]
    before[1:] = block[:-1, :side]
    before[firsts(offsets)] = 0
    after[:-1] = block[1:, :side]
    after[lasts(offsets)] = 0
