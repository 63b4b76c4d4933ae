"""A change of variables for the weights of real-valued features.

Features with a large common offset, or that nearly repeat each other, make a valley too narrow for L-BFGS.
With w = T z for each label, where T whitens the features, the valley is round.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from crfcore._arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import coo_array

CURVATURE = 0.02  # about what a term of weight 1 has along a feature of size 1


class Block(NamedTuple):
    """D features. Each of C classes, of which the first are the labels, has weights for some of them."""

    places: Ints  # (D, C): of those weights, or -1
    factor: Floats  # R, where R'R is the mean of x x' over all terms but the outliers'
    outliers: Floats  # (n, D): their values
    residuals: Callable[[], Floats]  # (n, labels): the latest gradient by their scores


def ridge_for(c1: float, c2: float, total_weight: float) -> float:
    """The penalties' curvature, as a mean square of feature values."""
    return (2 * c2 + 0.2 * c1) / (CURVATURE * total_weight)


def triangle_of(rows: Floats) -> Floats:
    """R, for which R'R = rows' rows, without the loss of digits that forming the product would bring."""
    return cast(Floats, np.linalg.qr(rows, mode="r"))


def inverse_factor(factor: Floats, ridge: float) -> tuple[Floats, Floats]:
    """T, for which T'(R'R + ridge I)T = I; and its inverse. An exact repeat keeps its own unit."""
    sizes = np.hypot.reduce(factor, axis=0)
    ridges = np.where(sizes > 0, np.maximum(math.sqrt(ridge), 1e-14 * sizes), 1)
    triangle = triangle_of(np.vstack([factor, np.diag(ridges)]))
    repeats = np.abs(np.diagonal(triangle)) < 1e-12 * sizes
    if repeats.any():
        triangle = triangle_of(np.vstack([factor, np.diag(np.where(repeats, sizes, ridges))]))
    return np.linalg.inv(triangle), triangle


class Group(NamedTuple):
    """Classes that have weights for the same features."""

    features: Ints
    classes: Ints
    span: slice  # of z, which holds a (features, classes) matrix there
    matrix: Floats  # T
    inverse: Floats

    def part(self, z: Floats) -> Floats:
        return z[..., self.span].reshape(*z.shape[:-1], len(self.features), len(self.classes))


class Whitening:
    """T, for the block's weights in the order of `places`."""

    def __init__(self, block: Block, ridge: float) -> None:
        self.groups: list[Group] = []
        patterns, numbers = np.unique(block.places.T >= 0, axis=0, return_inverse=True)
        start = 0
        for number in np.flatnonzero(patterns.any(1)):
            features = np.flatnonzero(patterns[number])
            classes = np.flatnonzero(numbers.ravel() == number)
            span = slice(start, start + len(features) * len(classes))
            self.groups.append(
                Group(features, classes, span, *inverse_factor(block.factor[:, features], ridge))
            )
            start = span.stop
        self.places = np.concatenate(
            [block.places[np.ix_(g.features, g.classes)].ravel() for g in self.groups]
        )
        self.reaches = self._norms(lambda group: group.matrix.T)  # how far each weight moves where |z| = 1
        self.strides = self._norms(lambda group: group.matrix)  # and how far each entry of z moves them all
        self.sizes = self._norms(lambda group: group.inverse)  # of each weight's feature

    def _norms(self, matrix: Callable[[Group], Floats]) -> Floats:
        return np.concatenate(
            [np.hypot.reduce(matrix(g), axis=0).repeat(len(g.classes)) for g in self.groups]
        )

    def weights(self, z: Floats) -> Floats:
        return np.concatenate([(group.matrix @ group.part(z)).ravel() for group in self.groups])

    def slopes(self, by_weights: Floats) -> Floats:
        """Gradients by the weights, as gradients by z."""
        by_z = np.empty_like(by_weights)
        for group in self.groups:
            by_z[..., group.span] = (group.matrix.T @ group.part(by_weights)).reshape(
                by_z[..., group.span].shape
            )
        return by_z

    def matrix(self) -> "coo_array":
        from scipy import sparse

        blocks = [sparse.kron(group.matrix, sparse.identity(len(group.classes))) for group in self.groups]
        return sparse.coo_array(sparse.block_diag(blocks))

    def zeroed(self, w: Floats, zeros: Bools) -> Floats:
        """The weights that score most like `w` with 0 where a mask says."""
        w = w.copy()
        for group in self.groups:
            masks = zeros[group.span].reshape(group.part(w).shape)
            for own, zero in zip(group.part(w).T, masks.T, strict=True):
                if zero.any() and not zero.all():
                    basis, triangle = np.linalg.qr(group.inverse[:, ~zero])
                    own[~zero] += np.linalg.solve(triangle, basis.T @ group.inverse[:, zero] @ own[zero])
                own[zero] = 0
        return w
