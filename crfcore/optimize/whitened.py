"""An objective in whitened coordinates. The objective itself stays the same.

The block's weights are w = anchor + T z, where T is a Whitening. Outliers, and the corners of c1 |w|, make
some directions far stiffer than the rest, and S shrinks those for as long as that lasts: z = S x.
"""

import math

import numpy as np

from crfcore._arrays import Floats
from crfcore._kernels import float64
from crfcore._threads import one_blas_thread
from crfcore.features.rows import SparseRows
from crfcore.optimize.corners import Corners
from crfcore.optimize.objective import MOST_IN_ROOT, Loss, Objective
from crfcore.optimize.stopping import Steepness
from crfcore.optimize.walls import Outliers, Walls, most_walls
from crfcore.optimize.whitening import CURVATURE, Block, Whitening, ridge_for

REVIEW = 10  # iterations, after which S may be made anew for less than a new wall
SETTLED = 0.1  # of the corners' rounding: they tighten once some iterations gain less


class Whitened(Objective):
    """x holds the weights, with 0 in place of the block's; then, past the penalised blocks, the rest."""

    is_direct = False

    def __init__(
        self, loss: Loss, units: Floats, scale: Floats, c1: float, c2: float, block: Block, delta: float
    ) -> None:
        super().__init__(loss, units, scale, c1, c2)
        self.delta = max(delta, 1e-9)
        self.curvature = CURVATURE * loss.total_weight
        self._whiten(block)
        self.places = self.whitening.places
        self.corners = Corners(c1, np.minimum(1, self.whitening.reaches))
        self.has_walls = self.walls is not None or c1 > 0
        self.has_root = loss.has_root and len(block.places) <= MOST_IN_ROOT

        size = len(self.places)
        first = -(-self.size // float64.block_size) * float64.block_size
        self.tail = slice(first, first + size)
        usual = (0.1 * loss.total_weight / block.places.shape[1] + 2) ** -0.22
        self.units = np.concatenate([units, np.ones(self.tail.stop - self.size)])
        self.scale = np.concatenate([scale, np.full(self.tail.stop - self.size, usual)])

        self.anchor: Floats = np.zeros(size)
        self.latest: Floats = np.zeros(size)  # the block's weights
        self.raw_slopes: Floats = np.zeros(size)  # the latest gradient by them
        self.slopes: Floats = np.zeros(size)  # and by z
        self.stiff: Floats = np.zeros((0, size))  # a root of the stiff part of the Hessian by z
        self.normals: Floats = np.zeros((0, size))  # S = I - normals' diag(shrinks) normals
        self.shrinks: Floats = np.zeros(0)
        self.inside = self.corners.inside  # when S was made
        self.patience = REVIEW  # with the corners; it grows, since each new S costs the optimiser its history

    def _whiten(self, block: Block) -> None:
        self.block = block
        with one_blas_thread():
            self.whitening = Whitening(block, ridge_for(self.c1, self.c2, self.loss.total_weight))
            groups = self.whitening.groups
            parts = [Outliers(g.classes, g.span, block.outliers[:, g.features] @ g.matrix) for g in groups]
        self.walls = Walls(parts, block.residuals, self.curvature) if len(block.outliers) else None

    def _shrink(self, x: Floats) -> Floats:
        return x - (self.shrinks * (self.normals @ x)) @ self.normals

    def weights(self, x: Floats) -> Floats:
        w = x[: self.size].astype(np.float64)
        with one_blas_thread():
            z = self._shrink(x[self.tail].astype(np.float64))
            w[self.places] = self.anchor + self.whitening.weights(z)
        return w

    @property
    def noise(self) -> float:
        """Large terms that cancel in a score leave their rounding behind."""
        return self.loss.noise * max(1, float(np.abs(self.latest * self.whitening.sizes).max()) / 10)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        with np.errstate(invalid="ignore", over="ignore"):  # the line search backs away from overflow
            w = self.weights(x)
            own = self.latest = w[self.places]
            loss, slopes = self.loss(w.astype(x.dtype, copy=False))
            penalty, penalty_slopes = self.corners(own)
            self.rounding = self.c1 * float(np.abs(own).sum()) - penalty
            self.is_sharp = self.rounding <= self.delta * (loss + penalty)
            self.raw_slopes = slopes[self.places] + penalty_slopes + 2 * self.c2 * own
            gradient = np.zeros_like(x)
            gradient[: self.size] = slopes[: self.size]
            gradient[self.places] = 0
            with one_blas_thread():
                self.slopes = self.whitening.slopes(self.raw_slopes)
                gradient[self.tail] = self._shrink(self.slopes)
            return loss + penalty + self.c2 * float(np.square(own).sum()), gradient

    def steepness(self, slopes: Floats) -> Steepness:
        """S hides the slope that leads away from a wall or out of a corner, so that is measured apart."""
        raw, ordinary = super().steepness(slopes)
        dampers = 1 / np.maximum(1, self.whitening.strides)  # whitening also enlarges small values
        ordinary += float(np.square(slopes[self.tail] * dampers).sum())
        if self.walls is not None and (self.walls.have_risen() or self.walls.have_fallen()):
            ordinary = math.inf
        elif self.walls is not None:
            ordinary += float(np.square(self._unopposed() * dampers).sum())
        elif (self.corners.inside != self.inside).any():
            ordinary += float(np.square(self.slopes * dampers).sum())
        return Steepness(raw + float(np.square(self.raw_slopes).sum()), ordinary)

    def is_stale(self, age: int, gain: float) -> bool:
        if age and self.walls is not None and self.walls.have_risen():
            return True
        if self._has_settled(gain):
            return True
        if age < REVIEW:
            return False
        if self.c1 and age >= self.patience and (self.corners.inside != self.inside).any():
            return True
        if self.walls is None:
            return False
        return self.walls.have_fallen() or (age % REVIEW == 0 and self._way_out() is not None)

    def _has_settled(self, gain: float) -> bool:
        return gain < SETTLED * self.rounding and not self.is_sharp

    def coordinates(self, w: Floats, gain: float, doubt: bool) -> Floats:
        x = np.zeros(-(-self.tail.stop // float64.block_size) * float64.block_size, self.loss.dtype)
        x[: self.size] = w
        x[self.places] = 0
        self.anchor = w[self.places].astype(np.float64)
        if self.has_walls:
            self.corners(self.anchor)
            if self._has_settled(gain):
                self.corners.tighten(self.rounding)
            value = self(x)[0]
            is_stuck = doubt and not gain
            if self.walls is not None and self.walls.sheer(is_stuck).any():
                value = self._deal_with_sheer_walls(x, value, is_stuck)
            afresh = self.walls is not None and (doubt or not self.walls.have_risen())
            if afresh and (way_out := self._way_out()) is not None:
                self._descend(x, value, way_out / self.curvature)
            self.inside = self.corners.inside
            self.patience += 1
            self.stiff = self._corner_roots()
            if self.walls is not None:
                self.stiff = np.vstack([self.walls.roots(afresh), self.stiff])
            with one_blas_thread():
                _, singular, self.normals = np.linalg.svd(self.stiff, full_matrices=False)
            self.shrinks = 1 - 1 / np.hypot(1, singular / math.sqrt(self.curvature))
        return x[: self.tail.stop]

    def _corner_roots(self) -> Floats:
        curvatures = self.corners.curvatures
        stiffness = curvatures * self.whitening.reaches**2 / self.curvature
        least = 0 if self.has_root else 1  # a preconditioner must know of them all
        n = min(most_walls(len(self.places)), int(np.count_nonzero(stiffness > least)))
        stiffest = np.argsort(-stiffness, kind="stable")[:n]
        roots = np.zeros((len(stiffest), len(self.places)))
        roots[np.arange(len(stiffest)), stiffest] = np.sqrt(curvatures[stiffest])
        with one_blas_thread():
            return self.whitening.slopes(roots)

    def _unopposed(self) -> Floats:
        assert self.walls is not None
        with one_blas_thread():
            return self.walls.unopposed(self.slopes)

    def _way_out(self) -> Floats | None:
        """A gradient by z that leads away from some walls, where it outweighs the one along them."""
        unopposed = self._unopposed()
        with one_blas_thread():
            along = self._shrink(self.slopes)
        return unopposed if np.hypot.reduce(unopposed) > 2 * np.hypot.reduce(along) else None

    def _descend(self, x: Floats, value: float, slopes: Floats) -> float:
        """Move the anchor down by a share of `slopes`, which are by z. Near a wall, S allows no such step."""
        start = self.anchor
        with one_blas_thread():
            step = self.whitening.weights(slopes)
        for size in 0.2 ** np.arange(1, 8):
            self.anchor = start - size * step
            if (lower := self(x)[0]) < value:
                return lower
        self.anchor = start
        return self(x)[0]

    def _deal_with_sheer_walls(self, x: Floats, value: float, is_stuck: bool) -> float:
        """Float64 cannot slide along them: step away, or else let their values set the features' units."""
        assert self.walls is not None
        self._descend(x, value, self.slopes / np.hypot.reduce(self.slopes))
        sheer = self.walls.sheer(is_stuck)
        if sheer.any():
            places, factor, outliers, residuals = self.block
            factor = np.vstack([factor, outliers[sheer] / math.sqrt(self.loss.total_weight)])
            self._whiten(Block(places, factor, outliers, residuals))
            self._kept = None
        return self(x)[0]

    def _sample(self, w: Floats, effort: int) -> SparseRows:
        from scipy import sparse

        matrix = self.whitening.matrix()
        others = np.delete(np.arange(self.size), self.places)
        rows = np.concatenate([others, self.places[matrix.row]])
        columns = np.concatenate([others, self.tail.start + matrix.col])
        values = np.concatenate([np.ones(len(others)), matrix.data])
        change = sparse.csr_array((values, (rows, columns)), shape=(self.size, self.tail.stop))
        offsets, ids, entries = self.loss.hessian_root(w, effort)
        root = sparse.csr_array((entries, ids, offsets), shape=(len(offsets) - 1, self.size)) @ change
        if self.walls is not None:  # the outliers' rows are S's concern
            squares = root[:, self.tail].power(2).sum(1)
            root = root[np.flatnonzero(squares < 3 * self.loss.total_weight / effort)]
        return SparseRows(root.indptr.astype(np.int64), root.indices.astype(np.int32), root.data)

    def _exact_root(self) -> SparseRows:
        """Of the penalties' curvature, and of what S leaves of the stiff part.

        c1 counts as the curvature that keeps a step from taking a weight far past 0.
        """
        from scipy import sparse

        curvatures = 2 * self.c2 + self.c1 / (np.abs(self.anchor) + 0.3)
        lengths = np.hypot.reduce(self.stiff, axis=1, keepdims=True)
        left = sparse.csr_array(self.stiff / np.hypot(1, lengths / math.sqrt(self.curvature)))
        root = sparse.vstack([self.whitening.matrix() * np.sqrt(curvatures)[:, None], left], format="csr")
        return SparseRows(
            root.indptr.astype(np.int64), self.tail.start + root.indices.astype(np.int32), root.data
        )

    def finish(self, w: Floats, value: float, allowance: float) -> tuple[Floats, float]:
        """The weights that are inside a corner become 0."""
        self.corners(w[self.places])
        if not self.c1 or not self.corners.inside.any():
            return w, value
        moved = w.copy()
        with one_blas_thread():
            moved[self.places] = self.whitening.zeroed(w[self.places], self.corners.inside)
        loss = self.loss(moved.astype(self.loss.dtype, copy=False))[0]
        new_value = loss + float((self.c1 * np.abs(moved) + self.c2 * moved**2).sum())
        return (moved, new_value) if new_value <= value + allowance else (w, value)
