"""L-BFGS's two-loop recursion, on inner products alone. The long vectors are the kernels' to hold.

The initial inverse Hessian is gamma P, where P is the identity, or a preconditioner's matrix at its places.
"""

import math

import numpy as np

from crfcore._arrays import Floats
from crfcore._kernels import float64
from crfcore.optimize.preconditioner import Preconditioner

BOLDNESS = 1.4  # the usual gamma is too cautious for the many weights of rare features


class History:
    """The latest pairs (s, y) and the gradient v. One slot is spare, for trials."""

    def __init__(self, n_pairs: int, preconditioner: Preconditioner | None) -> None:
        self.n_slots, self.preconditioner = n_pairs + 1, preconditioner
        self.order: list[int] = []  # of slots, oldest first
        self.spare = 0
        self.sy, self.yy = np.zeros((2, self.n_slots, self.n_slots))  # s . y and y . P y
        self.sv, self.yv = np.zeros((2, self.n_slots))  # s . v and y . P v
        self.places = np.zeros(0, np.int64) if preconditioner is None else preconditioner.places
        self.cy = np.zeros((self.n_slots, len(self.places)))  # (P - I) y, at the places
        self.cv = np.zeros(len(self.places))

    @property
    def n_used(self) -> int:
        return len(self.order) + 1

    def update(self, products: Floats, gathered: Floats) -> None:
        """Take in the accepted trial's pair, unless it shows no curvature. `gathered` is its y, and v."""
        n, new = self.n_used, self.spare
        sy, self.sv[:n], yy, self.yv[:n] = products[: 4 * n].reshape(n, 4).T
        if self.preconditioner is not None:
            self.cy[new], self.cv[:] = self.preconditioner.correction(gathered)
            with_y, with_v = np.einsum("rk,pk->rp", gathered, self.cy[:n])
            yy, self.yv[:n] = yy + with_y, self.yv[:n] + with_v
        if 0 < sy[new] < math.inf and 0 < yy[new] < math.inf:
            self.sy[:n, new], self.yy[:n, new], self.yy[new, :n] = sy, yy, yy
            self.order.append(new)
            self.spare = self.order.pop(0) if n == self.n_slots else n

    def two_loop(self, first_gamma: float) -> tuple[Floats, float, Floats]:
        """H v, as coefficients of the rows s, y, s, y, ..., that of v itself, and a rest at the places."""
        order = self.order
        if not order:
            return np.zeros(0), first_gamma, first_gamma * self.cv
        gamma = BOLDNESS * self.sy[order[-1], order[-1]] / self.yy[order[-1], order[-1]]
        coefficients = float64.two_loop(order, self.sy, self.yy, self.sv, self.yv, gamma)
        rest = gamma * self.cv + np.einsum("p,pk", coefficients[order, 1], self.cy[order])
        return coefficients.ravel(), gamma, rest
