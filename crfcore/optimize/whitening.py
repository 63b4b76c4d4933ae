"""Coordinates for the weights of real-valued features that L-BFGS could not find as they are.

Features with a large common offset, or that nearly repeat each other, make a narrow valley. For each label,
their weights become w = anchor + T z, where T whitens the features. The objective stays the same.

An outlier makes a wall: on one side its term is 0, and on the other it rises a million times as fast as the
rest. The terms of outliers are watched, and z shrinks along each wall by its curvature, for as long as that
lasts. So w = anchor + T S x.

OWL-QN needs the weights themselves as coordinates. So for these weights, the corner of c1 |w| is rounded, too
narrowly to matter to `delta`; it acts as another wall, and in the end the weights inside it become 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints
from crfcore._kernels import float64
from crfcore._threads import one_blas_thread
from crfcore.features.rows import SparseRows
from crfcore.optimize.objective import Loss, Objective

CURVATURE = 0.02  # about what a term of weight 1 has along a feature of size 1
STALE = 10  # by this factor the walls' curvature may change before S is made anew
MOST_WALLS = 600
MOST_WALL_ENTRIES = 2**22
MOST_IN_ROOT = 48  # features; T would make more of them too dense for a preconditioner


class Block(NamedTuple):
    """D features. Each of C classes, of which the first are the labels, has weights for some of them."""

    places: Ints  # (D, C): of those weights, or -1
    factor: Floats  # R, where R'R is the mean of x x' over all terms but the outliers'
    outliers: Floats  # (n, D): their values
    residuals: Callable[[], Floats]  # (n, labels): the latest gradient by their scores


def inverse_factor(factor: Floats, ridge: float) -> tuple[Floats, Floats]:
    """T, for which T'(R'R + ridge I)T = I; and its inverse. An exact repeat keeps its own unit."""
    sizes = np.hypot.reduce(factor, axis=0)
    ridges = np.where(sizes > 0, np.maximum(math.sqrt(ridge), 1e-14 * sizes), 1)
    triangle = np.linalg.qr(np.vstack([factor, np.diag(ridges)]), mode="r")
    repeats = np.abs(np.diagonal(triangle)) < 1e-12 * sizes
    if repeats.any():
        triangle = np.linalg.qr(np.vstack([factor, np.diag(np.where(repeats, sizes, ridges))]), mode="r")
    return np.linalg.inv(triangle), triangle


def ridge_for(c1: float, c2: float, total_weight: float) -> float:
    """The penalties' curvature, as a mean square of feature values."""
    return (2 * c2 + 0.2 * c1) / (CURVATURE * total_weight)


class Group(NamedTuple):
    """Classes that have weights for the same features."""

    classes: Ints
    span: slice  # of z, which holds a (features, classes) matrix there
    matrix: Floats  # T
    inverse: Floats
    outliers: Floats  # whitened

    def part(self, z: Floats) -> Floats:
        return z[..., self.span].reshape(*z.shape[:-1], len(self.matrix), len(self.classes))


class Whitened(Objective):
    """x holds the weights, with 0 in place of the block's; then, past the penalised blocks, the rest."""

    def __init__(
        self, loss: Loss, units: Floats, scale: Floats, c1: float, c2: float, block: Block, delta: float
    ) -> None:
        super().__init__(loss, units, scale, c1, c2)
        self.residuals = block.residuals
        self.share = 2 * min(max(delta, 1e-7), 1e-5)  # of F, for the rounded corners
        self.groups: list[Group] = []
        places: list[Ints] = []
        patterns, numbers = np.unique(block.places.T >= 0, axis=0, return_inverse=True)
        with one_blas_thread():
            for number in np.flatnonzero(patterns.any(1)):
                features, classes = (
                    np.flatnonzero(patterns[number]),
                    np.flatnonzero(numbers.ravel() == number),
                )
                start = sum(map(len, places))
                places.append(block.places[np.ix_(features, classes)].ravel())
                matrix, inverse = inverse_factor(
                    block.factor[:, features], ridge_for(c1, c2, loss.total_weight)
                )
                span = slice(start, start + len(places[-1]))
                self.groups.append(
                    Group(classes, span, matrix, inverse, block.outliers[:, features] @ matrix)
                )
        self.places = np.concatenate(places)
        self.has_outliers = len(block.outliers) > 0
        self.has_walls = self.has_outliers or c1 > 0
        self.has_root = loss.has_root and len(block.places) <= MOST_IN_ROOT
        self.curvature = CURVATURE * loss.total_weight

        first = -(-self.size // float64.block_size) * float64.block_size
        self.tail = slice(first, first + len(self.places))
        usual = (0.1 * loss.total_weight / len(self.groups[0].classes) + 2) ** -0.22
        self.units = np.concatenate([units, np.ones(self.tail.stop - self.size)])
        self.scale = np.concatenate([scale, np.full(self.tail.stop - self.size, usual)])
        self.reaches = self._by_weight(
            lambda group: np.hypot.reduce(group.matrix, axis=1)
        )  # of w, for |z| = 1
        self.dampers = 1 / np.maximum(1, self._by_weight(lambda group: np.hypot.reduce(group.matrix, axis=0)))
        self.sizes = self._by_weight(lambda group: np.hypot.reduce(group.inverse, axis=0))  # of the features

        self.anchor = self.latest = self.slopes = np.zeros(
            len(self.places)
        )  # w, w again, and the gradient by z
        self.widths = np.ones(len(self.places))  # of the corners
        self.value = math.inf  # F at the anchor
        self.in_corner = np.zeros(len(self.places), bool)
        self.stiffness = np.ones(len(self.places))  # the diagonal of S^-2, for the outliers alone
        self.normals = np.zeros((0, len(self.places)))  # S = I - normals' diag(shrinks) normals
        self.shrinks = np.zeros(0)

    def _by_weight(self, by_feature: Callable[[Group], Floats]) -> Floats:
        return np.concatenate([np.repeat(by_feature(group), len(group.classes)) for group in self.groups])

    def _whiten(self, slopes: Floats) -> Floats:
        """Gradients by the block's weights, as gradients by z."""
        parts = [group.matrix.T @ group.part(slopes) for group in self.groups]
        return np.concatenate(
            [part.reshape(*slopes.shape[:-1], part.shape[-2] * part.shape[-1]) for part in parts], axis=-1
        )

    def _shrink(self, x: Floats) -> Floats:
        return x - (self.shrinks * (self.normals @ x)) @ self.normals

    def _block_weights(self, x: Floats) -> Floats:
        z = self._shrink(x[self.tail].astype(np.float64))
        return self.anchor + np.concatenate([(group.matrix @ group.part(z)).ravel() for group in self.groups])

    def weights(self, x: Floats) -> Floats:
        w = x[: self.size].astype(np.float64)
        with one_blas_thread():
            w[self.places] = self._block_weights(x)
        return w

    @property
    def noise(self) -> float:
        """Large terms that cancel in a score leave their rounding behind."""
        return self.loss.noise * max(1, float(np.abs(self.latest * self.sizes).max()) / 10)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        with np.errstate(invalid="ignore", over="ignore"):  # the line search backs away from overflow
            w = self.weights(x)
            own = self.latest = w[self.places]
            loss, slopes = self.loss(w.astype(x.dtype, copy=False))
            signs = np.clip(own / self.widths, -1, 1)
            corners = signs * (own - signs * self.widths / 2)
            self.rounding = self.c1 * float((np.abs(own) - corners).sum())
            gradient = np.zeros_like(x)
            gradient[: self.size] = slopes[: self.size]
            gradient[self.places] = 0
            with one_blas_thread():
                self.slopes = self._whiten(slopes[self.places] + self.c1 * signs + 2 * self.c2 * own)
                gradient[self.tail] = self._shrink(self.slopes)
            return loss + float((self.c1 * corners + self.c2 * own**2).sum()), gradient

    # Walls

    def _corners(self) -> Bools:
        """The weights that are inside a corner which is stiff enough to matter."""
        is_stiff = self.c1 * self.reaches**2 > 3 * self.curvature * self.widths
        return is_stiff & (np.abs(self.latest) < self.widths)

    def _stiffness(self, residuals: Floats) -> Floats:
        stiffness = np.ones(len(self.places))
        for group in self.groups:
            labels = group.classes < residuals.shape[1]
            curvatures = np.einsum(
                "nd,nd,nl->dl", group.outliers, group.outliers, np.abs(residuals[:, group.classes[labels]])
            )
            group.part(stiffness)[:, labels] += curvatures / self.curvature
        return stiffness

    def _walls(self, residuals: Floats) -> tuple[Floats, Floats, Ints, Ints]:
        """For the stiffest pairs of an outlier and a rival of its gold label: the gradient by z of the
        rival's lead, the force on it, the outlier and the rival."""
        squares = np.max([np.square(group.outliers).sum(1) for group in self.groups], axis=0)
        stiffness = (np.maximum(residuals, 0) * squares[:, None] / self.curvature).ravel()
        most = min(MOST_WALLS, MOST_WALL_ENTRIES // len(self.places))
        pairs = np.argsort(-stiffness, kind="stable")[: min(most, np.count_nonzero(stiffness > 1))]
        outliers, rivals = np.divmod(pairs, residuals.shape[1])
        golds = residuals.argmin(1)[outliers]
        walls = np.zeros((len(pairs), len(self.places)))
        for group in self.groups:
            signs = (group.classes == rivals[:, None]).astype(float) - (group.classes == golds[:, None])
            entries = group.outliers[outliers, :, None] * signs[:, None]
            walls[:, group.span] = entries.reshape(len(pairs), group.span.stop - group.span.start)
        return walls, residuals[outliers, rivals], outliers, rivals

    def _unopposed(self, walls: Floats, forces: Floats) -> Floats:
        """The part of the gradient by z that no forces from these walls could cancel."""
        from scipy.optimize import nnls

        if not len(walls):
            return self.slopes
        rest = self.slopes - forces @ walls
        normals = walls / np.hypot.reduce(walls, axis=1, keepdims=True).clip(1e-300)
        try:
            return rest + nnls(normals.T, -rest, maxiter=30 * len(walls))[0] @ normals
        except RuntimeError:  # it did not converge
            return self.slopes

    def steepness(self, slopes: Floats) -> float:
        """A wall hides the slope that leads away from it, so that slope is measured without S."""
        if self.is_stale(self.value, math.inf):
            return math.inf
        total = super().steepness(slopes) + float(np.square(slopes[self.tail] * self.dampers).sum())
        if self.has_outliers:
            with one_blas_thread():
                walls, forces, _, _ = self._walls(self.residuals())
                corners = self._corner_walls()
                both = np.vstack([walls, corners, -corners])
                unopposed = self._unopposed(both, np.pad(forces, (0, 2 * len(corners))))
            total += float(np.square(unopposed * self.dampers).sum())
        return total

    def _corner_walls(self) -> Floats:
        """Roots of the corners' curvature by z."""
        most = min(MOST_WALLS, MOST_WALL_ENTRIES // len(self.places))
        inside = np.flatnonzero(self.in_corner)
        inside = inside[np.argsort(-self.reaches[inside], kind="stable")[:most]]
        roots = np.zeros((len(inside), len(self.places)))
        roots[np.arange(len(inside)), inside] = np.sqrt(self.c1 / self.widths[inside])
        return self._whiten(roots)

    def is_stale(self, value: float, age: float) -> bool:
        if self.c1 and age >= 10 and (value < self.value / 2 or (self._corners() != self.in_corner).any()):
            return True
        if not self.has_outliers or not age:
            return False
        change = self._stiffness(self.residuals()) / self.stiffness
        return bool(change.max() > STALE or change.min() < 1 / STALE)

    def coordinates(self, w: Floats, value: float | None, doubt: bool) -> Floats:
        x = np.zeros(-(-self.tail.stop // 64) * 64, self.loss.dtype)
        x[: self.size] = w
        x[self.places] = 0
        self.anchor = w[self.places].astype(np.float64)
        if self.has_walls:
            loss = self(x)[0]
            self.value = loss if value is None else value
            if self.c1:
                width = self.share * self.value / (self.c1 * len(self.places))
                self.widths = np.maximum(width * np.minimum(1, self.reaches), 1e-300)
            self.in_corner = self._corners()
            with one_blas_thread():
                roots = self._corner_walls()
                if self.has_outliers:
                    roots = np.vstack([self._outlier_walls(doubt), roots])
                _, singular, self.normals = np.linalg.svd(
                    roots / math.sqrt(self.curvature), full_matrices=False
                )
            self.shrinks = 1 - 1 / np.hypot(1, singular)
        return x[: self.tail.stop]

    def _outlier_walls(self, doubt: bool) -> Floats:
        """Roots of the outliers' curvature by z. Where it has been falling, those that hold nothing back are
        left out, so that one long step leaves them behind."""
        residuals = self.residuals().copy()
        walls, forces, outliers, rivals = self._walls(residuals)
        has_risen = (self._stiffness(residuals) > STALE * self.stiffness).any()
        if len(walls) and (doubt or not has_risen):
            unopposed = self._unopposed(walls, forces)
            lengths = np.hypot.reduce(walls, axis=1)
            is_idle = walls @ unopposed > 1e-3 * lengths * np.hypot.reduce(unopposed)
            is_idle &= forces * lengths**2 > 30 * self.curvature
            np.add.at(residuals, (outliers[is_idle], residuals.argmin(1)[outliers[is_idle]]), forces[is_idle])
            residuals[outliers[is_idle], rivals[is_idle]] = 0
            walls, forces = walls[~is_idle], forces[~is_idle]
        self.stiffness = self._stiffness(residuals)
        return walls * np.sqrt(forces)[:, None]

    def _roots(self, w: Floats) -> tuple[SparseRows, SparseRows | None]:
        from scipy import sparse

        blocks = [sparse.kron(group.matrix, sparse.identity(len(group.classes))) for group in self.groups]
        matrix = sparse.coo_array(sparse.block_diag(blocks))
        others = np.delete(np.arange(self.size), self.places)
        rows = np.concatenate([others, self.places[matrix.row]])
        columns = np.concatenate([others, self.tail.start + matrix.col])
        values = np.concatenate([np.ones(len(others)), matrix.data])
        change = sparse.csr_array((values, (rows, columns)), shape=(self.size, self.tail.stop))
        offsets, ids, values = self.loss.hessian_root(w)
        root = sparse.csr_array((values, ids, offsets), shape=(len(offsets) - 1, self.size)) @ change
        if self.has_outliers:  # S has dealt with them
            root = root[np.flatnonzero(root[:, self.tail].power(2).sum(1) < 3 * self.loss.total_weight)]
        penalty = change[self.places] * math.sqrt(2 * self.c2)
        return tuple(
            SparseRows(m.indptr.astype(np.int64), m.indices.astype(np.int32), m.data) for m in (root, penalty)
        )

    def finish(self, w: Floats, value: float, allowance: float) -> tuple[Floats, float]:
        """Move the weights inside a corner to 0, and let the others make up for it."""
        own = w[self.places]
        inside = np.abs(own) < self.widths
        if not self.c1 or not inside.any():
            return w, value
        with one_blas_thread():
            for group in self.groups:
                for weights, zero in zip(group.part(own).T, group.part(inside).T, strict=True):
                    if zero.any() and not zero.all():
                        basis, triangle = np.linalg.qr(group.inverse[:, ~zero])
                        weights[~zero] += np.linalg.solve(
                            triangle, basis.T @ group.inverse[:, zero] @ weights[zero]
                        )
                    weights[zero] = 0
        moved = w.copy()
        moved[self.places] = own
        loss = self.loss(moved.astype(self.loss.dtype, copy=False))[0]
        new_value = loss + float((self.c1 * np.abs(moved) + self.c2 * moved**2).sum())
        return (moved, new_value) if new_value <= value + allowance else (w, value)
