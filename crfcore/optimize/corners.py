"""c1 |w| for weights that are not coordinates, as OWL-QN would need them to be: the method of multipliers.

The corner of each |w| is rounded, and shifted by a multiplier m between -1 and 1:

    the largest, over u from -1 to 1, of u w - width (u - m)^2 / 2

That is never over |w|. Each time the optimiser has settled, m becomes the best u, which draws the weights
that are inside a corner to 0, and the corners may narrow. It ends when the rounding is too small to matter.
"""

import numpy as np

from crfcore._arrays import Bools, Floats

FIRST_WIDTH = 0.1
NARROWING = 0.3


class Corners:
    def __init__(self, c1: float, sizes: Floats) -> None:
        """`sizes` are those that the weights may be expected to have."""
        self.c1 = c1
        self.widths = FIRST_WIDTH * sizes
        self.multipliers = np.zeros(len(sizes))
        self.signs = np.zeros(len(sizes))  # u, at the latest weights
        self._rounding = 0.0

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        """The rounded penalty, and its gradient."""
        self.signs = np.clip(self.multipliers + w / self.widths, -1, 1)
        values = self.signs * w - self.widths * (self.signs - self.multipliers) ** 2 / 2
        return self.c1 * float(values.sum()), self.c1 * self.signs

    @property
    def inside(self) -> Bools:
        return np.abs(self.signs) < 1

    @property
    def curvatures(self) -> Floats:
        return self.inside * self.c1 / self.widths

    def tighten(self, rounding: float) -> None:
        """Once the optimiser has settled. Narrow corners slow it, so they stay while `rounding` falls."""
        self.multipliers = self.signs
        if rounding > NARROWING * self._rounding:
            self.widths = NARROWING * self.widths
        self._rounding = rounding
