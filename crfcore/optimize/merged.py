"""An objective with one coordinate for each set of weights that the loss cannot tell apart.

The loss sees only the sum of such weights, and the penalties are least where they are equal. So k of them
become their sum x, with the penalty c1 |x| + c2 x^2 / k. In units of sqrt(k), L-BFGS takes the same steps.
"""

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.optimize.objective import Loss, Objective


class Merged(Objective):
    """`places` has each weight's coordinate. The loss goes by coordinate, `units` and `scale` by weight."""

    copies: Floats

    def __init__(self, loss: Loss, units: Floats, scale: Floats, c1: float, c2: float, places: Ints) -> None:
        copies = np.bincount(places).astype(np.float64)
        members = np.empty(len(copies), np.intp)
        members[places] = np.arange(len(places))
        roots = np.sqrt(copies)
        super().__init__(loss, units[members] * roots, scale[members] * roots, c1, c2)
        self.places = places
        self.copies = copies

    def weights(self, x: Floats) -> Floats:
        return (x[: self.size] / self.copies)[self.places]

    def coordinates(self, w: Floats, gain: float, doubt: bool) -> Floats:
        return np.bincount(self.places, w).astype(np.float64, copy=False)

    def loss_input(self, x: Floats) -> Floats:
        return x[: self.size]
