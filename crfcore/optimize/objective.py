"""What L-BFGS minimises, F(w) = loss(w) + c1 |w| + c2 |w|^2, in the coordinates x that it steps in."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats
from crfcore.features.rows import SparseRows
from crfcore.optimize.preconditioner import Preconditioner


class Loss(Protocol):
    """A sum of `n_terms` terms that are not negative, whose own weights add up to `total_weight`."""

    dtype: DTypeLike
    noise: float  # about how far float32's rounding can move it
    n_terms: int
    total_weight: float
    has_root: bool

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient padded to whole vectors. `w` may be padded too."""

    def use_float64(self) -> None: ...

    def hessian_root(self, w: Floats) -> SparseRows:
        """R, for which R'R is about the Hessian. Only where `has_root`."""


class Objective:
    """Here x is w. The optimiser adds the penalties of the first `size` coordinates itself.

    Each coordinate has a unit, in which its feature's values are of ordinary size, and a `scale`, whose
    square shapes the initial inverse Hessian.
    """

    has_walls = False  # whether the slope may leap along a line
    rounding = 0.0  # what F exceeds the function that is minimised by, at the latest x

    def __init__(self, loss: Loss, units: Floats, scale: Floats, c1: float, c2: float) -> None:
        self.loss = loss
        self.units = units
        self.scale = scale
        self.c1 = c1
        self.c2 = c2
        self.size = len(scale)
        self.has_root = loss.has_root

    @property
    def noise(self) -> float:
        return self.loss.noise

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """All that the optimiser does not add itself, and its padded gradient."""
        return self.loss(x)

    def weights(self, x: Floats) -> Floats:
        return x[: self.size]

    def coordinates(self, w: Floats, value: float | None, doubt: bool) -> Floats:
        """x, in coordinates that suit w, where F has `value` if that is known.

        `doubt` says that the optimiser is stuck at w.
        """
        return w

    def is_stale(self, value: float, age: float) -> bool:
        """Whether the latest x calls for new coordinates, `age` iterations after they were chosen."""
        return False

    def steepness(self, slopes: Floats) -> float:
        """The squared norm of the latest gradient, as it would be with ordinary values."""
        return float(np.square(slopes[: self.size] * self.units[: self.size], dtype=np.float64).sum())

    def preconditioner(self, x: Floats, active_only: bool) -> Preconditioner | None:
        """`active_only` leaves out the weights that c1 holds at 0."""
        root, exact = self._roots(self.weights(x).astype(self.loss.dtype, copy=False))
        if active_only and self.c1:
            root = root.select((root.ids >= self.size) | (x[root.ids] != 0))
        # Its size grows with the data, so that making it takes about as long as a few passes.
        return Preconditioner.of(root, self.units, self.c2, math.isqrt(10 * self.loss.n_terms), exact)

    def _roots(self, w: Floats) -> tuple[SparseRows, SparseRows | None]:
        """Of the Hessian by x: the part that is a sample, and any part that is not."""
        return self.loss.hessian_root(w), None

    def finish(self, w: Floats, value: float, allowance: float) -> tuple[Floats, float]:
        """The weights to keep, and F there, which may be higher by the `allowance`."""
        return w, value
