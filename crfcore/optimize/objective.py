"""What L-BFGS minimises, F(w) = loss(w) + c1 |w| + c2 |w|^2, in the coordinates x that it steps in."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats
from crfcore.features.rows import SparseRows
from crfcore.optimize.preconditioner import Hessian, Preconditioner
from crfcore.optimize.stopping import Steepness

MOST_IN_ROOT = 64  # dense or whitened features; more would make a root of the Hessian too large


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

    def hessian_root(self, w: Floats, effort: int = 1) -> SparseRows:
        """Where `has_root`: R, for which R'R is about the Hessian, from `effort` times the usual sample."""


class Objective:
    """Here x is w. The optimiser adds the penalties of the first `size` coordinates itself.

    Each coordinate has a unit, in which its feature's values are of ordinary size, and a `scale`, whose
    square shapes the initial inverse Hessian.
    """

    is_direct = True  # whether the optimiser's norms of x and of its gradient are those for w
    copies: Floats | float = 1.0  # how many equal weights each coordinate is the sum of
    has_walls = False  # whether the slope may leap along a line
    rounding = 0.0  # what F exceeds the function that is minimised by, at the latest x
    is_sharp = True  # whether that is too small to matter

    def __init__(self, loss: Loss, units: Floats, scale: Floats, c1: float, c2: float) -> None:
        self.loss = loss
        self.units = units
        self.scale = scale
        self.c1 = c1
        self.c2 = c2
        self.size = len(scale)
        self.has_root = loss.has_root
        self._kept: Hessian | None = None

    @property
    def noise(self) -> float:
        return self.loss.noise

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """All that the optimiser does not add itself, and its padded gradient."""
        return self.loss(x)

    def weights(self, x: Floats) -> Floats:
        return x[: self.size]

    def loss_input(self, x: Floats) -> Floats:
        return self.weights(x)

    def is_stale(self, age: int, gain: float) -> bool:
        """Whether the latest x calls for new coordinates, `age` iterations after they were chosen.

        `gain` is what the last few of those gained.
        """
        return False

    def coordinates(self, w: Floats, gain: float, doubt: bool) -> Floats:
        """x, in coordinates that suit w. `doubt` says that the optimiser is stuck there."""
        return w

    def steepness(self, slopes: Floats) -> Steepness:
        """For the latest gradient."""
        squares = np.square(slopes[: self.size], dtype=np.float64)
        raw, ordinary = squares * self.copies, squares * self.units[: self.size] ** 2
        return Steepness(float(raw.sum()), float(ordinary.sum()))

    def preconditioner(self, x: Floats, effort: int) -> Preconditioner | None:
        """With an `effort` over 1, it takes longer, and allows for the weights that are flat or held at 0."""
        root = self._sample(self.loss_input(x).astype(self.loss.dtype, copy=False), effort)
        if effort > 1 and self.c1:
            root = root.select((root.ids >= self.size) | (x[root.ids] != 0))
        # Its size grows with the data, so that making it takes about as long as a few passes.
        size = math.isqrt(10 * self.loss.n_terms * min(effort, 4))
        firmness = max(self.c2, 0.3 * self.c1)  # a step much longer than c1 suggests would cross 0
        sample = Hessian.of(
            root, self.units, firmness, size, self._exact_root(), bold=(x != 0) if effort > 1 else None
        )
        if sample is not None and self.has_walls:
            self._kept = sample
        return sample and sample.preconditioner(self._exact_root())

    def adapted(self, preconditioner: Preconditioner) -> Preconditioner | None:
        """The latest preconditioner, for new coordinates."""
        if not self.has_walls:
            return preconditioner
        return self._kept and self._kept.preconditioner(self._exact_root())

    def _sample(self, w: Floats, effort: int) -> SparseRows:
        """The part of a root of the Hessian by x that is sampled."""
        return self.loss.hessian_root(w, effort)

    def _exact_root(self) -> SparseRows | None:
        """And any part that is not."""
        return None

    def finish(self, w: Floats, value: float, allowance: float) -> tuple[Floats, float]:
        """The weights to keep, and F there, which may be higher by the `allowance`."""
        return w, value
